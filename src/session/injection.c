#include "session/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "collector/environment.h"
#include "collector/injection_names.h"
#include "os/channel.h"
#include "os/linker.h"
#include "os/procfs.h"
#include "session/interpreter.h"
#include "session/ring_server.h"

/*
 * What a stock interpreter of any version runs first, after the names that write_chunk declares. It
 * loads the collector, hides luatop's variables where that has not, and runs the user's own code.
 */
static const char start_up_code[] =
    "local loadlib, attach = package and package.loadlib\n"
    "if is_for_luajit and not jit then address, is_inherited = false, false end\n"
    "if address then\n"
    "  local why = 'it has no package.loadlib'\n"
    "  if loadlib then attach, why = loadlib(collector, 'luatop_attach') end\n"
    "  local file = not attach and io and io.open and io.open(log, 'r+')\n"
    "  if file then file:write(why, '\\n') file:close() end\n"
    "elseif loadlib then\n"
    "  local function luatop() return assert(loadlib(module, 'luaopen_luatop'))() end\n"
    "  setmetatable(package.preload, { __index = { luatop = luatop } })\n"
    "end\n"
    /* A static program would have to load a second C library, which may not suit its own. */
    "local restore = not attach and not is_inherited and loadlib\n"
    "  and (loadlib('', 'unsetenv') or loadlib('libc.so', 'unsetenv'))\n"
    "  and loadlib(preload, 'luatop_restore_environment')\n"
    "local getenv = os and os.getenv\n"
    "if restore then restore()\n"
    "elseif not (attach and (attach(address, preload, is_inherited) or not is_inherited))\n"
    "  and getenv then\n"
    "  function os.getenv(name)\n"
    "    local value = getenv(name)\n"
    "    if before[name] == nil or name:find '^LUA_INIT' and value\n"
    "      and not value:find('" INJECTION_INIT_START "', 1, true) then return value end\n"
    "    return before[name] or nil\n"
    "  end\n"
    "end\n"
    "local code, name = before_luatop, '=' .. variable\n"
    "if not code then\n"
    "  code, name = getenv and os.getenv 'LUA_INIT' or not getenv and before.LUA_INIT, "
    "'=LUA_INIT'\n"
    "end\n"
    "if not code then return end\n"
    "local run, why\n"
    "if code:sub(1, 1) == '@' then run, why = loadfile(code:sub(2))\n"
    "else run, why = (loadstring or load)(code, name) end\n"
    /* LuaJIT adds a traceback to any error, and there a tail call leaves no sign of this chunk. */
    "if jit then if run then return run() end error(why, 0) end\n"
    /* The traceback loses two frames, of xpcall and of this chunk. */
    "local function describe(e)\n"
    "  if type(e) ~= 'string' or not debug then return e end\n"
    "  return (debug.traceback(e, 2):gsub('\\n[^\\n]*\\n[^\\n]*(\\n[^\\n]*)$', '%1'))\n"
    "end\n"
    /* This is one line, so that a line hook which the user's code sets sees no more of the chunk.
     */
    "if run then run, why = xpcall(run, describe) end if run then return end\n"
    /* The interpreter must add no second traceback. 5.1 takes it from the library, and later
     * versions add none to an error that can print itself. */
    "if type(why) ~= 'string' then error(why) end\n"
    "if _VERSION == 'Lua 5.1' then _G.debug = nil error(why, 0) end\n"
    "error(setmetatable({}, { __tostring = function() return why end }))\n";

static const char *const init_variables[] = { INJECTION_INIT_VARIABLES };

/* Beside the program in a build tree, otherwise where it was installed. */
static bool find_library(const char *name, char path[PATH_MAX], struct error *error)
{
    if (linker_program_path(path)) {
        char *end = strrchr(path, '/') + 1;
        snprintf(end, PATH_MAX - (size_t)(end - path), "%s", name);
        if (access(path, R_OK) == 0)
            return true;
    }
    snprintf(path, PATH_MAX, "%s/%s", COLLECTOR_DIR, name);
    return access(path, R_OK) == 0 || error_set(error, "cannot read %s: %s", path, strerror(errno));
}

