#include "collector/stacks.h"

#include <stdlib.h>

#include "base/array.h"
#include "collector/collector.h"
#include "collector/hooks.h"
#include "collector/threads.h"

enum {
    LARGEST_SPARE = 1024,
    DEEPEST_CHAIN = 256, /* Lua allows 200 nested resumes */
};

static struct stack *take_stack(struct stacks *stacks, lua_State *L, uintptr_t floor, bool reentry)
{
    if (!stacks->spare) {
        struct stack *added = calloc(1, sizeof *added);
        if (!added || !array_reserve(stacks->all, stacks->capacity, stacks->count + 1)) {
            free(added);
            return NULL;
        }
        added->id = (uint32_t)stacks->count;
        stacks->spare = stacks->all[stacks->count++] = added;
    }
    struct stack *stack = stacks->spare;
    if (!array_reserve(stack->entries, stack->capacity, STACK_FLOOR + 1))
        return NULL;
    stacks->spare = stack->next;
    stack->L = L;
    stack->reentry = reentry;
    stack->entries[0] = 0;
    stack->top = &stack->entries[STACK_FLOOR];
    *stack->top = floor;
    return stack;
}

static void give_back(struct stacks *stacks, struct stack *stack)
{
    if (stack->capacity > LARGEST_SPARE) {
        free(stack->entries);
        stack->entries = NULL;
        stack->capacity = 0;
    }
    stack->L = NULL;
    stack->next = stacks->spare;
    stacks->spare = stack;
}

bool stacks_init(struct stacks *stacks)
{
    struct stack *host = take_stack(stacks, NULL, 0, false);
    if (!host)
        return false;
    host->running = true;
    stacks_make_running(stacks, host);
    return map_init(&stacks->by_thread);
}

void stacks_free(struct stacks *stacks)
{
    for (size_t id = 0; id < stacks->count; id++) {
        free(stacks->all[id]->entries);
        free(stacks->all[id]);
    }
    free(stacks->all);
    map_free(&stacks->by_thread);
}

bool stacks_grow(struct collector *collector)
{
    struct stacks *stacks = &collector->stacks;
    struct stack *stack = stacks->running;
    const ptrdiff_t top = stacks->position.top - stack->entries;
    if (!array_reserve(stack->entries, stack->capacity, stack->capacity + 1)) {
        stream_out_of_memory(&collector->stream);
        return false;
    }
    stack->top = stack->entries + top;
    stacks_make_running(stacks, stack);
    return true;
}

void stacks_suspend(struct collector *collector)
{
    struct stacks *stacks = &collector->stacks;
    struct stack *stack = stacks->running;
    stream_put(&collector->stream, RECORD_SUSPEND, 0);
    stacks_switch_out(stacks);
    if (stack->reentry || !stack->L)
        give_back(stacks, stack);
}

/* False if the frame is not on the running stack. */
static bool unwind_to(struct collector *collector, const struct vm_frame *frame)
{
    struct ring_position *position = &collector->stacks.position;
    uintptr_t *entry = position->top;
    for (; stacks_frame(*entry) != frame; entry--)
        if (entry == position->floor)
            return false;
    if (entry != position->top)
        stream_put(&collector->stream, RECORD_UNWIND, (uint32_t)(position->top - entry));
    position->top = entry;
    return true;
}

/*
 * Announces frames whose calls were not seen, up to `anchor`. False if that lies beneath the floor.
 * `L` is the thread whose hook is running.
 */
static bool rebuild(struct collector *collector, lua_State *L, const struct vm_frame *anchor)
{
    struct stacks *stacks = &collector->stacks;
    struct stream *stream = &collector->stream;
    stream_begin_overhead(stream);
    const struct vm_frame *frame = stacks_frame(*stacks->position.floor);
    for (const struct vm_frame *below = anchor; below != frame; below = below->previous)
        if (!below)
            return false;

    for (const uintptr_t *entry = stacks->position.floor + 1;
         entry <= stacks->position.top && stacks_frame(*entry) == frame->next; entry++)
        frame = frame->next;
    unwind_to(collector, frame);
    while (frame != anchor && !stream->broken) {
        frame = frame->next;
        const uint32_t id = functions_identify(&collector->functions, stream, L, frame);
        if (id == FUNCTION_ID_HIDDEN)
            continue;
        stream_make_room(stream, 1);
        stream_put(stream, RECORD_ENTER, id);
        stacks_push(collector, stacks, frame);
    }
    return true;
}

static const struct vm_frame *base_frame(const struct collector *collector, const lua_State *L)
{
    return vm_base_frame(&collector->facts, L);
}

/* Marked, so that each call from the host is seen: it may come on another OS thread. */
static uintptr_t floor_entry(const struct collector *collector, const lua_State *L)
{
    return L == collector->main_thread ? (uintptr_t)collector->floor | RING_FRAME_MARK
                                       : (uintptr_t)base_frame(collector, L);
}

static bool has_frames(const lua_State *L, const struct vm_frame *floor)
{
    return L && vm_thread(L)->status == LUA_OK && vm_thread(L)->frame != floor;
}

/* The stack for the next frames of a thread that is not the running one; NULL without memory. */
static struct stack *stack_for(struct collector *collector, lua_State *L)
{
    struct stacks *stacks = &collector->stacks;
    const uint32_t id = map_get(&stacks->by_thread, (uintptr_t)L);
    if (id && !stacks->all[id]->running)
        return stacks->all[id];
    if (id) {
        const struct stack *waiting = stacks->running;
        while (waiting->L != L)
            waiting = waiting->next;
        return take_stack(stacks, L, *waiting->top | RING_FRAME_MARK, true);
    }

