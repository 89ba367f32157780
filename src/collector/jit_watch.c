#include "collector/jit_watch.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/map.h"
#include "vm/abort_reasons.h"
#include "vm/facts.h"
#include "vm/jit_engine.h"
#include "vm/luajit/abort_event.h"
#include "vm/objects.h"

enum {
    MARKS = 'f', /* see vm_profile_mode */
    START_NOTES = 128,
    /* After this many attempts at one start, LuaJIT makes one more and then gives up for good. */
    UNLUCKY_ATTEMPTS = 10,
};

/*
 * Further keys in LuaJIT's table of handlers. The program's handler stays in that table so that
 * jit.attach, which looks at every key, can still detach it.
 */
enum {
    KEY_OWN_HANDLER = 1,
    KEY_CHAINED_HANDLER,
    KEY_OWN_GUARD,
};

/* The arguments of the handler. */
enum {
    EVENT_NAME = 1,
    EVENT_TRACE,
    EVENT_FUNCTION,
    EVENT_POSITION,
    EVENT_REASON, /* of an abort, and so is the next */
    EVENT_DETAIL,
    EVENT_PARENT = EVENT_REASON, /* of a start, and so is the next */
    EVENT_EXIT,
};

/* Those of the guard. */
enum {
    STEP_FUNCTION = 2,
    STEP_POSITION,
};

/* What the attempts to compile from one start have shown. */
struct start_note {
    uint32_t start; /* a hash */
    uint16_t unlucky_attempts;
    bool goes_without_marks;
};

/* One for each state, as the upvalue of its handler. */
struct jit_watch {
    struct abort_table *aborts;
    int32_t *profile_mode;
    struct vm_place start_place; /* of the trace that is being compiled; zeros if it is not known */
    uint32_t start;              /* a hash of where that starts */
    bool has_marks;              /* that trace has */
    /* Where the handler is safe only at times, a guard sees each step and puts it in or takes it
     * out. */
    const lua_State *guarded_thread;
    bool is_taken_out;
    struct luajit_outermost outermost;
    struct start_note notes[START_NOTES]; /* a later start takes an earlier one's place */
};

static _Atomic(lua_CFunction) stock_attach;

/* Makes one of luatop's functions, or with 0 none, the handler of an event. */
static void set_handler(lua_State *L, int event, int own_key)
{
    const int top = lua_gettop(L);
    if (api_get_field(L, api_registry(), VM_EVENT_HANDLERS) == LUA_TTABLE) {
        api_get_item(L, -1, own_key);
        lua_rawseti(L, -2, event);
        vm_look_for_handlers(L);
    }
    lua_settop(L, top);
}

static const void *handler_at(lua_State *L, int key)
{
    const int top = lua_gettop(L);
    const bool has_one = api_get_field(L, api_registry(), VM_EVENT_HANDLERS) == LUA_TTABLE &&
                         api_get_item(L, -1, key) == LUA_TFUNCTION;
    const void *handler = has_one ? lua_topointer(L, -1) : NULL;
    lua_settop(L, top);
    return handler;
}

/* Puts luatop's handler in front of whatever the program has just attached. */
static int attach(lua_State *L)
{
    stock_attach(L);
    lua_settop(L, 0);
    if (!handler_at(L, KEY_OWN_HANDLER))
        return 0;
    if (handler_at(L, VM_EVENT_RECORD) == handler_at(L, KEY_OWN_GUARD))
        set_handler(L, VM_EVENT_RECORD, 0);
    if (handler_at(L, VM_EVENT_TRACE) &&
        handler_at(L, VM_EVENT_TRACE) != handler_at(L, KEY_OWN_HANDLER))
        set_handler(L, KEY_CHAINED_HANDLER, VM_EVENT_TRACE);
    set_handler(L, VM_EVENT_TRACE, KEY_OWN_HANDLER);
    return 0;
}

/* A program with a handler of its own gets every event, as it would without luatop. */
static void guard_if_unsafe(lua_State *L, struct jit_watch *watch)
{
    if (luajit_abort_event_is_sound() || handler_at(L, KEY_CHAINED_HANDLER) ||
        luajit_trace_keeps_lua_frame(L, &watch->outermost))
        return;
    watch->guarded_thread = L;
    watch->is_taken_out = true;
    set_handler(L, VM_EVENT_TRACE, 0);
    if (!handler_at(L, VM_EVENT_RECORD))
        set_handler(L, VM_EVENT_RECORD, KEY_OWN_GUARD);
}

