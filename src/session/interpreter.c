#include "session/interpreter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "session/shebang.h"

#define LUAJIT_BANNER "LuaJIT 2.1"
#define SUPPORTED "Lua 5.1 to 5.5 or " LUAJIT_BANNER

/* A version is known here by the N of Lua 5.N, or as LUAJIT. */
enum {
    OLDEST = 1,
    PREFERRED = 4,
    NEWEST = 5,
    LUAJIT = 100,
};

enum {
    BANNER_TIMEOUT_MS = 10000,
    BANNER_SIZE = 64,
    LARGEST_INTERPRETER = 8 << 20,
};

/* `lua -v` runs LUA_INIT, and the user's must run only once. NULL when memory runs out. */
static char **environment_without_init(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++)
        if (strncmp(environ[from], "LUA_INIT", strlen("LUA_INIT")) != 0)
            kept[to++] = environ[from];
    return kept;
}

/* Returns 0 or an error number. */
static int start_version_query(const char *name, int output, pid_t *pid)
{
    char **environment = environment_without_init();
    if (!environment)
        return ENOMEM;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    char *const arguments[] = { (char *)name, (char *)"-v", NULL };
    const int failure = posix_spawnp(pid, name, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return failure;
}

/* The start of what `name -v` prints. Returns 0 or an error number. */
static int read_banner(const char *name, char banner[BANNER_SIZE])
{
    int ends[2];
    memset(banner, 0, BANNER_SIZE);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t pid;
    const int failure = start_version_query(name, ends[1], &pid);
    close(ends[1]);
    if (!failure) {
        struct pollfd output = { .fd = ends[0], .events = POLLIN };
        if (poll(&output, 1, BANNER_TIMEOUT_MS) > 0 && read(ends[0], banner, BANNER_SIZE - 1) > 0)
            banner[strcspn(banner, "\r\n")] = '\0';
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    close(ends[0]);
    return failure;
}

bool interpreter_cannot_run(const char *name, int reason, struct error *error)
{
    return error_exit(error, reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                      "cannot run %s: %s", name, strerror(reason));
}

/* The dot is tested apart, so that luatop's own file does not have what is looked for. */
static bool has_release_of_luajit(const char *bytes, size_t size)
{
    const size_t length = strlen(LUAJIT_BANNER);
    const char *const end = bytes + size;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), LUAJIT_BANNER, length)); at++)
        if (at + length < end && at[length] == '.')
            return true;
    return false;
}

/*
 * Looks for the chunk name that lua.c gives to its start-up code, which other programs have no use
 * for. Lua 5.1's has no version in it, and LuaJIT's interpreter has the same one.
 */
static int version_in(const char *bytes, size_t size)
{
    static const char plain[] = "=LUA_INIT", versioned[] = "=LUA_INIT_5_";
    const char *const end = bytes + size;
    bool has_plain = false;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), plain, strlen(plain)));
         at++) {
        const size_t length = strnlen(at, (size_t)(end - at));
        has_plain |= length == strlen(plain);
        if (length == strlen(versioned) + 1 && memcmp(at, versioned, strlen(versioned)) == 0) {
            const int minor = at[length - 1] - '0';
            return minor > OLDEST && minor <= NEWEST ? minor : 0;
        }
    }
    if (has_plain && memmem(bytes, size, "LuaJIT", strlen("LuaJIT")))
        return has_release_of_luajit(bytes, size) ? LUAJIT : 0;
    return has_plain && memmem(bytes, size, "Lua 5.1", strlen("Lua 5.1")) ? OLDEST : 0;
}

/* 0 unless the file is the stock interpreter of a supported version. */
static int stock_version(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return 0;
    /* The size must be that of the open file: a process's program changes when it calls exec. */
    struct stat file;
    const bool may_be_stock =
        fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= LARGEST_INTERPRETER;
    const size_t size = may_be_stock ? (size_t)file.st_size : 0;
    void *bytes =
        may_be_stock ? mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return 0;
    const int minor = version_in(bytes, size);
    munmap(bytes, size);
    return minor;
}

static enum interpreter_kind kind_of(int version)
{
    return version == LUAJIT ? INTERPRETER_LUAJIT : version ? INTERPRETER_PUC : INTERPRETER_NONE;
}

enum interpreter_kind interpreter_stock_kind(const char *path)
{
    return kind_of(stock_version(path));
}

