/* decoder_state.h - a decoder's data, which decoder.h and turns.h both work on. */
#ifndef LUATOP_TRACE_DECODER_STATE_H
#define LUATOP_TRACE_DECODER_STATE_H

#include <sys/types.h>

#include "trace/id_map.h"
#include "trace/trace.h"

/* In place of a notice: the record is sound, but cannot be decoded before some in another ring. */
#define DECODER_MUST_WAIT (1U << 31)

/* The attribution's totals, as far as states or the run have been given them. */
struct credited {
    uint64_t overhead_ns, preempted_ns, cpu_ns;
};

/* The walk of a heap that is coming through the ring. */
struct incoming_walk {
    struct graph *graph; /* NULL for none */
    uint32_t state;      /* its number */
    bool has_references;
    unsigned percent;
};

struct decoder {
    struct trace *trace;
    struct profile *profile; /* the trace's */
    struct time_attribution attribution;
    struct id_map ids;
    struct step_decoder steps;
    struct incoming_walk walk;

    /* The writer's process. `process` is the same for all its rings, and for no other's. */
    uint64_t process;
    pid_t pid, tid;
    char command[TRACK_COMMAND_SIZE];

    struct traced_state *state; /* whose turn it is; NULL for none */
    struct credited credited;
    uint32_t resets;          /* of the profile, as far as this has followed them */
    uint64_t words;           /* decoded so far, without those of stamps */
    uint64_t latest_possible; /* a stamp later than this means that the ring is damaged */
    bool has_failed;
    bool is_waiting; /* the latest decoder_feed stopped at DECODER_MUST_WAIT */
};

#endif
