/*
 * stack_reader.h - reads the Lua stack of one thread of the process, and identifies its functions.
 *
 * The walk starts from the Lua threads that the hints lead to (find_states.h). When it ends in a C
 * function, that function may have resumed a coroutine to which no hint leads. Only a search of the
 * C stack can tell, and that is slow, so this module also decides when to search.
 */
#ifndef LUATOP_SAMPLE_STACK_READER_H
#define LUATOP_SAMPLE_STACK_READER_H

#include "os/tasks.h"
#include "sample/find_states.h"
#include "sample/function_ids.h"
#include "sample/line_cache.h"
#include "sample/register_stops.h"
#include "vm/gc_steps.h"

enum {
    STACK_READER_SITUATIONS = 1024
};

/* A search of the C stack for coroutines that C code has resumed. */
struct planned_search {
    uint32_t *occurrences; /* the counter of the present situation; NULL if no search is planned */
    struct state_query query;
};

struct stack_reader {
    struct state_hints hints;
    struct walk walk;
    struct line_cache lines;
    uintptr_t main_thread; /* of the state that ran last; 0 before any did */
    struct {
        uint64_t bytes;
        bool is_in_gc;
    } heap;
    struct gc_steps gc_steps;
    struct sample_frame *stack; /* outermost first; never empty after stack_reader_identify */
    size_t depth, capacity;
    bool is_in_start_up; /* luatop's start-up chunk is running; `stack` leaves it out */
    bool has_changed;    /* `stack` differs from that of the previous reading */
    struct register_stops stops;
    bool is_moving; /* set by the caller if the thread runs on while it is read */

    /*
     * A situation is the C function on top, the depth of the C stack and whether the thread sleeps.
     * Indexed by a hash of those, this counts the samples since a search there last found a new
     * hint.
     */
    uint32_t occurrences[STACK_READER_SITUATIONS];
    bool must_search;      /* set by the caller to force a search if C is on top */
    bool has_met_unwalked; /* a search has found a Lua thread that the walk did not reach */
    bool has_grown; /* a search or a new function has used more of the caches than a walk does */
    struct planned_search deferred;        /* left for stack_reader_finish_search */
    struct memory_cache cache, code_cache; /* for the walk, and for what may be read after it */
};

/* NULL when memory runs out. */
struct stack_reader *stack_reader_create(const struct task *task);
void stack_reader_destroy(struct stack_reader *reader);

/*
 * Reads the frames; the thread should not run meanwhile. LuaJIT is stopped if it is in Lua code.
 * With `may_defer`, that stop and a search that is due may be left to the two functions below.
 */
enum walk_result stack_reader_read(struct stack_reader *reader, bool is_asleep, bool may_defer);

/* After a read that left STOPPED_SOON: gives its result. Call it at once, from another processor.
 */
enum walk_result stack_reader_finish_stop(struct stack_reader *reader);

/* Makes any deferred search, while the thread runs. True if the reading missed a coroutine. */
bool stack_reader_finish_search(struct stack_reader *reader);

/* Between readings: frees the memory that the caches needed only for a search or a new function. */
void stack_reader_shrink(struct stack_reader *reader);

/* Whether the last reading found C code running, which may be in a system call. */
bool stack_reader_is_in_c(const struct stack_reader *reader);

/*
 * After a read that gave WALK_WHOLE: fills in `stack`. WALK_TORN if Lua has freed its code since.
 */
enum walk_result stack_reader_identify(struct stack_reader *reader, struct function_ids *ids);

#endif
