/*
 * module.c - the functions of `require "luatop"`.
 *
 * A bad argument raises an error; nothing here prints or exits. Whatever a function holds while it
 * builds a Lua value is in a to-be-closed slot, since building may raise an error too.
 */
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/table.h"
#include "base/array.h"
#include "collector/control.h"
#include "collector/debug_library.h"
#include "export/export.h"
#include "module/luatop.h"
#include "module/profiler.h"
#include "profile/cpu_clock.h"

/* The upvalues of every function. */
enum {
    STATE = 1,
    ZONES, /* a table from a zone's id to the value whose __close ends it; id 0 ends nothing */
};

struct module_state {
    struct profiler profiler;
    bool closed; /* a finalizer that runs after the module's own may still call it */
};

static int raise_error(lua_State *L, const struct error *error)
{
    return luaL_error(L, "luatop: %s", error->text);
}

static struct profiler *profiler_of(lua_State *L)
{
    struct module_state *state = lua_touserdata(L, lua_upvalueindex(STATE));
    if (state->closed)
        luaL_error(L, "luatop: the Lua state is closing");
    return &state->profiler;
}

/*
 * Whether argument `at` is a table of options. A key that is not among `names`, which ends with
 * NULL, raises an error, so that a misspelt option is not silently ignored.
 */
static bool check_options(lua_State *L, int at, const char *const *names, const char *choices)
{
    if (lua_isnoneornil(L, at))
        return false;
    luaL_checktype(L, at, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, at); lua_pop(L, 1)) {
        const char *key =
            lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : luaL_typename(L, -2);
        const char *const *name = names;
        while (*name && strcmp(key, *name) != 0)
            name++;
        if (!*name)
            luaL_argerror(L, at,
                          lua_pushfstring(L, "unknown option '%s'; there are %s", key, choices));
    }
    return true;
}

/* Pushes the option, and says whether it was given. */
static bool push_option(lua_State *L, int at, const char *name, int type)
{
    const int found = lua_getfield(L, at, name);
    if (found != LUA_TNIL && found != type)
        luaL_argerror(L, at, lua_pushfstring(L, "%s must be a %s", name, lua_typename(L, type)));
    return found != LUA_TNIL;
}

static unsigned read_extras(lua_State *L)
{
    static const struct {
        const char *name;
        unsigned extras;
    } modes[] = { { "calls", 0 }, { "lines", EXTRA_LINES }, { "opcodes", EXTRA_OPCODES } };
    const unsigned memory =
        push_option(L, 1, "memory", LUA_TBOOLEAN) && lua_toboolean(L, -1) ? EXTRA_MEMORY : 0;
    const char *mode = push_option(L, 1, "mode", LUA_TSTRING) ? lua_tostring(L, -1) : modes[0].name;
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++)
        if (strcmp(mode, modes[i].name) == 0)
            return modes[i].extras | memory;
    return (unsigned)luaL_argerror(
        L, 1, lua_pushfstring(L, "mode '%s': choose from calls, lines, opcodes", mode));
}

static void hide_own_functions(lua_State *L);

static int start(lua_State *L)
{
    static const char *const names[] = { "mode", "memory", NULL };
    struct profiler *profiler = profiler_of(L);
    const unsigned as_before = profiler->ring ? profiler->ring->extras : 0;
    const unsigned extras =
        check_options(L, 1, names, "mode and memory") ? read_extras(L) : as_before;
    struct error error;
    if (!profiler_prepare(profiler, L, extras, &error))
        return raise_error(L, &error);
    hide_own_functions(L);
    control_of(L)->start(L);
    return 0;
}

static int stop(lua_State *L)
{
    const struct control *control = control_of(L);
    if (control)
        control->stop(L);
    return 0;
}

static int reset(lua_State *L)
{
    const struct control *control = control_of(L);
    if (control)
        control->reset(L);
    return 0;
}