bool interpreter_find_program(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    const char *folder = strchr(name, '/') ? "" : folders;
    for (const char *end; folder; folder = *end ? end + 1 : NULL) {
        end = strchrnul(folder, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "",
                 name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

/*
 * Sets `version` to a text such as "Lua 5.3.6", or "" for a program that is not Lua. Returns 0 or
 * an error number.
 */
static int find_version(const char *name, char version[BANNER_SIZE])
{
    const int failure = read_banner(name, version);
    char *space =
        failure || strncmp(version, "Lua", strlen("Lua")) != 0 ? NULL : strchr(version, ' ');
    *(space ? strchrnul(space + 1, ' ') : version) = '\0';
    return failure;
}

/*
 * The version of a supported Lua. For any other program 0, and `error` says what it is. Running
 * `lua -v` would double luatop's start-up time, so a stock interpreter is known by its contents.
 */
static int check(const char *name, struct error *error)
{
    char path[PATH_MAX], version[BANNER_SIZE];
    const int stock = interpreter_find_program(name, path) ? stock_version(path) : 0;
    if (stock)
        return stock;
    const int failure = find_version(name, version);
    if (failure)
        return interpreter_cannot_run(name, failure, error);
    if (!*version)
        return error_set(error, "%s is not a Lua interpreter; luatop needs " SUPPORTED, name);
    if (strncmp(version, LUAJIT_BANNER, strlen(LUAJIT_BANNER)) == 0)
        return LUAJIT;
    const bool is_lua_5 = strncmp(version, "Lua 5.", strlen("Lua 5.")) == 0;
    const long minor = is_lua_5 ? strtol(version + strlen("Lua 5."), NULL, 10) : 0;
    if (minor >= OLDEST && minor <= NEWEST)
        return (int)minor;
    return error_set(error, "%s is %s; luatop needs " SUPPORTED " (name one with --lua)", name,
                     version);
}

/* As check, for a name that is only a guess: if there is no such program, `error` is left alone. */
static int check_guess(const char *name, struct error *error)
{
    char path[PATH_MAX];
    return interpreter_find_program(name, path) ? check(name, error) : 0;
}

/* The functions that look for a Lua return its version, or 0. */

/* Looks on PATH under each name that systems give that version. */
static int find_by_version(int version, char name[PATH_MAX], struct error *error)
{
    static const char *const stems[] = { "lua5.", "lua5", "lua-5." };
    for (size_t i = 0; i < (version == LUAJIT ? 1 : ARRAY_LENGTH(stems)); i++) {
        if (version == LUAJIT)
            snprintf(name, PATH_MAX, SHEBANG_LUAJIT);
        else
            snprintf(name, PATH_MAX, "%s%d", stems[i], version);
        if (check_guess(name, error) == version)
            return version;
    }
    snprintf(name, PATH_MAX, "lua");
    return check_guess(name, error) == version ? version : 0;
}

/* LuaJIT comes last, since it lacks most modes. */
static int find_default(char name[PATH_MAX], struct error *error)
{
    error_describe(error, EXIT_NOT_FOUND, "no " SUPPORTED " on PATH; name one with --lua");
    if (find_by_version(PREFERRED, name, error))
        return PREFERRED;
    snprintf(name, PATH_MAX, "lua");
    const int plain = check_guess(name, error);
    if (kind_of(plain) == INTERPRETER_PUC)
        return plain;
    for (int minor = NEWEST; minor >= OLDEST; minor--)
        if (minor != PREFERRED && find_by_version(minor, name, error))
            return minor;
    return find_by_version(LUAJIT, name, error);
}

/*
 * A script from another system may name a Lua that is elsewhere here. Any copy of that version will
 * do, but no other version: it might run the script wrongly.
 */
static int find_replacement(const char *script, const char *missing, char name[PATH_MAX],
                            struct error *error)
{
    const bool is_luajit = strstr(basename(missing), "jit");
    const int version = is_luajit ? LUAJIT : shebang_version_in_name(missing);
    if (!version)
        return find_default(name, error);
    if (find_by_version(version, name, error))
        return version;
    if (!is_luajit && version > NEWEST)
        return error_set(error, "%s asks for %s; luatop needs " SUPPORTED " (name one with --lua)",
                         script, missing);
    char wanted[BANNER_SIZE] = LUAJIT_BANNER;
    if (!is_luajit)
        snprintf(wanted, sizeof wanted, "Lua 5.%d", version);
    return error_exit(error, EXIT_NOT_FOUND,
                      "%s asks for %s, and there is no %s on PATH; name a Lua with --lua", script,
                      missing, wanted);
}

enum interpreter_kind interpreter_find(const char *chosen, const char *script, char name[PATH_MAX],
                                       struct error *error)
{
    if (chosen) {
        snprintf(name, PATH_MAX, "%s", chosen);
        return kind_of(check(chosen, error));
    }
    char named[PATH_MAX], path[PATH_MAX];
    if (!shebang_find_lua(script, named))
        return kind_of(find_default(name, error));
    if (!interpreter_find_program(named, path))
        return kind_of(find_replacement(script, named, name, error));
    snprintf(name, PATH_MAX, "%s", named);
    /* That launcher takes no -v, and chooses among the stock interpreters. */
    if (strcmp(basename(named), SHEBANG_ANY_LUA) == 0)
        return INTERPRETER_PUC;
    struct error refusal;
    const int version = check(named, &refusal);
    if (!version)
        error_describe(error, refusal.exit_status, "the #! line of %s: %s", script, refusal.text);
    return kind_of(version);
}
