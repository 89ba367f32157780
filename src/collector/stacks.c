#include "collector/stacks.h"

#include <stdlib.h>

#include "base/array.h"

enum {
    LARGEST_SPARE = 1024,      /* entries that an unused stack may keep */
    MOST_NESTED_RESUMES = 256, /* Lua allows 200 nested resumes */
};

static struct stack *take_stack(struct stacks *stacks, lua_State *L, uintptr_t floor,
                                bool is_callback)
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
    stack->is_callback = is_callback;
    stack->entries[0] = 0;
    stack->top = &stack->entries[STACK_FLOOR];
    *stack->top = floor;
    return stack;
}

static void release_stack(struct stacks *stacks, struct stack *stack)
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

bool stacks_init(struct stacks *stacks, const lua_State *main_thread)
{
    stacks->main_thread = main_thread;
    stacks->main_floor = vm_base_frame(main_thread);
    struct stack *host = take_stack(stacks, NULL, 0, false);
    if (!host)
        return false;
    host->running = true;
    stacks_make_running(stacks, host);
    return map_init(&stacks->by_thread);
}

static void free_from(struct stacks *stacks, size_t first)
{
    for (; stacks->count > first; stacks->count--) {
        free(stacks->all[stacks->count - 1]->entries);
        free(stacks->all[stacks->count - 1]);
    }
}

void stacks_restart(struct stacks *stacks)
{
    stacks_abandon(stacks);
    free_from(stacks, THREAD_ID_HOST + 1);
    stacks->spare = NULL;
    for (size_t slot = 0; slot <= stacks->by_thread.mask; slot++)
        stacks->by_thread.entries[slot].value = 0;
}

void stacks_free(struct stacks *stacks)
{
    free_from(stacks, 0);
    free(stacks->all);
    map_free(&stacks->by_thread);
}

bool stacks_grow(struct stacks *stacks)
{
    struct stack *stack = stacks->running;
    const ptrdiff_t top = stacks->position.top - stack->entries;
    if (stack->capacity >= vm_most_frames() / 2 ||
        !array_reserve(stack->entries, stack->capacity, stack->capacity + 1)) {
        stream_out_of_memory(stacks->stream);
        return false;
    }
    stack->top = stack->entries + top;
    stacks_make_running(stacks, stack);
    return true;
}

void stacks_suspend(struct stacks *stacks)
{
    struct stack *stack = stacks->running;
    stream_put(stacks->stream, RECORD_SUSPEND, 0);
    stacks_switch_out(stacks);
    if (stack->is_callback || !stack->L)
        release_stack(stacks, stack);
}

static const struct vm_frame *floor_frame(const struct stacks *stacks)
{
    return stacks_frame(*stacks->position.floor);
}

/* The frame must be on the running stack, or be its floor. */
static void unwind_to(struct stacks *stacks, const struct vm_frame *frame)
{
    struct ring_position *position = &stacks->position;
    uintptr_t *entry = position->top;
    while (stacks_frame(*entry) != frame)
        entry--;
    /* That is how LuaJIT's C functions end, and a return has the hook's cost taken off. */
    if (vm_runs_luajit() && entry + 1 == position->top)
        stream_put(stacks->stream, RECORD_RETURN, 0);
    else if (entry != position->top)
        stream_put(stacks->stream, RECORD_UNWIND, (uint32_t)(position->top - entry));
    position->top = entry;
}

void stacks_leave(struct stacks *stacks)
{
    const lua_State *L = stacks->running->L;
    if (!L || vm_status(L) != LUA_YIELD)
        unwind_to(stacks, floor_frame(stacks));
    stacks_suspend(stacks);
}

/*
 * The highest of `frame` and its callers that is on the running stack, which may be its floor. NULL
 * if `frame` lies beneath the floor.
 */
static const struct vm_frame *highest_known(const struct stacks *stacks,
                                            const struct vm_frame *frame)
{
    const struct ring_position *position = &stacks->position;
    /*
     * After an error the frame is on the shadow stack, and after unseen calls the top entry is one
     * of its callers. Both are searched in step, so the cost does not depend on the stack's depth.
     */
    const struct vm_frame *caller = frame;
    for (const uintptr_t *entry = position->top; entry >= position->floor && caller; entry--) {
        if (stacks_frame(*entry) == frame)
            return frame;
        if (caller == stacks_frame(*position->top))
            return caller;
        caller = vm_caller(caller);
    }

    const struct vm_frame *known = floor_frame(stacks);
    for (caller = frame; caller && caller != known;)
        caller = vm_caller(caller);
    if (!caller)
        return NULL;
    for (const uintptr_t *entry = position->floor + 1;
         known != frame && entry <= position->top && stacks_frame(*entry) == vm_callee(known);
         entry++)
        known = vm_callee(known);
    return known;
}

