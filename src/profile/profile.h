/*
 * profile.h - the one way into a profile, for tracing and for sampling. Not thread-safe.
 *
 * A recorder, which is a tracer or a sampler, adds its tracks, sources and functions here. For the
 * current track, a sampler then adds whole stacks; a tracer tells the accumulator of each call, and
 * the heap of each block. Both keep `run` up to date and set notices. A snapshot needs no further
 * work once it is returned.
 *
 * When memory runs out, the profile stops growing, keeps what it had, and
 * says so in a notice.
 */
#ifndef LUATOP_PROFILE_PROFILE_H
#define LUATOP_PROFILE_PROFILE_H

#include "profile/aborts.h"
#include "profile/catalog.h"
#include "profile/tracks.h"

/* In a sampled profile, these markers follow those of every profile. */
enum {
    FUNCTION_HOST = FUNCTION_FIRST_REAL,
    FUNCTION_GC,
};

#define PROFILE_C_SOURCE 0
#define PROFILE_NO_SOURCE UINT32_MAX

/*
 * What only the recorder knows. Most fields are as in struct snapshot. Those that tracks have too
 * are added to the tracks', so here they are for what is no track's.
 */
struct run_facts {
    const char *command;
    int64_t started_at;
    uint64_t elapsed_ns, overhead_ns, preempted_ns, cpu_ns, heap_bytes, samples_discarded;
    uint64_t gc_cycles;
    uint64_t gc_bound_ns; /* the gc's METRIC_MAX_BOUND */
    bool is_running;      /* the tracks' stacks are what runs now */
    struct missed missed;
};

struct profile {
    struct run_facts run;
    unsigned contents; /* enum content; bits may be added at any time */
    unsigned notices;
    uint32_t resets;
    uint64_t samples;
    uint64_t origin_ns;                 /* the monotonic clock when it was set up or last reset */
    uint32_t gc_function, jit_function; /* each is 0 until it is needed */
    struct aborts aborts;
    struct catalog catalog;
    struct tracks tracks;
    struct accumulator accumulator;
};

/* `profile` must be zeroed. Call profile_free afterwards, whatever the result. */
bool profile_init(struct profile *profile, unsigned contents);
void profile_free(struct profile *profile);

static inline bool profile_has_stopped(const struct profile *profile)
{
    return profile->notices & NOTICE_NO_MEMORY;
}

/* A new track, for the recorder to describe in its `summary`. NULL when memory runs out. */
struct track *profile_add_track(struct profile *profile);

/* Makes a track that is alive the current one; with NULL there is none. */
static inline void profile_switch(struct profile *profile, struct track *track)
{
    if (track != profile->tracks.current)
        tracks_switch(&profile->tracks, &profile->accumulator, track);
}

/* No track is current afterwards, and the pointer must not be used again. */
static inline void profile_finish_track(struct profile *profile, struct track *track)
{
    tracks_finish(&profile->tracks, &profile->accumulator, track);
}

/* These count a process or a state that is left out. `name` need not be clean. */
void missed_add(struct missed *missed, const char *name);

static inline void profile_note_missed(struct profile *profile, const char *name)
{
    missed_add(&profile->run.missed, name);
}

/* The index of the source with this key, which is added if it is new; or PROFILE_NO_SOURCE. */
uint32_t profile_add_source(struct profile *profile, const struct source_description *source);

/* The index of the function with this key; 0 if there is none yet. */
uint32_t profile_find_function(const struct profile *profile, uint64_t key);

/* As profile_add_source, with FUNCTION_OTHER_FUNCTIONS for one that there is no room for. */
uint32_t profile_add_function(struct profile *profile, const struct function_description *function);

/* The kind of code that a frame was running under LuaJIT. */
enum frame_code {
    FRAME_CODE_OTHER, /* C, the gc, the compiler, the host, and all code of other Luas */
    FRAME_CODE_INTERPRETED,
    FRAME_CODE_COMPILED,
    FRAME_CODE_WITH_INLINED, /* compiled, with inlined calls that cannot be told from it */
};

struct sample_frame {
    uint32_t function;
    /*
     * Where a Lua function is calling the next frame. In the top frame, with any code but
     * FRAME_CODE_OTHER, the line that was running. 0 if it is not known.
     */
    uint32_t line;
    enum frame_code code; /* only the top frame's counts, and only with CONTENT_JIT */
};

/*
 * Charges time to a stack of the current track, and counts `samples` for it. The stack is not
 * empty, and has its outermost function first.
 */
void profile_add_sample(struct profile *profile, const struct sample_frame *stack, size_t depth,
                        struct duration time, uint32_t samples);

/* The part of the monotonic clock that a sample stands for. It was taken at the end. */
struct sample_span {
    uint64_t from_ns, to_ns;
    bool is_new_call;      /* its top frame is known not to be that of the sample before */
    uint64_t preempted_ns; /* its share of the time in which the thread could not run */
};

/* Adds one sample, and gives it its place in time. The profile then has CONTENT_ELAPSED. */
void profile_add_timed_sample(struct profile *profile, const struct sample_frame *stack,
                              size_t depth, struct duration time, struct sample_span span);

/* A time by the monotonic clock as a moment of the profile; 0 if it is earlier than that began. */
static inline uint64_t profile_moment(const struct profile *profile, uint64_t monotonic_ns)
{
    return monotonic_ns > profile->origin_ns ? monotonic_ns - profile->origin_ns : 0;
}

/* Notes the size of a track's heap for the timeline. The track need not be current. */
static inline void profile_note_heap(struct profile *profile, struct track *track,
                                     uint64_t moment_ns, uint64_t bytes)
{
    slices_add_heap_point(&profile->accumulator.times.slices, &track->last_heap_point,
                          (struct heap_point){ track->summary.id, moment_ns, bytes });
}

/* Charges the gc beneath the top frame, or the functions of a finalizer beneath that. */
void profile_charge_gc(struct profile *profile, const uint32_t *finalizer, size_t depth,
                       struct duration time);

/* The index of the gc's row, which is added if it is new; FUNCTION_ROOT without memory. */
uint32_t profile_gc_function(struct profile *profile);

/* The same for the row of LuaJIT's compiler, which a sampler puts on top of a stack. */
uint32_t profile_jit_function(struct profile *profile);

/* LuaJIT gave up compiling a trace. Neither the function nor its source need be in the profile. */
struct abort_description {
    struct bytes chunk;     /* its name, as Lua has it */
    uint32_t function_line; /* the first line of the function that `line` is in */
    uint32_t line;
    struct bytes reason; /* it need not be clean */
    uint64_t count;
};

/* Adds to the count of a place and a reason. ABORTS_LIMIT of those are kept. */
void profile_note_abort(struct profile *profile, const struct abort_description *description);

/* Zeroes all figures, those of `run` included. The aborted traces stay. */
void profile_reset(struct profile *profile);

/* Valid for as long as the profile lives. NULL when memory runs out. */
struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap);

#endif
