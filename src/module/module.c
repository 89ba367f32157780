/*
 * module.c - the functions of `require "luatop"`.
 *
 * A bad argument raises an error; nothing here prints or exits. Whatever a function holds while it
 * builds a Lua value is in a userdata with a finalizer, since building may raise an error too.
 */
#include <stdlib.h>
#include <string.h>

#include "analysis/holder_table.h"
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
    ZONES, /* a table from a zone's id to the value that ends it; id 0 ends nothing */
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
    struct module_state *state = lua_touserdata(L, api_upvalue(STATE));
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
    if (lua_type(L, at) <= LUA_TNIL)
        return false;
    luaL_checktype(L, at, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, at); api_pop(L, 1)) {
        const char *key = lua_type(L, -2) == LUA_TSTRING ? api_to_string(L, -2)
                                                         : lua_typename(L, lua_type(L, -2));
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
    const int found = api_get_field(L, at, name);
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
    const char *mode =
        push_option(L, 1, "mode", LUA_TSTRING) ? api_to_string(L, -1) : modes[0].name;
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

static void *push_userdata(lua_State *L, size_t size, lua_CFunction finalizer)
{
    void *bytes = memset(api_new_userdata(L, size), 0, size);
    api_set_metamethod(L, "__gc", finalizer);
    return bytes;
}

/* Its upvalue is the zone's id, so it takes no notice of its arguments. */
static int close_zone(lua_State *L)
{
    const uint32_t id = (uint32_t)(uintptr_t)lua_touserdata(L, api_upvalue(1));
    const struct control *control = control_of(L);
    if (control && id)
        control->close_zone(L, id);
    return 0;
}

/* One table is the value's metatable and has its method. */
static void push_zone(lua_State *L, uint32_t id)
{
    api_new_userdata(L, 0);
    lua_createtable(L, 0, 3);
    lua_pushlightuserdata(L, (void *)(uintptr_t)id);
    lua_pushcclosure(L, close_zone, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "close");
    lua_setfield(L, -2, "__close");
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}

static int zone(lua_State *L)
{
    const char *name = luaL_checklstring(L, 1, NULL);
    const struct control *control = control_of(L);
    const uint32_t id = control ? control->open_zone(L, name) : 0;
    if (api_get_item(L, api_upvalue(ZONES), id) == LUA_TNIL) {
        push_zone(L, id);
        lua_pushvalue(L, -1);
        lua_rawseti(L, api_upvalue(ZONES), id);
    }
    return 1;
}

struct resources {
    struct snapshot *snapshot;
    struct table table;
    struct holder_table holders;
    char *text;
};

static void release(struct resources *resources)
{
    snapshot_free(resources->snapshot);
    table_free(&resources->table);
    holder_table_free(&resources->holders);
    free(resources->text);
    *resources = (struct resources){ 0 };
}

static int release_resources(lua_State *L)
{
    release(lua_touserdata(L, 1));
    return 0;
}

/* Takes a snapshot, for the caller to release. It is NULL on failure. */
static struct resources *hold_snapshot(lua_State *L, bool with_holders, struct error *error)
{
    struct profiler *profiler = profiler_of(L);
    struct resources *resources = push_userdata(L, sizeof *resources, release_resources);
    resources->snapshot = profiler_snapshot(profiler, L, with_holders, error);
    return resources;
}

/* The option "rows" in argument `at`; SIZE_MAX without it. */
static size_t read_row_limit(lua_State *L, int at)
{
    if (!push_option(L, at, "rows", LUA_TNUMBER))
        return SIZE_MAX;
    const double count = luaL_checknumber(L, -1);
    if (!(count >= 1) || (count < UINT32_MAX && count != (uint32_t)count))
        luaL_argerror(L, at, "rows must be a whole number above 0");
    return count < UINT32_MAX ? (size_t)count : SIZE_MAX;
}

/* The order, the length and the clock of a report, from the options in argument `at`. */
static struct report read_report_options(lua_State *L, int at)
{
    static const char *const names[] = { "sort", "rows", "clock", NULL };
    struct report report = { .sort = &columns[COLUMN_EXCL], .max_rows = SIZE_MAX };
    if (!check_options(L, at, names, "sort, rows and clock"))
        return report;
    if (push_option(L, at, "sort", LUA_TSTRING))
        report.sort = column_named(api_to_string(L, -1));
    if (!report.sort)
        luaL_argerror(L, at, lua_pushfstring(L, "no column '%s' to sort by", api_to_string(L, -1)));
    report.max_rows = read_row_limit(L, at);
    if (push_option(L, at, "clock", LUA_TSTRING) &&
        !clock_named(api_to_string(L, -1), &report.clock))
        luaL_argerror(
            L, at, lua_pushfstring(L, "clock '%s': choose from wall, cpu", api_to_string(L, -1)));
    return report;
}

/* Takes a snapshot, and makes a report of it by the options in the first argument. */
static struct resources *hold_report(lua_State *L, struct report *report)
{
    *report = read_report_options(L, 1);
    struct error error;
    struct resources *resources = hold_snapshot(L, false, &error);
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
        lua_pushinteger(L, (int64_t)column_value(column, function));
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
    lua_createtable(L, 0, 0);
    for (size_t i = 0; i < resources->table.count && i < report.max_rows; i++) {
        push_row(L, report.snapshot, &fields,
                 &report.snapshot->functions[resources->table.rows[i]]);
        lua_rawseti(L, -2, (int64_t)i + 1);
    }
    release(resources);
    return 1;
}

static void push_holder(lua_State *L, const struct holders *holders, uint32_t row)
{
    char path[HOLDERS_PATH_SIZE];
    holders_path(holders, row, path);
    lua_createtable(L, 0, 3);
    lua_pushstring(L, path);
    lua_setfield(L, -2, "path");
    lua_pushinteger(L, (int64_t)holders->rows[row].objects);
    lua_setfield(L, -2, "objects");
    lua_pushinteger(L, (int64_t)holders->rows[row].bytes);
    lua_setfield(L, -2, "bytes");
}

static int list_holders(lua_State *L)
{
    static const char *const names[] = { "rows", NULL };
    const size_t most = check_options(L, 1, names, "only rows") ? read_row_limit(L, 1) : SIZE_MAX;
    struct error error;
    struct resources *resources = hold_snapshot(L, true, &error);
    const struct snapshot *snapshot = resources->snapshot;
    const struct holder_table *table = &resources->holders;
    if (!snapshot)
        return raise_error(L, &error);
    if (snapshot->walk_count == 0)
        return luaL_error(L, snapshot->contents & CONTENT_MEMORY
                                 ? "luatop: the heap could not be walked"
                                 : "luatop: holders need start{ memory = true }, or --memory");
    if (!holder_table_build(&resources->holders, snapshot))
        return luaL_error(L, "luatop: out of memory");
    lua_createtable(L, 0, 0);
    for (size_t i = 0; i < table->count && i < most; i++) {
        push_holder(L, &table->holders, table->order[i].index);
        lua_rawseti(L, -2, (int64_t)i + 1);
    }
    release(resources);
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
    release(resources);
    return 1;
}

static int write_file(lua_State *L)
{
    size_t length;
    const char *path = luaL_checklstring(L, 1, &length);
    if (strlen(path) != length)
        return luaL_argerror(L, 1, "a path cannot hold a zero byte");
    const bool omits_format = lua_type(L, 2) == LUA_TTABLE;
    const char *name = omits_format ? NULL : luaL_optlstring(L, 2, NULL, NULL);
    const struct format *format = name ? format_named(name) : format_of_path(path);
    if (!format)
        return luaL_argerror(L, 2, lua_pushfstring(L, "no format '%s'", name));

    struct error error;
    struct report report = read_report_options(L, omits_format ? 2 : 3);
    struct resources *resources = hold_snapshot(L, format_has_holders(format), &error);
    report.snapshot = resources->snapshot;
    const bool is_written = report.snapshot &&
                            column_check(report.sort, report.snapshot->contents, &error) &&
                            export_file(path, format, &report, &error);
    release(resources);
    if (is_written) {
        lua_pushboolean(L, true);
        return 1;
    }
    lua_pushnil(L);
    lua_pushstring(L, error.text);
    return 2;
}

static const struct {
    const char *name;
    lua_CFunction function;
} library[] = {
    { "start", start },      { "stop", stop },
    { "reset", reset },      { "zone", zone },
    { "rows", rows },        { "report", report_text },
    { "write", write_file }, { "holders", list_holders },
};

static void hide_own_functions(lua_State *L)
{
    const struct control *control = control_of(L);
    for (size_t i = 0; i < ARRAY_LENGTH(library); i++)
        control->hide(L, library[i].function);
    control->hide(L, close_zone);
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

    /* Kept in the registry, so that it outlives the module's table and serves a reloaded one. */
    if (api_get_registered(L, library) == LUA_TNIL) {
        api_pop(L, 1);
        push_userdata(L, sizeof(struct module_state), close_state);
        lua_pushvalue(L, -1);
        api_register(L, library);
    }
    lua_createtable(L, 0, 0);
    lua_createtable(L, 0, ARRAY_LENGTH(library));
    for (size_t i = 0; i < ARRAY_LENGTH(library); i++) {
        lua_pushvalue(L, -3);
        lua_pushvalue(L, -3);
        lua_pushcclosure(L, library[i].function, ZONES);
        lua_setfield(L, -2, library[i].name);
    }
    return 1;
}
