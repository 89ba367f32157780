/*
 * The hooks, compiled for LuaJIT. They turn its events into those of PUC Lua.
 *
 * LuaJIT reports a tail call as a plain one, in a frame that the shadow stack already has. And it
 * reports no return from a C function. So while one is on top, the hook asks for a count event at
 * the very next instruction, which shows that the function has ended, and in which thread and frame
 * Lua goes on. Asking also turns the JIT off again, in case that function has turned it on.
 */
#include "vm/versions/luajit.h"
#define VM_LAYOUT vm_luajit

#include "collector/fast_path.h"
#include "vm/jit_engine.h"

static void record_tail_call(lua_State *L, struct collector *collector)
{
    /* A built-in that has converted its arguments starts again. */
    if (vm_function_at(vm_top_base(L)) == collector->luajit.running_c_function)
        return;
    const struct functions *functions =
        collector_is_current(collector) ? collector_functions(collector) : NULL;
    const uint32_t id = functions ? functions_known(functions, vm_top_record(L)) : FUNCTION_ID_NONE;
    if (!functions || *collector->stacks.position.top & RING_FRAME_MARK ||
        functions->budgets[id] != BUDGET_SPENT ||
        !try_to_put(collector, record_word(RECORD_TAIL_CALL, id)))
        events_take_slow_path(L, LUA_HOOKTAILCALL);
}

/*
 * Lua code makes no second call in one frame without an event between, so a frame that is replaced
 * has made a tail call. But C code may have called a C function before, or have caught an error.
 */
static void record_call_event(lua_State *L, lua_Debug *event, struct collector *collector)
{
    const struct stacks *stacks = &collector->stacks;
    const struct vm_frame *frame = vm_top_frame(L), *caller = vm_caller_of_call(frame);
    const bool was_in_c = collector->luajit.running_c_function;
    if (stacks_has_on_top(stacks, frame) && stacks_frame(stacks->position.top[-1]) == caller &&
        !(was_in_c && vm_is_called_from_c_at(vm_top_base(L))))
        record_tail_call(L, collector);
    else if (unlikely(stacks_frame(*stacks->position.top) != caller) && !was_in_c &&
             collector->state == COLLECTOR_COLLECTING)
        events_take_slow_path(L, EVENT_CALL_AFTER_ERROR);
    else
        on_event(L, event, collector);
}

/* An instruction is about to run, and the frames above its own have ended without an event. */
static void record_instruction(lua_State *L, struct collector *collector)
{
    uintptr_t *top = collector->stacks.position.top;
    const struct vm_frame *frame = vm_top_frame(L);
    const bool is_current = collector_is_current(collector);
    if (is_current && stacks_frame(top[0]) == frame)
        return;
    if (is_current && top[-1] == (uintptr_t)frame && !(top[0] & RING_FRAME_MARK) &&
        try_to_put(collector, record_word(RECORD_RETURN, 0)))
        collector->stacks.position.top = top - 1;
    else
        events_take_slow_path(L, LUA_HOOKCOUNT);
}

/* Returns NULL if the next instruction is known to be of the frame that is then on top. */
static const void *record_event(lua_State *L, lua_Debug *event, struct collector *collector)
{
    const uintptr_t top = vm_top_base(L);
    if (event->event == LUA_HOOKCALL) {
        const void *callee = vm_is_lua_at(top) ? NULL : vm_function_at(top);
        record_call_event(L, event, collector);
        return callee;
    }
    if (event->event == LUA_HOOKRET) {
        const void *caller =
            vm_return_address_at(top) ? NULL : vm_function_at(vm_base_of_caller(top));
        on_event(L, event, collector);
        return caller;
    }
    record_instruction(L, collector);
    return NULL;
}

/* `hook` is the one that is running. A pause or a signal may have put another in its place. */
static void count_while_in_c(lua_State *L, struct collector *collector, const void *c_function,
                             lua_Hook hook, bool always_counts)
{
    const bool is_unchanged = !c_function && !collector->luajit.running_c_function &&
                              (always_counts || !(*vm_hook_mask(L) & LUA_MASKCOUNT));
    collector->luajit.running_c_function = c_function;
    if (!is_unchanged && collector->state == COLLECTOR_COLLECTING && *vm_hook(L) == hook)
        vm_count_instructions(L, hook, c_function || always_counts);
}

static void plain_hook(lua_State *L, lua_Debug *event)
{
    struct collector *collector = *collector_slot(L);
    if (unlikely(!collector))
        hooks_disarm(L);
    else
        count_while_in_c(L, collector, record_event(L, event, collector), plain_hook, false);
}

/*
 * While it reports calls, LuaJIT repeats a line's event after each C function. A hook that has not
 * asked for calls would not get that.
 */
static bool repeats_line(struct luajit_hook *hook, const lua_State *L, const lua_Debug *event)
{
    const int line = vm_line_of_event(event);
    const bool is_repeat =
        hook->has_left_c && hook->line_frame == vm_top_frame(L) && hook->line == line;
    hook->has_left_c = false;
    hook->line_frame = vm_top_frame(L);
    hook->line = line;
    return is_repeat && !(hook->chained.mask & LUA_MASKCALL);
}

static bool is_for_chained(struct luajit_hook *hook, const lua_State *L, const lua_Debug *event)
{
    if (!(hook->chained.mask & 1 << event->event))
        return false;
    if (event->event != LUA_HOOKCOUNT)
        return event->event != LUA_HOOKLINE || !repeats_line(hook, L, event);
    if (hook->chained.count <= 0 || ++hook->instructions < hook->chained.count)
        return false;
    hook->instructions = 0;
    return true;
}

/*
 * With a count above 1, LuaJIT drops return events. So the chained hook's count is kept here, and
 * each instruction has an event.
 */
void events_luajit_chaining_hook(lua_State *L, lua_Debug *event)
{
    struct collector *collector = *collector_slot(L);
    if (!collector) {
        hooks_disarm(L);
        return;
    }
    struct luajit_hook *hook = &collector->luajit;
    const struct hook_setting chained = hook->chained;
    if (event->event == LUA_HOOKCOUNT)
        hook->has_left_c = hook->running_c_function;
    count_while_in_c(L, collector, record_event(L, event, collector), events_luajit_chaining_hook,
                     chained.mask & LUA_MASKCOUNT);
    if (!is_for_chained(hook, L, event))
        return;
    const lua_Hook before = *vm_hook(L);
    chained.hook(L, event);
    if (*vm_hook(L) != before)
        hooks_rearm(*collector_slot(L), L);
}

int events_luajit_pcall(lua_State *L, int arguments, int results, int handler)
{
    const int status = vm_facts.pcall(L, arguments, results, handler);
    struct collector *collector = status == LUA_OK ? NULL : *collector_slot(L);
    const lua_Hook hook = *vm_hook(L);
    if (collector && (hook == plain_hook || hook == events_luajit_chaining_hook) &&
        !(*vm_hook_mask(L) & LUAJIT_IN_HOOK))
        count_while_in_c(L, collector, L, hook, true);
    return status;
}

const lua_Hook events_hooks_luajit[FAST_HOOK_COUNT] = { plain_hook, plain_hook, plain_hook };
