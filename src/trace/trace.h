/*
 * trace.h - what the decoders of all rings share: the profile, and the Lua states that they have
 * been told of. A state may move from ring to ring within its process.
 */
#ifndef LUATOP_TRACE_TRACE_H
#define LUATOP_TRACE_TRACE_H

#include "ring/ring.h"
#include "trace/heap_status.h"
#include "trace/step_decoder.h"
#include "trace/time_attribution.h"
#include "trace/walks.h"

struct decoder;

/* What a profile holds if its rings have these extras. */
static inline unsigned ring_contents(unsigned extras)
{
    return (extras & EXTRA_LINES ? CONTENT_LINES : 0) |
           (extras & EXTRA_OPCODES ? CONTENT_OPCODES : 0) |
           (extras & EXTRA_MEMORY ? CONTENT_MEMORY | CONTENT_GROWTH : 0);
}

struct traced_state {
    struct track *track;
    uint64_t process; /* as in struct decoder */
    uint32_t number;
    uint32_t turns;          /* that have ended */
    struct decoder *decoder; /* in whose ring its turn is going on; NULL between turns */
    uint64_t gc_cycles, cycles_before_reset; /* since it began */
    uint32_t place;                          /* in the trace's list */
    /* Its track's thread and time before the latest turn. */
    int32_t earlier_tid;
    uint64_t earlier_ns;
    unsigned heap_requests[HEAP_REQUEST_KINDS]; /* the numbers of those that are open, or 0 */
    struct state_walks *walks;                  /* NULL until it has been walked */
};

struct trace {
    struct profile profile;
    unsigned extras;        /* enum ring_extra */
    bool extras_may_change; /* as they do when the module on its own starts in another mode */
    bool has_seen_state;
    unsigned writer_notices;    /* what has stopped some ring, and not the whole profile */
    uint64_t reset_at;          /* the clock's reading at the start or the last reset */
    struct costs_message costs; /* the latest that any writer sent; its type is 0 before that */

    struct traced_state **states;
    size_t state_count, state_capacity;
    struct map states_by_key; /* to a place plus 1 */

    struct walks walks;
    struct heap_status heap_status; /* without its stage; see heap_asking_status */
    unsigned latest_heap_request;

    /*
     * The tables by function, line and opcode are the same for all rings. The decoder that ran last
     * holds them, and these two do while there is none.
     */
    struct decoder *active;
    struct time_attribution attribution;
    struct step_decoder steps;
};

/* `trace` must be zeroed. Call trace_free afterwards, whatever the result. */
bool trace_init(struct trace *trace, unsigned extras);
void trace_free(struct trace *trace);

/* NULL if no such state is alive. */
struct traced_state *trace_find_state(const struct trace *trace, uint64_t process, uint32_t number);

/* There must be no such state. NULL when memory runs out. */
struct traced_state *trace_add_state(struct trace *trace, uint64_t process, uint32_t number);

/* The state must be between turns. The pointer must not be used again. */
void trace_finish_state(struct trace *trace, struct traced_state *state);
void trace_finish_process(struct trace *trace, uint64_t process);

void trace_set_status(struct traced_state *state, struct state_status status);

/* Closes the state's open request of that kind, if it has one. */
void trace_note_answer(struct trace *trace, struct traced_state *state, enum heap_request kind);

/* `reason` is a constant. */
void trace_note_failed_walk(struct trace *trace, const char *reason);

/* Zeroes the figures. Each decoder follows when it next runs. */
void trace_reset(struct trace *trace, uint64_t now);

#endif
