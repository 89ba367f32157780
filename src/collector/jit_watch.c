#include "collector/jit_watch.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/map.h"
#include "vm/abort_reasons.h"
#include "vm/facts.h"
#include "vm/jit_engine.h"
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
    struct start_note notes[START_NOTES]; /* a later start takes an earlier one's place */
};

static _Atomic(lua_CFunction) stock_attach;

/* Puts luatop's handler in front of whatever the program has just attached. */
static int attach(lua_State *L)
{
    const lua_CFunction stock = atomic_load(&stock_attach);
    stock(L);
    lua_settop(L, 0);
    if (api_get_field(L, api_registry(), VM_EVENT_HANDLERS) != LUA_TTABLE ||
        api_get_item(L, 1, KEY_OWN_HANDLER) != LUA_TFUNCTION)
        return 0;
    api_get_item(L, 1, VM_EVENT_TRACE);
    if (lua_topointer(L, 3) != lua_topointer(L, 2)) {
        lua_rawseti(L, 1, KEY_CHAINED_HANDLER);
        lua_rawseti(L, 1, VM_EVENT_TRACE);
    }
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