/* The guard. It stays until a trace is found safe as a whole. */
static int on_step(lua_State *L)
{
    struct jit_watch *watch = lua_touserdata(L, api_upvalue(1));
    const int64_t position =
        lua_type(L, STEP_POSITION) == LUA_TNUMBER ? luaL_checkinteger(L, STEP_POSITION) : -1;
    const bool is_all_safe =
        L != watch->guarded_thread && luajit_trace_keeps_lua_frame(L, &watch->outermost);
    const bool is_safe = is_all_safe || luajit_step_keeps_lua_frame(L, STEP_FUNCTION, position);
    watch->guarded_thread = L;
    if (is_all_safe)
        set_handler(L, VM_EVENT_RECORD, 0);
    if (is_safe == watch->is_taken_out)
        set_handler(L, VM_EVENT_TRACE, is_safe ? KEY_OWN_HANDLER : 0);
    watch->is_taken_out = !is_safe;
    return 0;
}

/* False while the state has no jit library. */
static bool wrap_attach(lua_State *L)
{
    const int top = lua_gettop(L);
    const bool has_library = api_get_library(L, "jit") == LUA_TTABLE;
    if (has_library) {
        lua_pushstring(L, "attach");
        lua_rawget(L, -2);
        vm_wrap_built_in(L, -1, attach, &stock_attach);
    }
    lua_settop(L, top);
    return has_library;
}

/* A host opens the libraries after it has made the state, and before it parses the script. */
static int on_parse(lua_State *L)
{
    if (wrap_attach(L) && api_get_field(L, api_registry(), VM_EVENT_HANDLERS) == LUA_TTABLE) {
        lua_pushnil(L);
        lua_rawseti(L, -2, VM_EVENT_BYTECODE);
    }
    return 0;
}

static int64_t number_at(lua_State *L, int index)
{
    return lua_type(L, index) == LUA_TNUMBER ? luaL_checkinteger(L, index) : 0;
}

/* The note on the present start, which is made if there is none. */
static struct start_note *take_note(struct jit_watch *watch)
{
    struct start_note *note = &watch->notes[watch->start % START_NOTES];
    if (note->start != watch->start)
        *note = (struct start_note){ .start = watch->start };
    return note;
}

/* A mode that the program's own profiler has chosen stays, and one that it has cleared is set. */
static void set_marks(const struct jit_watch *watch, bool has_marks)
{
    if (watch->profile_mode && *watch->profile_mode == (has_marks ? 0 : MARKS))
        *watch->profile_mode = has_marks ? MARKS : 0;
}

static void on_start(lua_State *L, struct jit_watch *watch)
{
    struct vm_place place = { 0 };
    const int64_t position = number_at(L, EVENT_POSITION);
    vm_find_place(L, EVENT_FUNCTION, position, &place);
    const uint64_t words[] = { place.chunk, place.function_line, (uint64_t)position,
                               (uint64_t)number_at(L, EVENT_PARENT),
                               (uint64_t)number_at(L, EVENT_EXIT) };
    watch->start_place = place;
    watch->start = (uint32_t)hash_bytes(0, words, sizeof words);
    const struct start_note *note = &watch->notes[watch->start % START_NOTES];
    watch->has_marks =
        watch->profile_mode && !(note->start == watch->start && note->goes_without_marks);
    set_marks(watch, watch->has_marks);
}

/* How many aborts this one is to be reported as, which is often none. */
static uint32_t weigh_abort(struct jit_watch *watch, enum vm_abort_kind kind)
{
    /* A trace can have only some 500 snapshots, and no setting raises that. */
    if (kind == VM_ABORT_TOO_LARGE && watch->has_marks) {
        take_note(watch)->goes_without_marks = true;
        return 0;
    }
    if (kind != VM_ABORT_UNLUCKY)
        return kind != VM_ABORT_RESTART;
    struct start_note *note = take_note(watch);
    if (note->unlucky_attempts == UNLUCKY_ATTEMPTS)
        return 1;
    return ++note->unlucky_attempts == UNLUCKY_ATTEMPTS ? UNLUCKY_ATTEMPTS : 0;
}