/* LD_PRELOAD is split at spaces and colons, so a path with those is replaced by a symbolic link. */
static bool make_preloadable(char path[PATH_MAX], struct error *error)
{
    if (!strpbrk(path, " :"))
        return true;
    const char *link = ring_server_names().link;
    if (symlink(path, link) == 0) {
        snprintf(path, PATH_MAX, "%s", link);
        return true;
    }
    /* Without a writable /tmp, the link of a descriptor serves the processes that may follow it. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    procfs_descriptor_path(getpid(), fd, path);
    return true;
}

bool injection_prepare(struct injection *injection, enum injection_scope scope, const char *program,
                       struct error *error)
{
    /* A static interpreter could not take luatop's variables out of its environment again. */
    char path[PATH_MAX];
    if (interpreter_find_program(program, path) && linker_is_static(path) &&
        interpreter_is_stock(path)) {
        if (scope != INJECT_MODULE)
            ring_server_note_no_collector("it is linked statically");
        injection->scope = INJECT_NOTHING;
        return true;
    }
    injection->scope = scope;
    /* A missing module is reported by `require`, to a script that asks for it. */
    find_library(INJECTION_MODULE_FILE, injection->module, error);
    const bool has_libraries = find_library(INJECTION_PRELOAD_FILE, injection->preload, error) &&
                               find_library(INJECTION_COLLECTOR_FILE, injection->collector, error);
    if (scope == INJECT_ANY_HOST)
        return has_libraries && make_preloadable(injection->preload, error);
    return has_libraries || scope == INJECT_MODULE;
}

/* As a Lua string, or `false` for NULL. environment_restore reads the same form. */
static void write_value(FILE *out, const char *before, const char *text)
{
    fprintf(out, "%s%s", before, text ? "\"" : "false");
    for (const unsigned char *byte = (const unsigned char *)text; byte && *byte; byte++)
        fprintf(out, *byte < ' ' || *byte == '"' || *byte == '\\' ? "\\%03d" : "%c", *byte);
    fputs(text ? "\"" : "", out);
}

static void write_chunk(FILE *out, const struct injection *injection, const char *variable)
{
    const struct ring_server_names names =
        injection->scope == INJECT_MODULE ? (struct ring_server_names){ 0 } : ring_server_names();
    write_value(out, INJECTION_INIT_START, getenv(variable));
    write_value(out, "\nlocal variable = ", variable);
    for (size_t i = 0; i < ARRAY_LENGTH(init_variables); i++) {
        fprintf(out, "%s%s", i ? ", " : "\nlocal before = { ", init_variables[i]);
        write_value(out, " = ", getenv(init_variables[i]));
    }
    if (injection->scope == INJECT_ANY_HOST) {
        write_value(out, ", LD_PRELOAD = ", getenv("LD_PRELOAD"));
        write_value(out, ", ASAN_OPTIONS = ", getenv("ASAN_OPTIONS"));
        fputs(", " INJECTION_RING " = false, " INJECTION_COLLECTOR " = false", out);
    }
    write_value(out, " }\nlocal address = ", names.address);
    write_value(out, "\nlocal log = ", names.log);
    write_value(out, "\nlocal collector = ", injection->collector);
    write_value(out, "\nlocal preload = ", injection->preload);
    write_value(out, "\nlocal module = ", injection->module);
    const bool is_for_luajit = names.address && !(channel_purpose(names.address) & PLAN_TRACE_PUC);
    fprintf(out, "\nlocal is_for_luajit = %s\nlocal is_inherited = %s\n%s",
            is_for_luajit ? "true" : "false",
            injection->scope == INJECT_ANY_HOST ? "true" : "false", start_up_code);
}

static bool prepend_entry(const char *name, const char *entry)
{
    const char *others = getenv(name);
    char *list;
    if (asprintf(&list, "%s%s%s", entry, others ? ":" : "", others ? others : "") < 0)
        return false;
    const bool is_set = setenv(name, list, true) == 0;
    free(list);
    return is_set;
}

/* Each chunk holds the user's values of all the variables, so all are written before any is set. */
static bool set_init_variables(const struct injection *injection)
{
    char *chunks[ARRAY_LENGTH(init_variables)] = { NULL };
    bool is_done = true;
    for (size_t i = 0, length; is_done && i < ARRAY_LENGTH(chunks); i++) {
        FILE *out = open_memstream(&chunks[i], &length);
        if (out)
            write_chunk(out, injection, init_variables[i]);
        is_done = out && fclose(out) == 0;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(chunks); i++) {
        is_done = is_done && setenv(init_variables[i], chunks[i], true) == 0;
        free(chunks[i]);
    }
    return is_done;
}

bool injection_apply(const struct injection *injection)
{
    if (injection->scope == INJECT_NOTHING)
        return true;
    environment_restore(); /* undoes the injection of an outer luatop, if this one runs under it */
    const bool has_chunk = set_init_variables(injection);
    if (!has_chunk || injection->scope != INJECT_ANY_HOST)
        return has_chunk;
    return prepend_entry("LD_PRELOAD", injection->preload) &&
           prepend_entry("ASAN_OPTIONS", INJECTION_ASAN_OPTION) &&
           setenv(INJECTION_RING, ring_server_names().address, true) == 0 &&
           setenv(INJECTION_COLLECTOR, injection->collector, true) == 0;
}