/* Drops the frames that an error has ended, and returns the new top as highest_known gives it. */
static inline const struct vm_frame *drop_ended(struct stacks *stacks, const struct vm_frame *frame)
{
    if (stacks_frame(*stacks->position.top) == frame)
        return frame;
    const struct vm_frame *known = highest_known(stacks, frame);
    if (known)
        unwind_to(stacks, known);
    return known;
}

/*
 * Drops the frames that an error has ended, and announces those up to `top` whose calls were not
 * seen. False if `top` lies beneath the floor. `L` is the thread whose hook is running.
 */
static bool set_top(struct stacks *stacks, lua_State *L, const struct vm_frame *top)
{
    struct stream *stream = stacks->stream;
    const struct vm_frame *frame = drop_ended(stacks, top);
    if (!frame)
        return false;
    while (frame != top && !stream->broken) {
        frame = vm_callee(frame);
        const uint32_t id = functions_identify(stacks->functions, stream, L, vm_record(frame));
        if (id == FUNCTION_ID_HIDDEN)
            continue;
        stream_make_room(stream, 2);
        stream_put(stream, RECORD_ENTER, id);
        if (vm_frame_call(L, vm_record(frame)).caller_proto)
            stream_put(stream, RECORD_SITE, vm_call_position(vm_record(frame)) & CALL_SITE_MASK);
        stacks_push(stacks, frame);
    }
    return true;
}

/* The main thread's floor entry is marked, so that each call from the host takes the slow path. */
static uintptr_t floor_entry(const struct stacks *stacks, const lua_State *L)
{
    return L == stacks->main_thread ? (uintptr_t)stacks->main_floor | RING_FRAME_MARK
                                    : (uintptr_t)vm_base_frame(L);
}

/* Whether the thread is running, or waiting on a resume, in some frame above `floor`. */
static bool is_active(const lua_State *L, const struct vm_frame *floor)
{
    return L && !vm_has_stopped(L) && vm_top_frame(L) != floor;
}

bool stacks_thread_has_left(const struct stacks *stacks)
{
    return stacks->running->id != THREAD_ID_HOST &&
           !is_active(stacks->running->L, floor_frame(stacks));
}

bool stacks_has_place_of(const struct stacks *stacks, const lua_State *L,
                         const struct vm_frame *frame)
{
    const struct stack *stack = stacks->running;
    while (stack->id != THREAD_ID_HOST && stack->L != L)
        stack = stack->next;
    if (stack->L != L)
        stack = stacks->all[map_get(&stacks->by_thread, (uintptr_t)L)];
    if (stack->L != L)
        return false;
    const uintptr_t *floor = &stack->entries[STACK_FLOOR];
    const uintptr_t *entry = stack == stacks->running ? stacks->position.top : stack->top;
    while (entry > floor && vm_frame_index(stacks_frame(*entry)) > vm_frame_index(frame))
        entry--;
    return entry > floor && stacks_frame(entry[0]) == frame &&
           stacks_frame(entry[-1]) == vm_caller_of_call(frame);
}

/* The stack for the next frames of a thread that is not the running one; NULL without memory. */
static struct stack *stack_for(struct stacks *stacks, lua_State *L)
{
    const uint32_t id = map_get(&stacks->by_thread, (uintptr_t)L);
    if (id && !stacks->all[id]->running)
        return stacks->all[id];
    if (id) {
        const struct stack *waiting = stacks->running;
        while (waiting->L != L)
            waiting = waiting->next;
        return take_stack(stacks, L, *waiting->top | RING_FRAME_MARK, true);
    }
    struct stack *stack = take_stack(stacks, L, floor_entry(stacks, L), false);
    return stack && map_put(&stacks->by_thread, (uintptr_t)L, stack->id) ? stack : NULL;
}