    if (L != collector->main_thread)
        threads_watch(collector);
    struct stack *stack = take_stack(stacks, L, floor_entry(collector, L), false);
    return stack && map_put(&stacks->by_thread, (uintptr_t)L, stack->id) ? stack : NULL;
}

static void run_on_top(struct collector *collector, lua_State *L, const struct vm_frame *anchor)
{
    struct stacks *stacks = &collector->stacks;
    /* The resumer may have caught an error since its last event. */
    if (stacks->running->L) {
        const struct vm_frame *frame = vm_thread(stacks->running->L)->frame;
        while (frame && !unwind_to(collector, frame))
            frame = frame->previous;
    }
    stacks->running->top = stacks->position.top;

    struct stack *stack = stack_for(collector, L);
    if (!stack) {
        stream_out_of_memory(&collector->stream);
        return;
    }
    if (anchor == stacks_frame(stack->entries[STACK_FLOOR]))
        stack->top = &stack->entries[STACK_FLOOR]; /* whatever it held was closed or reset */
    const bool is_empty = stack->top == &stack->entries[STACK_FLOOR];
    stream_put(&collector->stream, is_empty ? RECORD_START : RECORD_RESUME, stack->id);
    stacks_switch_in(stacks, stack);
}

static void switch_to(struct collector *collector, lua_State *L, const struct vm_frame *anchor)
{
    struct stacks *stacks = &collector->stacks;
    while (stacks->running->L != L && stacks->running->id != THREAD_ID_HOST &&
           !has_frames(stacks->running->L, stacks_frame(*stacks->position.floor))) {
        if (!stacks_is_empty(stacks))
            hooks_check(collector, stacks->running->L);
        stacks_suspend(collector);
    }
    if (stacks->running->L == L)
        stacks->position.thread = L;
    else
        run_on_top(collector, L, anchor);
}

bool stacks_follow(struct collector *collector, lua_State *L, const struct vm_frame *anchor,
                   bool is_call)
{
    struct stacks *stacks = &collector->stacks;
    if (stacks->position.thread != L)
        switch_to(collector, L, anchor);
    if (stacks->running->next == stacks->all[THREAD_ID_HOST])
        collector->os_thread = pthread_self();

    while (!collector->stream.broken) {
        const bool found = unwind_to(collector, anchor) || rebuild(collector, L, anchor);
        if (found && (is_call || !stacks_is_empty(stacks)))
            return true;

        /* The floor itself returns, or is gone. */
        if (stacks->running->reentry) {
            do
                stacks_suspend(collector);
            while (stacks->running->L != L);
        } else {
            unwind_to(collector, stacks_frame(*stacks->position.floor));
            if (L == collector->main_thread)
                collector->floor = base_frame(collector, L);
            *stacks->position.floor = floor_entry(collector, L);
            if (found)
                return false;
        }
    }
    return false;
}

struct waiting_threads {
    const struct collector *collector;
    lua_State *threads[DEEPEST_CHAIN];
    size_t count;
};

/* The address of a thread's error handler is on the C stack, which grows downwards. */
static uintptr_t c_stack_place(const struct collector *collector, const lua_State *L)
{
    return L == collector->main_thread ? UINTPTR_MAX
                                       : ((const uintptr_t *)base_frame(collector, L))[-1];
}

static void note_if_waiting(void *context, lua_State *L)
{
    struct waiting_threads *waiting = context;
    const struct collector *collector = waiting->collector;
    if (!has_frames(L, base_frame(collector, L)) || waiting->count == DEEPEST_CHAIN)
        return;
    size_t slot = waiting->count++;
    for (; slot > 0 &&
           c_stack_place(collector, waiting->threads[slot - 1]) < c_stack_place(collector, L);
         slot--)
        waiting->threads[slot] = waiting->threads[slot - 1];
    waiting->threads[slot] = L;
}

void stacks_pick_up(struct collector *collector, lua_State *L)
{
    struct waiting_threads waiting = { .collector = collector };
    threads_visit(collector, note_if_waiting, &waiting);
    for (size_t i = 0; i < waiting.count && waiting.threads[i] != L; i++) {
        const struct vm_frame *top = vm_thread(waiting.threads[i])->frame;
        run_on_top(collector, waiting.threads[i], top);
        if (collector->stream.broken)
            return;
        rebuild(collector, L, top);
    }
}

void stacks_clear(struct collector *collector)
{
    struct stacks *stacks = &collector->stacks;
    while (stacks->running->id != THREAD_ID_HOST)
        stacks_suspend(collector);
    for (size_t id = 0; id < stacks->count; id++)
        if (stacks->all[id]->L)
            give_back(stacks, stacks->all[id]);
    map_clear(&stacks->by_thread);
}

void stacks_abandon(struct stacks *stacks)
{
    stacks_make_running(stacks, stacks->all[THREAD_ID_HOST]);
}

void stacks_forget_thread(struct stacks *stacks, lua_State *L)
{
    const uint32_t id = map_get(&stacks->by_thread, (uintptr_t)L);
    map_remove(&stacks->by_thread, (uintptr_t)L);
    if (id && !stacks->all[id]->running) {
        give_back(stacks, stacks->all[id]);
    } else if (id) {
        /* It ended without an event. Its frames go at the next one, and must match none. */
        for (struct stack *stack = stacks->running; stack->id != THREAD_ID_HOST;
             stack = stack->next)
            if (stack->L == L)
                stack->L = NULL;
        if (!stacks->running->L) {
            stacks->position.thread = NULL;
            *stacks->position.top = 0;
        }
    }
}
