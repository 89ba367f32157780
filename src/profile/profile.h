/*
 * profile.h - the one way into a profile, for tracing and for sampling. Not thread-safe.
 *
 * A recorder, which is a tracer or a sampler, adds its sources and functions here. A sampler then
 * adds whole stacks; a tracer tells the accumulator of each call, and the heap of each block. Both
 * keep `run` up to date and set notices. A snapshot needs no further work once it is returned.
 *
 * When memory runs out or the input is damaged, the profile stops growing, keeps what it had, and
 * says so in a notice.
 */
#ifndef LUATOP_PROFILE_PROFILE_H
#define LUATOP_PROFILE_PROFILE_H

#include "profile/accumulator.h"
#include "profile/catalog.h"
#include "profile/heap.h"

/* In a sampled profile, these markers follow those of every profile. */
enum {
    FUNCTION_HOST = FUNCTION_FIRST_REAL,
    FUNCTION_GC,
};

#define PROFILE_C_SOURCE 0
#define PROFILE_NO_SOURCE UINT32_MAX

/* What only the recorder knows. Most fields are as in struct snapshot. */
struct run_facts {
    const char *command;
    int64_t started_at;
    uint64_t elapsed_ns, overhead_ns, preempted_ns, cpu_ns, heap_bytes, samples_discarded;
    uint64_t gc_cycles;
    uint64_t gc_bound_ns; /* the gc's METRIC_MAX_BOUND */
    bool is_running;      /* the accumulator's stack is what runs now */
    uint32_t frames_gone; /* how many chains on top of that stack have ended without an event */
};

struct profile {
    struct run_facts run;
    unsigned contents; /* enum content; bits may be added at any time */
    unsigned notices;
    uint32_t resets;
    uint64_t samples;
    uint32_t gc_function; /* 0 until it is needed */
    struct catalog catalog;
    struct heap heap; /* of the same Lua state as the accumulator's track */
    struct accumulator accumulator;
};

/* `profile` must be zeroed. Call profile_free afterwards, whatever the result. */
bool profile_init(struct profile *profile, unsigned contents);
void profile_free(struct profile *profile);

static inline bool profile_has_stopped(const struct profile *profile)
{
    return profile->notices & (NOTICE_DAMAGED | NOTICE_NO_MEMORY);
}

/* The index of the source with this key, which is added if it is new; or PROFILE_NO_SOURCE. */
uint32_t profile_add_source(struct profile *profile, const struct source_description *source);

/* The index of the function with this key; 0 if there is none yet. */
uint32_t profile_find_function(const struct profile *profile, uint64_t key);

/* As profile_add_source, with FUNCTION_OTHER_FUNCTIONS for one that there is no room for. */
uint32_t profile_add_function(struct profile *profile, const struct function_description *function);

struct sample_frame {
    uint32_t function;
    uint32_t line; /* where a Lua function is calling the next frame; 0 if that is not known */
};

/*
 * Charges time to a stack, and counts `samples` for it. The stack is not empty, and has its
 * outermost function first.
 */
void profile_add_sample(struct profile *profile, const struct sample_frame *stack, size_t depth,
                        struct duration time, uint32_t samples);

/* Charges the gc beneath the top frame, or the functions of a finalizer beneath that. */
void profile_charge_gc(struct profile *profile, const uint32_t *finalizer, size_t depth,
                       struct duration time);

/* The index of the gc's row, which is added if it is new; FUNCTION_ROOT without memory. */
uint32_t profile_gc_function(struct profile *profile);

/* Zeroes all figures, those of `run` included. */
void profile_reset(struct profile *profile);

/* Valid for as long as the profile lives. NULL when memory runs out. */
struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap);

#endif