static void *push_userdata(lua_State *L, size_t size, const char *event, lua_CFunction handler)
{
    void *bytes = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, handler);
    lua_setfield(L, -2, event);
    lua_setmetatable(L, -2);
    return bytes;
}

static int close_zone(lua_State *L)
{
    const uint32_t *id = lua_touserdata(L, 1);
    const struct control *control = control_of(L);
    if (control && id && *id)
        control->close_zone(L, *id);
    return 0;
}

static int zone(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    const struct control *control = control_of(L);
    const uint32_t id = control ? control->open_zone(L, name) : 0;
    if (lua_rawgeti(L, lua_upvalueindex(ZONES), id) == LUA_TNIL) {
        *(uint32_t *)push_userdata(L, sizeof id, "__close", close_zone) = id;
        lua_pushvalue(L, -1);
        lua_rawseti(L, lua_upvalueindex(ZONES), id);
    }
    return 1;
}

struct resources {
    struct snapshot *snapshot;
    struct table table;
    char *text;
};

static int release_resources(lua_State *L)
{
    struct resources *resources = lua_touserdata(L, 1);
    snapshot_free(resources->snapshot);
    table_free(&resources->table);
    free(resources->text);
    *resources = (struct resources){ 0 };
    return 0;
}

/* Takes a snapshot, which is freed when the C function returns. It is NULL on failure. */
static struct resources *hold_snapshot(lua_State *L, struct error *error)
{
    struct profiler *profiler = profiler_of(L);
    struct resources *resources = push_userdata(L, sizeof *resources, "__close", release_resources);
    lua_toclose(L, -1);
    resources->snapshot = profiler_snapshot(profiler, L, error);
    return resources;
}

/* The order, the length and the clock of a report, from the options in argument `at`. */
static struct report read_report_options(lua_State *L, int at)
{
    static const char *const names[] = { "sort", "rows", "clock", NULL };
    struct report report = { .sort = &columns[COLUMN_EXCL], .max_rows = SIZE_MAX };
    if (!check_options(L, at, names, "sort, rows and clock"))
        return report;
    if (push_option(L, at, "sort", LUA_TSTRING))
        report.sort = column_named(lua_tostring(L, -1));
    if (!report.sort)
        luaL_argerror(L, at, lua_pushfstring(L, "no column '%s' to sort by", lua_tostring(L, -1)));
    if (push_option(L, at, "rows", LUA_TNUMBER)) {
        luaL_argcheck(L, lua_tointeger(L, -1) > 0, at, "rows must be a whole number above 0");
        report.max_rows = (size_t)lua_tointeger(L, -1);
    }
    if (push_option(L, at, "clock", LUA_TSTRING) &&
        !clock_named(lua_tostring(L, -1), &report.clock))
        luaL_argerror(L, at,
                      lua_pushfstring(L, "clock '%s': choose from wall, cpu", lua_tostring(L, -1)));
    return report;
}

/* Takes a snapshot, and makes a report of it by the options in the first argument. */
static struct resources *hold_report(lua_State *L, struct report *report)
{
    *report = read_report_options(L, 1);
    struct error error;
    struct resources *resources = hold_snapshot(L, &error);
    report->snapshot = resources->snapshot;
    if (!report->snapshot || !column_check(report->sort, report->snapshot->contents, &error) ||
        !clock_check(report->clock, report->snapshot, "the profile", &error))
        raise_error(L, &error);
    return resources;
}

static void push_row(lua_State *L, const struct snapshot *snapshot,
                     const struct column_fields *fields, const struct function *function)
{
    lua_createtable(L, 0, COLUMN_COUNT);
    lua_pushstring(L, function->name);
    lua_setfield(L, -2, "function");
    lua_pushstring(L, function->source->file);
    lua_setfield(L, -2, "file");
    if (function->kind == FUNCTION_LUA) {
        lua_pushinteger(L, function->line);
        lua_setfield(L, -2, "line");
    }
    for (size_t i = 0; i < fields->count; i++) {
        const struct column *column = fields->columns[i];
        if (!column_is_shown(column, snapshot->contents) ||
            column_value(column, function) == COLUMN_ABSENT)
            continue;
        lua_pushinteger(L, (lua_Integer)column_value(column, function));
        lua_setfield(L, -2, column->csv_title);
    }
}

