/* stack_reader.h - reads the Lua stack of one thread of the process, and identifies its functions.
 */
#ifndef LUATOP_SAMPLE_STACK_READER_H
#define LUATOP_SAMPLE_STACK_READER_H

#include "os/tasks.h"
#include "sample/find_states.h"
#include "sample/function_ids.h"

enum {
    STACK_READER_SITUATIONS = 1024
};

/* A search of the C stack for coroutines that C code has resumed. */
struct planned_search {
    uint32_t *occurrences; /* of the situation that calls for it; NULL if none does */
    struct state_query query;
};

struct stack_reader {
    struct state_hints hints;
    struct walk walk;
    uintptr_t main_thread; /* of the state that ran last; 0 before any did */
    struct heap_status heap;
    uint32_t *stack; /* outermost first; never empty after stack_reader_identify */
    size_t depth, capacity;
    bool has_changed; /* the stack is not that of the reading before */

    /* A situation is a C function on top, at one depth of the C stack, asleep or not. */
    uint32_t occurrences[STACK_READER_SITUATIONS]; /* since a search there found a new hint */
    bool must_search;         /* set by the caller: search, however often that has been in vain */
    bool has_met_unexplained; /* a search has seen a thread that the walk did not reach */
    struct planned_search deferred;        /* by the last stack_reader_read_frames */
    struct memory_cache cache, code_cache; /* for the walk, and for what may be read after it */
};

/* NULL when memory runs out. */
struct stack_reader *stack_reader_create(const struct task *task);
void stack_reader_destroy(struct stack_reader *reader);

/* Reads the frames. The thread should not run meanwhile. */
enum walk_result stack_reader_read(struct stack_reader *reader, bool is_asleep);

/* The same for a thread that is at work, but it may leave a search to stack_reader_has_missed. */
enum walk_result stack_reader_read_frames(struct stack_reader *reader);

/* After that, while the thread may run: whether the reading has overlooked a coroutine. */
bool stack_reader_has_missed(struct stack_reader *reader);

/* Whether the last reading found no Lua function on top. */
bool stack_reader_is_in_c(const struct stack_reader *reader);

/* After a whole reading: fills in `stack`. WALK_TORN if code on it has been freed since. */
enum walk_result stack_reader_identify(struct stack_reader *reader, struct function_ids *ids);

#endif