/* Makes the thread's stack the running one. `frame` is the frame that will be on top of it. */
static void resume(struct stacks *stacks, lua_State *L, const struct vm_frame *frame)
{
    /* The resumer may have caught an error since its last event. */
    if (stacks->running->L)
        drop_ended(stacks, vm_top_frame(stacks->running->L));
    stacks->running->top = stacks->position.top;

    struct stack *stack = stack_for(stacks, L);
    if (!stack) {
        stream_out_of_memory(stacks->stream);
        return;
    }
    if (frame == stacks_frame(stack->entries[STACK_FLOOR]))
        stack->top = &stack->entries[STACK_FLOOR]; /* its old frames were closed or reset */
    const bool is_empty = stack->top == &stack->entries[STACK_FLOOR];
    stream_put(stacks->stream, is_empty ? RECORD_START : RECORD_RESUME, stack->id);
    stacks_switch_in(stacks, stack);
}

/*
 * For an event beneath the floor of a callback's stack: the callback has ended, and so has the
 * resume that `L` was waiting on. Suspends stacks until the earlier stack of `L` is running.
 */
static void leave_callback(struct stacks *stacks, const lua_State *L)
{
    do
        stacks_suspend(stacks);
    while (stacks->running->L != L);
}

/* The frame that was the floor has ended, so from now on every frame of the thread is shown. */
static void drop_floor(struct stacks *stacks, const lua_State *L)
{
    unwind_to(stacks, floor_frame(stacks));
    if (L == stacks->main_thread)
        stacks->main_floor = vm_base_frame(L);
    *stacks->position.floor = floor_entry(stacks, L);
}

void stacks_follow(struct stacks *stacks, lua_State *L, const struct vm_frame *frame)
{
    if (stacks->running->L == L)
        stacks->position.thread = L;
    else
        resume(stacks, L, frame);
    while (!stacks->stream->broken && !set_top(stacks, L, frame)) {
        if (stacks->running->is_callback)
            leave_callback(stacks, L);
        else
            drop_floor(stacks, L);
    }
}

bool stacks_follow_shown(struct stacks *stacks, lua_State *L, const struct vm_frame *frame)
{
    for (;;) {
        stacks_follow(stacks, L, frame);
        if (stacks->stream->broken)
            return false;
        if (!stacks_is_empty(stacks))
            return true;
        /* The frame is the floor itself, and is returning. */
        if (!stacks->running->is_callback) {
            drop_floor(stacks, L);
            return false;
        }
        leave_callback(stacks, L);
    }
}

void stacks_follow_resumers(struct stacks *stacks, lua_State *L)
{
    /* The active threads, each after its resumer. */
    lua_State *active[MOST_NESTED_RESUMES];
    size_t count = 0;
    const lua_State *main_thread = stacks->main_thread;
    lua_State *thread;
    for (size_t place = 0; (thread = stacks_next_thread(stacks, &place));) {
        if (!vm_is_thread_of(thread, vm_state_of(L)) || !is_active(thread, vm_base_frame(thread)) ||
            count == MOST_NESTED_RESUMES)
            continue;
        size_t slot = count++;
        for (; slot > 0 && active[slot - 1] != main_thread &&
               (thread == main_thread || vm_was_resumed_after(active[slot - 1], thread));
             slot--)
            active[slot] = active[slot - 1];
        active[slot] = thread;
    }
    stacks_forget_threads(stacks);
    for (size_t i = 0; i < count && active[i] != L && !stacks->stream->broken; i++) {
        resume(stacks, active[i], vm_top_frame(active[i]));
        if (!stacks->stream->broken)
            set_top(stacks, L, vm_top_frame(active[i]));
    }
}

void stacks_clear(struct stacks *stacks)
{
    while (stacks->running->id != THREAD_ID_HOST)
        stacks_suspend(stacks);
    for (size_t slot = 0; slot <= stacks->by_thread.mask; slot++) {
        uint32_t *id = &stacks->by_thread.entries[slot].value;
        if (*id)
            release_stack(stacks, stacks->all[*id]);
        *id = 0;
    }
}

/*
 * A fresh table is small. Every pause scans all slots, so a table that stayed large would slow it.
 */
void stacks_forget_threads(struct stacks *stacks)
{
    struct map fresh;
    if (map_init(&fresh)) {
        map_free(&stacks->by_thread);
        stacks->by_thread = fresh;
    } else {
        map_clear(&stacks->by_thread);
    }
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
        release_stack(stacks, stacks->all[id]);
    } else if (id) {
        /* The thread ended unseen. The next event must take the slow path, to drop its frames. */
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
