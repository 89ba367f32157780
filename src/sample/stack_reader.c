#include "sample/stack_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "sample/code.h"

enum {
    SIGHTINGS_PER_LATE_SEARCH = 128,
    SIGHTINGS_UNTIL_WIDE_SEARCH = 16,
    MOST_LOOK_UPS = 512, /* of new functions in one sample; the next one goes on from there */
    NEAR_BYTES = 8192,   /* of the C stack; few C functions use more before they resume */
};

struct stack_reader *stack_reader_create(const struct task *task)
{
    struct stack_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->finder.stack = task->stack;
        reader->cache.tid = reader->code_cache.tid = task->tid;
    }
    return reader;
}

void stack_reader_destroy(struct stack_reader *reader)
{
    if (!reader)
        return;
    walk_free(&reader->walk);
    free(reader->stack);
    free(reader);
}

/*
 * C code on top may be running a Lua thread that the finder does not know yet. It searches at once
 * where the situation is new, and ever more rarely where searching has been in vain.
 */
static struct stack_reader_search plan_search(struct stack_reader *reader, bool is_asleep)
{
    const struct walk *walk = &reader->walk;
    const struct walk_frame *top = walk->depth > 0 ? &walk->frames[walk->depth - 1] : NULL;
    if (top && !top->c_function)
        return (struct stack_reader_search){ 0 };
    const uintptr_t catcher = top ? walk->innermost.catcher : 0;
    const uint64_t situation = hash_word(hash_word(top ? top->c_function : 0, catcher), is_asleep);
    uint32_t *sightings = &reader->sightings[situation % STACK_READER_SITUATIONS];
    const uint32_t seen = (*sightings)++;
    const bool is_late = reader->is_in_doubt || (seen + 1) % SIGHTINGS_PER_LATE_SEARCH == 0;
    if (!is_late && (seen >= SIGHTINGS_PER_LATE_SEARCH || (seen & (seen - 1)) != 0))
        return (struct stack_reader_search){ 0 };

    /* Whatever runs within a known thread has its C frames beneath that thread's catcher. */
    struct range range = reader->finder.stack;
    if (catcher)
        range.high = catcher;
    if (catcher && !is_asleep && !is_late && seen != SIGHTINGS_UNTIL_WIDE_SEARCH)
        range.low = MAX(range.low, catcher - NEAR_BYTES);
    return (struct stack_reader_search){ sightings,
                                         { range, is_asleep, walk->threads, walk->thread_count } };
}

static bool finds_news(struct stack_reader *reader, struct stack_reader_search search)
{
    if (!search.sightings)
        return false;
    const enum finding finding = finder_search(&reader->finder, &reader->cache, search.query);
    const bool is_first_stranger = finding >= FOUND_STRANGERS && search.query.explained_count > 0 &&
                                   !reader->has_met_strangers;
    reader->has_met_strangers |= is_first_stranger;
    if (finding == FOUND_NEWS || is_first_stranger)
        *search.sightings = 0;
    return finding == FOUND_NEWS;
}

/* The host may run the gc itself, between its calls of Lua. */
static void read_heap(struct stack_reader *reader, bool is_asleep)
{
    struct lua_thread thread = reader->walk.innermost;
    const bool is_in_lua = reader->walk.thread_count > 0;
    if (!is_in_lua && !states_read_thread(&reader->cache, reader->main_thread, &thread)) {
        reader->heap.is_collecting = false;
        return;
    }
    reader->main_thread = thread.main_thread;
    const struct heap_status heap = states_heap(&reader->cache, thread.global);
    reader->heap.is_collecting =
        heap.is_collecting && (is_in_lua || !(is_asleep || thread.catcher));
    if (is_in_lua)
        reader->heap.bytes = heap.bytes;
}

static enum walk_result read_known_threads(struct stack_reader *reader, bool is_asleep)
{
    const enum walk_result result = walk_stack(&reader->walk, &reader->finder, &reader->cache);
    if (result == WALK_WHOLE)
        read_heap(reader, is_asleep);
    reader->cache.is_noting = false;
    return result;
}

/* A search that comes later cannot tell what was running, but most find no other thread at all. */
static enum walk_result read_stack(struct stack_reader *reader, bool is_asleep, bool may_owe)
{
    memory_cache_refresh(&reader->cache);
    reader->owed.sightings = NULL;
    const enum walk_result result = read_known_threads(reader, is_asleep);
    if (result != WALK_WHOLE)
        return result;
    const struct stack_reader_search search = plan_search(reader, is_asleep);
    if (may_owe && reader->walk.thread_count > 0 && !reader->has_met_strangers)
        reader->owed = search;
    else if (finds_news(reader, search))
        return read_known_threads(reader, is_asleep);
    return result;
}

enum walk_result stack_reader_read(struct stack_reader *reader, bool is_asleep)
{
    return read_stack(reader, is_asleep, false);
}

void stack_reader_warm_up(struct stack_reader *reader)
{
    memset(reader->cache.blocks, 0, sizeof reader->cache.blocks); /* for its page faults */
    memory_cache_forget(&reader->cache);
    finder_search(&reader->finder, &reader->cache,
                  (struct finder_query){ .range = reader->finder.stack, .is_asleep = true });
}

enum walk_result stack_reader_glance(struct stack_reader *reader)
{
    reader->is_in_doubt = false;
    return read_stack(reader, false, true);
}

bool stack_reader_has_missed(struct stack_reader *reader)
{
    return finds_news(reader, reader->owed);
}

static void push(struct stack_reader *reader, uint32_t function, size_t last_depth)
{
    reader->has_changed |= reader->depth >= last_depth || reader->stack[reader->depth] != function;
    reader->stack[reader->depth++] = function;
}

enum walk_result stack_reader_identify(struct stack_reader *reader, struct function_ids *ids)
{
    const size_t last_depth = reader->depth;
    reader->depth = 0;
    reader->has_changed = false;
    if (!array_reserve(reader->stack, reader->capacity, reader->walk.depth + 2))
        return WALK_NO_MEMORY;
    memory_cache_refresh(&reader->code_cache);
    if (!code_resolve(&reader->walk, &reader->code_cache))
        return WALK_TORN;
    reader->code_cache.is_noting = false;
    const uint64_t allowed = ids->look_ups + MOST_LOOK_UPS;
    for (size_t i = 0; i < reader->walk.depth; i++) {
        const uint32_t function = function_ids_identify(ids, &reader->code_cache, &reader->walk, i);
        if (function == FUNCTION_VANISHED || ids->look_ups > allowed)
            return WALK_TORN;
        if (function != FUNCTION_HOST)
            push(reader, function, last_depth);
    }
    if (reader->depth == 0)
        push(reader, FUNCTION_HOST, last_depth);
    if (reader->heap.is_collecting)
        push(reader, FUNCTION_GC, last_depth);
    reader->has_changed |= reader->depth != last_depth;
    return WALK_WHOLE;
}
