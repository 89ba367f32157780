#include "luas.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "os/registers.h"
#include "suite.h"

static const struct {
    const char *number;
    const char *suffix; /* of a suite's name, and of the variables that only this version reads */
} versions[LUA_JIT + 1] = {
    [LUA_5_1] = { "5.1", "_5_1" }, [LUA_5_2] = { "5.2", "_5_2" }, [LUA_5_3] = { "5.3", "_5_3" },
    [LUA_5_4] = { "5.4", "_5_4" }, [LUA_5_5] = { "5.5", "_5_5" }, [LUA_JIT] = { "jit", "_jit" },
};

const char *luas_number(enum lua_version version)
{
    return versions[version].number;
}

/* NULL if that part is missing. */
static const char *locate(enum lua_version version, const char *part)
{
    const struct outcome outcome =
        run_command("sh \"$SOURCE/tests/support/locate-lua\" %s %s", luas_number(version), part);
    return outcome.status ? NULL : text_of("%.*s", (int)strcspn(outcome.out, "\n"), outcome.out);
}

static void skip_without(enum lua_version version)
{
    skip_unless(version != LUA_5_5, "needs Lua 5.5, which .ci/newest-lua installs");
    if (version == LUA_JIT) {
        skip_unless(REGISTERS_ARE_KNOWN, "needs a processor on which luatop can read LuaJIT");
        test_needs("luajit", "false");
    }
    test_needs(text_of("lua%1$s and liblua%1$s%2$s-dev", luas_number(version),
                       version == LUA_5_1 ? "-0" : ""),
               "false");
}

static const char *require_part(enum lua_version version, const char *part)
{
    const char *found = locate(version, part);
    if (!found)
        skip_without(version);
    return found;
}

/* Where tests/lua/local.mk builds the C modules, if it finds that version's headers. */
static const char *module_folder(enum lua_version version)
{
    if (version == LUA_JIT)
        return BUILD_DIR "/tests/collector/jit";
    return text_of("%s/tests/lua/%s", BUILD_DIR, version == LUA_5_4 ? "." : luas_number(version));
}

/* NULL unless the C modules are there too. */
static const char *find_interpreter(enum lua_version version)
{
    if (version == LUA_5_4)
        return LUA_PROGRAM;
    if (version == LUA_JIT && !REGISTERS_ARE_KNOWN)
        return NULL;
    return exists(text_of("%s/probe.so", module_folder(version))) ? locate(version, "lua") : NULL;
}

bool luas_has(enum lua_version version)
{
    return find_interpreter(version) != NULL;
}

/* 5.1 and LuaJIT have no variables of their own; the others prefer theirs to the plain ones. */
static const char *variable_of(enum lua_version version, const char *stem)
{
    return text_of("%s%s", stem,
                   version == LUA_5_1 || version == LUA_JIT ? "" : versions[version].suffix);
}

/* Two semicolons in a row stand for Lua's default path. */
static void prepend_path(enum lua_version version, const char *stem, const char *pattern)
{
    const char *name = variable_of(version, stem), *others = getenv(name);
    setenv(name, text_of("%s;%s", pattern, others ? others : ";"), true);
}

const char *luas_use(enum lua_version version)
{
    const char *interpreter = find_interpreter(version);
    if (!interpreter) {
        skip_without(version);
        return NULL;
    }
    setenv("LUA", interpreter, true);
    /* The leak check at exit uses ptrace, and fails if luatop is stopping the thread just then. */
    if (SANITIZED && version == LUA_JIT)
        setenv("LSAN_OPTIONS", "detect_leaks=0", true);
    unsetenv(variable_of(version, "LUA_INIT"));
    if (version != LUA_5_4) /* main.c has done that one */
        prepend_path(version, "LUA_CPATH", text_of("%s/?.so", module_folder(version)));
    return interpreter;
}

const char *luas_compiler(enum lua_version version)
{
    return require_part(version, "luac");
}

const char *luas_cflags(enum lua_version version)
{
    return require_part(version == LUA_JIT ? LUA_5_1 : version, "cflags");
}

const char *luas_libs(enum lua_version version)
{
    return require_part(version, "libs");
}

void luas_build_host(enum lua_version version)
{
    luas_use(version);
    const struct outcome outcome =
        run_command("cc -o host %s \"$SOURCE/tests/hosts/host.c\" %s -pthread",
                    luas_cflags(version), luas_libs(version));
    ck_assert_msg(outcome.status == 0, "%.1500s", outcome.err);
}

void luas_offer_module(enum lua_version version)
{
    prepend_path(version, "LUA_PATH", SOURCE_DIR "/tests/lua/?.lua");
    prepend_path(version, "LUA_CPATH", BUILD_DIR "/?.so");
}

enum lua_version luas_of_suite(void)
{
    for (enum lua_version version = LUA_5_1; version <= LUA_JIT; version++)
        if (strstr(program_invocation_short_name, versions[version].suffix))
            return version;
    return LUA_5_4;
}