static int rows(lua_State *L)
{
    struct report report;
    struct resources *resources = hold_report(L, &report);
    if ((report.clock == PROFILE_CLOCK_CPU && !snapshot_to_cpu_clock(resources->snapshot)) ||
        !table_build(&resources->table, report.snapshot, report.sort, false))
        return luaL_error(L, "luatop: out of memory");
    const struct column_fields fields = column_select_fields(report.snapshot->contents);
    lua_newtable(L);
    for (size_t i = 0; i < resources->table.count && i < report.max_rows; i++) {
        push_row(L, report.snapshot, &fields,
                 &report.snapshot->functions[resources->table.rows[i]]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int report_text(lua_State *L)
{
    struct report report;
    struct resources *resources = hold_report(L, &report);
    size_t length;
    FILE *out = open_memstream(&resources->text, &length);
    struct error error;
    const bool written = out && export_stream(out, "the report", &formats[0], &report, &error);
    if (!out || fclose(out) != 0 || !written)
        return luaL_error(L, "luatop: out of memory");
    lua_pushlstring(L, resources->text, length);
    return 1;
}

static int write_file(lua_State *L)
{
    size_t length;
    const char *path = luaL_checklstring(L, 1, &length);
    luaL_argcheck(L, strlen(path) == length, 1, "a path cannot hold a zero byte");
    const bool omits_format = lua_istable(L, 2);
    const char *name = omits_format ? NULL : luaL_optstring(L, 2, NULL);
    const struct format *format = name ? format_named(name) : format_of_path(path);
    if (!format)
        return luaL_argerror(L, 2, lua_pushfstring(L, "no format '%s'", name));

    struct error error;
    struct report report = read_report_options(L, omits_format ? 2 : 3);
    report.snapshot = hold_snapshot(L, &error)->snapshot;
    if (report.snapshot && column_check(report.sort, report.snapshot->contents, &error) &&
        export_file(path, format, &report, &error)) {
        lua_pushboolean(L, true);
        return 1;
    }
    luaL_pushfail(L);
    lua_pushstring(L, error.text);
    return 2;
}

static const luaL_Reg library[] = {
    { "start", start }, { "stop", stop },          { "reset", reset },      { "zone", zone },
    { "rows", rows },   { "report", report_text }, { "write", write_file }, { NULL, NULL },
};

static void hide_own_functions(lua_State *L)
{
    const struct control *control = control_of(L);
    for (const luaL_Reg *entry = library; entry->name; entry++)
        control->hide(L, entry->func);
    control->hide(L, close_zone);
    control->hide(L, release_resources);
}

static int close_state(lua_State *L)
{
    struct module_state *state = lua_touserdata(L, 1);
    state->closed = true;
    profiler_close(&state->profiler);
    return 0;
}

int luaopen_luatop(lua_State *L)
{
    struct error error;
    if (!profiler_check(L, &error))
        return raise_error(L, &error);
    if (control_of(L))
        hide_own_functions(L);
    else /* now, because the program may save debug.sethook before it starts collecting */
        debug_library_wrap(L);

    luaL_newlibtable(L, library);
    /* Kept in the registry, so that it outlives the module's table and serves a reloaded one. */
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, library) == LUA_TNIL) {
        lua_pop(L, 1);
        push_userdata(L, sizeof(struct module_state), "__gc", close_state);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, library);
    }
    lua_newtable(L);
    luaL_setfuncs(L, library, ZONES);
    return 1;
}
