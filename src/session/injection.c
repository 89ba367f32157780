#include "session/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/environment.h"
#include "collector/injection_names.h"
#include "os/linker.h"
#include "os/procfs.h"
#include "session/interpreter.h"
#include "session/ring_server.h"

/*
 * What the stock interpreter runs first, after the table `before_luatop` and the names that
 * write_chunk declares. Without the collector it does the same job in Lua: it hides luatop's
 * variables and runs the user's own LUA_INIT.
 */
static const char start_up_code[] =
    "local loadlib = package and package.loadlib\n"
    "if address then\n"
    "  local attach, why = nil, 'it has no package.loadlib'\n"
    "  if loadlib then attach, why = loadlib(collector, 'luatop_attach') end\n"
    "  if attach then attach(address, preload, is_inherited) return end\n"
    "  local file = io and io.open and io.open(log, 'r+')\n"
    "  if file then file:write(why, '\\n') file:close() end\n"
    "elseif loadlib then\n"
    "  local function luatop() return assert(loadlib(module, 'luaopen_luatop'))() end\n"
    "  setmetatable(package.preload, { __index = { luatop = luatop } })\n"
    "end\n"
    /* A static program would have to load a second C library, which may not suit its own. */
    "local restore = not is_inherited and loadlib\n"
    "  and (loadlib('', 'unsetenv') or loadlib('libc.so', 'unsetenv'))\n"
    "  and loadlib(preload, 'luatop_restore_environment')\n"
    "local getenv = os and os.getenv\n"
    "if restore then restore() elseif getenv then\n"
    "  function os.getenv(name)\n"
    "    if before_luatop[name] == nil then return getenv(name) end\n"
    "    return before_luatop[name] or nil\n"
    "  end\n"
    "end\n"
    "local code, name = before_luatop." INJECTION_INIT ", '=" INJECTION_INIT "'\n"
    "if not code then code, name = getenv and getenv 'LUA_INIT' or not getenv and init, "
    "'=LUA_INIT' end\n"
    "if not code then return end\n"
    "local run, why\n"
    "if code:sub(1, 1) == '@' then run, why = loadfile(code:sub(2))\n"
    "else run, why = load(code, name) end\n"
    /* The traceback loses two frames, of xpcall and of this chunk. */
    "if run then run, why = xpcall(run, function(e)\n"
    "  if type(e) ~= 'string' or not debug then return e end\n"
    "  return (debug.traceback(e, 2):gsub('\\n[^\\n]*\\n[^\\n]*(\\n[^\\n]*)$', '%1'))\n"
    "end) end\n"
    /* The interpreter adds no traceback to an error that can print itself. */
    "if not run then error(type(why) ~= 'string' and why or\n"
    "  setmetatable({}, { __tostring = function() return why end })) end\n";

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

static void write_chunk(FILE *out, const struct injection *injection)
{
    const struct ring_server_names names =
        injection->scope == INJECT_MODULE ? (struct ring_server_names){ 0 } : ring_server_names();
    write_value(out, INJECTION_INIT_START, getenv(INJECTION_INIT));
    if (injection->scope == INJECT_ANY_HOST) {
        write_value(out, ", LD_PRELOAD = ", getenv("LD_PRELOAD"));
        write_value(out, ", ASAN_OPTIONS = ", getenv("ASAN_OPTIONS"));
        fputs(", " INJECTION_RING " = false, " INJECTION_COLLECTOR " = false", out);
    }
    write_value(out, " }\nlocal init = ", getenv("LUA_INIT"));
    write_value(out, "\nlocal address = ", names.address);
    write_value(out, "\nlocal log = ", names.log);
    write_value(out, "\nlocal collector = ", injection->collector);
    write_value(out, "\nlocal preload = ", injection->preload);
    write_value(out, "\nlocal module = ", injection->module);
    fprintf(out, "\nlocal is_inherited = %s\n%s",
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

bool injection_apply(const struct injection *injection)
{
    if (injection->scope == INJECT_NOTHING)
        return true;
    environment_restore(); /* undoes the injection of an outer luatop, if this one runs under it */
    char *chunk = NULL;
    size_t length;
    FILE *out = open_memstream(&chunk, &length);
    if (out)
        write_chunk(out, injection);
    const bool has_chunk = out && fclose(out) == 0 && setenv(INJECTION_INIT, chunk, true) == 0;
    free(chunk);
    if (!has_chunk || injection->scope != INJECT_ANY_HOST)
        return has_chunk;
    return prepend_entry("LD_PRELOAD", injection->preload) &&
           prepend_entry("ASAN_OPTIONS", INJECTION_ASAN_OPTION) &&
           setenv(INJECTION_RING, ring_server_names().address, true) == 0 &&
           setenv(INJECTION_COLLECTOR, injection->collector, true) == 0;
}
