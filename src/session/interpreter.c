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

#define SUPPORTED "Lua 5.1 to 5.5"

/* A version is known here by the N of Lua 5.N. */
enum {
    OLDEST = 1,
    PREFERRED = 4,
    NEWEST = 5,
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
    const bool is_oldest = has_plain && memmem(bytes, size, "Lua 5.1", strlen("Lua 5.1")) &&
                           !memmem(bytes, size, "LuaJIT", strlen("LuaJIT"));
    return is_oldest ? OLDEST : 0;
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

bool interpreter_is_stock(const char *path)
{
    return stock_version(path) != 0;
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
 * an error number. Running `lua -v` would double luatop's start-up time, so the stock interpreter
 * is recognised by its file's contents instead.
 */
static int find_version(const char *name, char version[BANNER_SIZE])
{
    char path[PATH_MAX];
    const int minor = interpreter_find_program(name, path) ? stock_version(path) : 0;
    if (minor) {
        snprintf(version, BANNER_SIZE, "Lua 5.%d", minor);
        return 0;
    }
    const int failure = read_banner(name, version);
    char *space =
        failure || strncmp(version, "Lua", strlen("Lua")) != 0 ? NULL : strchr(version, ' ');
    *(space ? strchrnul(space + 1, ' ') : version) = '\0';
    return failure;
}

/* The N of a supported Lua 5.N. For any other program 0, and `error` says what it is. */
static int check(const char *name, struct error *error)
{
    char version[BANNER_SIZE];
    const int failure = find_version(name, version);
    if (failure)
        return interpreter_cannot_run(name, failure, error);
    if (!*version)
        return error_set(error, "%s is not a Lua interpreter; luatop needs " SUPPORTED, name);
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

/* Looks on PATH for Lua 5.N, under each name that systems give it. */
static bool find_by_version(int minor, char name[PATH_MAX], struct error *error)
{
    static const char *const stems[] = { "lua5.", "lua5", "lua-5." };
    for (size_t i = 0; i < ARRAY_LENGTH(stems); i++) {
        snprintf(name, PATH_MAX, "%s%d", stems[i], minor);
        if (check_guess(name, error) == minor)
            return true;
    }
    snprintf(name, PATH_MAX, "lua");
    return check_guess(name, error) == minor;
}

static bool find_default(char name[PATH_MAX], struct error *error)
{
    error_describe(error, EXIT_NOT_FOUND, "no " SUPPORTED " on PATH; name one with --lua");
    if (find_by_version(PREFERRED, name, error))
        return true;
    snprintf(name, PATH_MAX, "lua");
    if (check_guess(name, error))
        return true;
    for (int minor = NEWEST; minor >= OLDEST; minor--)
        if (minor != PREFERRED && find_by_version(minor, name, error))
            return true;
    return false;
}

/*
 * A script from another system may name a Lua that is elsewhere here. Any copy of that version will
 * do, but no other version: it might run the script wrongly.
 */
static bool find_replacement(const char *script, const char *missing, char name[PATH_MAX],
                             struct error *error)
{
    const int minor = shebang_version_in_name(missing);
    if (!minor && !strstr(basename(missing), "jit"))
        return find_default(name, error);
    if (minor && find_by_version(minor, name, error))
        return true;
    if (minor < OLDEST || minor > NEWEST)
        return error_set(error, "%s asks for %s; luatop needs " SUPPORTED " (name one with --lua)",
                         script, missing);
    return error_exit(error, EXIT_NOT_FOUND,
                      "%s asks for %s, and there is no Lua 5.%d on PATH; name a Lua with --lua",
                      script, missing, minor);
}

bool interpreter_find(const char *chosen, const char *script, char name[PATH_MAX],
                      struct error *error)
{
    if (chosen) {
        snprintf(name, PATH_MAX, "%s", chosen);
        return check(chosen, error) != 0;
    }
    char named[PATH_MAX], path[PATH_MAX];
    if (!shebang_find_lua(script, named))
        return find_default(name, error);
    if (!interpreter_find_program(named, path))
        return find_replacement(script, named, name, error);
    snprintf(name, PATH_MAX, "%s", named);
    struct error refusal;
    /* That launcher takes no -v, and chooses among the stock interpreters. */
    return strcmp(basename(named), SHEBANG_ANY_LUA) == 0 || check(named, &refusal) ||
           error_exit(error, refusal.exit_status, "the #! line of %s: %s", script, refusal.text);
}
