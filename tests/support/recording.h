/*
 * recording.h - made-up record streams, decoded into a profile as they are written.
 *
 * The functions are named a to z, in Lua, and A to Z, in C. The clock counts nanoseconds.
 */
#ifndef LUATOP_TESTS_RECORDING_H
#define LUATOP_TESTS_RECORDING_H

#include "trace/decoder.h"

/* A Lua function's position N is on line N, up to this one, which also has its tail calls. */
enum {
    RECORDING_LINES = 4
};

struct recording {
    struct trace *trace;
    struct decoder *decoder;
    uint32_t state; /* the number of the latest */
    uint64_t now;
    uint64_t off_cpu_ns;
    bool has_blocked; /* since the latest stamp */
    uint32_t position;
    enum timing timing;
    struct snapshot *snapshot;
};

/* Thread 1 runs, with no frames, and is timed by stopwatch. One recording is kept at a time. */
struct recording *recording_start(void);

/* A new state, with these extras, announces the functions again and starts thread 1. */
void recording_begin(struct recording *recording, unsigned extras);

/* As from the collector, a stamp comes first while a stopwatch runs. */
void recording_put(struct recording *recording, enum record_kind kind, uint32_t operand);
void recording_send(struct recording *recording, const void *fixed, size_t size, const char *rest);

/*
 * Plays words that have a space between them:
 *
 *   +f >f =f   call, tail call, frame whose call was not seen      - !N   return, unwind N frames
 *   {N [N ]    start thread N, resume it, suspend                  N      N nanoseconds pass
 *   W T O U    stamp: stopWatch, Ticks, Overhead, Unseen           R      reset
 *   . , z      the reader's tick, in a busy, quiet or idle script
 *   _N ~N      N nanoseconds pass while the script is blocked; while it is preempted
 *   ^N         N nanoseconds pass while a hypervisor has the processor
 *   @N         the next call is made from position N
 */
void recording_play(struct recording *recording, const char *words);

/* Up to this moment, and sound. Valid until the next call. */
const struct snapshot *recording_snapshot(struct recording *recording, bool begin_lap);

#endif