static void on_abort(lua_State *L, struct jit_watch *watch)
{
    /* In place of a number, the reason may be an error that the program has raised. */
    struct vm_abort abort = { .reason = (int)number_at(L, EVENT_REASON) };
    const uint32_t count = weigh_abort(watch, vm_abort_kind(abort.reason));
    /* For an abort within a built-in, an event may give no line of the program. */
    struct vm_place place = watch->start_place;
    vm_find_place(L, EVENT_FUNCTION, number_at(L, EVENT_POSITION), &place);
    if (!count || !watch->aborts || !place.chunk)
        return;

    char name[VM_NAME_SIZE];
    if (lua_type(L, EVENT_DETAIL) == LUA_TFUNCTION) {
        vm_name_in_library(L, EVENT_DETAIL, name);
        abort.function = *name ? name : "?";
    }
    abort.has_number = lua_type(L, EVENT_DETAIL) == LUA_TNUMBER;
    abort.number = (int)number_at(L, EVENT_DETAIL);
    struct abort_place report = { .function_line = place.function_line, .line = place.line };
    vm_describe_abort(&abort, report.reason, sizeof report.reason);
    vm_read_string(vm_own(), place.chunk, report.chunk, sizeof report.chunk);
    abort_table_add(watch->aborts, &report, count);
}

static void call_chained_handler(lua_State *L)
{
    const int arguments = lua_gettop(L);
    if (api_get_field(L, api_registry(), VM_EVENT_HANDLERS) != LUA_TTABLE ||
        api_get_item(L, -1, KEY_CHAINED_HANDLER) != LUA_TFUNCTION)
        return;
    for (int i = 1; i <= arguments; i++)
        lua_pushvalue(L, i);
    if (api_pcall(L, arguments, 0, 0) != LUA_OK)
        lua_error(L);
}

static int on_trace_event(lua_State *L)
{
    const int program_errno = errno;
    struct jit_watch *watch = lua_touserdata(L, api_upvalue(1));
    const char *event = luaL_checklstring(L, EVENT_NAME, NULL);
    if (strcmp(event, "start") == 0) {
        on_start(L, watch);
        watch->guarded_thread = NULL;
        guard_if_unsafe(L, watch);
    } else {
        set_marks(watch, true);
        if (strcmp(event, "abort") == 0)
            on_abort(L, watch);
        else if (strcmp(event, "stop") == 0 &&
                 watch->notes[watch->start % START_NOTES].start == watch->start)
            take_note(watch)->unlucky_attempts = 0;
    }
    errno = program_errno;
    call_chained_handler(L);
    return 0;
}

/* Runs protected. */
static int set_handlers(lua_State *L)
{
    const struct jit_watch *initial = lua_touserdata(L, 1);
    if (api_get_field(L, api_registry(), VM_EVENT_HANDLERS) != LUA_TTABLE) {
        lua_createtable(L, 0, 0);
        lua_pushvalue(L, -1);
        lua_setfield(L, api_registry(), VM_EVENT_HANDLERS);
    }
    const int handlers = lua_gettop(L);
    if (api_get_item(L, handlers, KEY_OWN_HANDLER) != LUA_TNIL)
        return 0;
    set_marks(initial, true);
    *(struct jit_watch *)api_new_userdata(L, sizeof *initial) = *initial;
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, on_step, 1);
    lua_rawseti(L, handlers, KEY_OWN_GUARD);
    lua_pushcclosure(L, on_trace_event, 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, handlers, KEY_OWN_HANDLER);
    lua_rawseti(L, handlers, VM_EVENT_TRACE);
    if (!wrap_attach(L)) {
        api_push_function(L, on_parse);
        lua_rawseti(L, handlers, VM_EVENT_BYTECODE);
    }
    vm_look_for_handlers(L);
    return 0;
}

void jit_watch_start(lua_State *L, struct abort_table *aborts)
{
    api_protect(L, set_handlers,
                &(struct jit_watch){ .aborts = aborts, .profile_mode = vm_profile_mode(L) });
}
