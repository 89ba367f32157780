/*
 * heap_walker.h - the state of a heap walk: which objects have been found, and the stream so far.
 *
 * The walk is breadth first, and goes in stages, each from further roots. A reference to an object
 * of an earlier stage is left out. So a passing reference, such as an argument of the function that
 * happens to run, holds only what nothing lasting does.
 */
#ifndef LUATOP_VM_HEAP_WALKER_H
#define LUATOP_VM_HEAP_WALKER_H

#include "base/map.h"
#include "base/unlikely.h"
#include "vm/facts.h"
#include "vm/heap_request.h"
#include "vm/heap_stream.h"

/* An object's address, with its enum walk_type in the low bits; 0 for a value that is no object. */
typedef uintptr_t walk_object;

enum {
    WALKER_TYPE_MASK = WALK_TYPE_COUNT - 1,
    WALKER_GRAIN_BITS = 4, /* every object is larger than this, so no two begin in one grain */
    WALKER_PAGE_BITS = 16,
    WALKER_PAGE_GRAINS = 1 << (WALKER_PAGE_BITS - WALKER_GRAIN_BITS),
    WALKER_RECENT_PAGES = 1024,
};

/* What a weak table's entry holds once the object that it waits for is reached. */
struct waiting_entry {
    walk_object held;
    uint32_t next; /* for the same object; the entries count from 1 */
};

struct walker_thread {
    const lua_State *thread;
    uint32_t id;
};

struct walker {
    const struct vm_layout *layout;
    const char *registry;
    const lua_State *running;
    uintptr_t running_top; /* the end of its slots in use, once that is known */
    struct vm_walk_request request;
    enum vm_walk_result result;   /* VM_WALK_DONE until something fails */
    uint8_t types[UINT8_MAX + 1]; /* by a value's tag: 1 + enum walk_type; 0 for no object */

    /* A page has the id for each grain of its addresses. Without references it has just a bit. */
    uint32_t **pages;
    size_t page_capacity;
    struct map page_numbers;
    struct {
        uintptr_t key;
        uint32_t *grains;
    } recent_pages[WALKER_RECENT_PAGES];

    walk_object *queue; /* those from `queue_first` on have not been visited */
    size_t queue_first, queue_end, queue_capacity;
    uint32_t found, visited; /* the ids of the latest objects */
    uint32_t settled;        /* the last id of the earlier stages */

    struct waiting_entry *waiting;
    size_t waiting_count, waiting_capacity;
    struct map first_waiting; /* by the object that they wait for */

    uintptr_t mode_name;
    struct map modes; /* by large metatable: 1 + how it makes a table weak */

    /* Coroutines that run or have resumed another. Their frames are left to later stages. */
    struct walker_thread *active;
    size_t active_count, active_capacity;

    uintptr_t names[WALK_SLOTS]; /* the string that the reader has in each slot */
    uint64_t bytes;
    size_t word_count;
    uint32_t words[VM_WALK_CHUNK_WORDS];
};

/* The string "__mode" of a state. */
uintptr_t vm_mode_name(const lua_State *L);

/* NULL when memory runs out. */
struct walker *walker_new(const lua_State *L, const struct vm_walk_request *request);

/* Ends the stream, and frees the walker. */
enum vm_walk_result walker_finish(struct walker *walker);

void walker_run_out_of_memory(struct walker *walker);

static inline walk_object walker_object(uintptr_t address, enum walk_type type)
{
    return address ? address | type : 0;
}

static inline enum walk_type walker_type(walk_object object)
{
    return object & WALKER_TYPE_MASK;
}

static inline const char *walker_fields(walk_object object)
{
    return (const char *)(object & ~(uintptr_t)WALKER_TYPE_MASK);
}

static inline walk_object walker_tagged(const struct walker *walker, uintptr_t bits, uint8_t tag)
{
    return walker->types[tag] ? bits | (walker->types[tag] - 1U) : 0;
}

static inline walk_object walker_value(const struct walker *walker, const void *value)
{
    return walker_tagged(walker, vm_word(value, 0), vm_byte(value, VM_VALUE_TAG));
}

/* The object's id, or without references 1; 0 if it has not been found. It does not read it. */
uint32_t walker_id(struct walker *walker, walk_object object);

/* Takes the next object to visit, which must begin with walker_describe. 0 if there is none. */
walk_object walker_next(struct walker *walker);

/* Gives the type and the first block of the object that is being visited. */
void walker_describe(struct walker *walker, enum walk_type type, const void *block, size_t size);

/* Gives another block of it, unless that is empty. */
void walker_add_block(struct walker *walker, uintptr_t block, size_t size);

/* Until the next visit, references are from the object with this id. */
void walker_set_source(struct walker *walker, uint32_t id);

/* `name` is a Lua string, or 0 for a step without one. */
void walker_add_reference(struct walker *walker, walk_object target, enum walk_step step,
                          uintptr_t name);

static inline void walker_refer(struct walker *walker, walk_object target, enum walk_step step)
{
    if (target)
        walker_add_reference(walker, target, step, 0);
}

/*
 * Whether `condition` has been visited. If not, `held` waits for that. An entry of a weak table
 * needs both the table and its weak part, and so is held by whichever of them is visited later.
 */
bool walker_hold_if(struct walker *walker, walk_object condition, walk_object held);

/* Refers to what has waited for the object that is being visited. */
void walker_release_waiting(struct walker *walker, walk_object object);

#endif
