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
#include "collector/injection_names.h"

#define WANTED_VERSION "Lua 5.4"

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

/* Looks for the chunk name that lua.c gives to LUA_INIT_5_4, which no other program contains. */
bool interpreter_is_stock(const char *path)
{
    static const char mark[] = "=LUA_INIT_5_4";
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    /* The size must be that of the open file: a process's program changes when it calls exec. */
    struct stat file;
    const bool may_be_stock =
        fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= LARGEST_INTERPRETER;
    const size_t size = may_be_stock ? (size_t)file.st_size : 0;
    void *bytes =
        may_be_stock ? mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    const bool has_mark = memmem(bytes, size, mark, sizeof mark) != NULL;
    munmap(bytes, size);
    return has_mark;
}

bool interpreter_find_program(const char *name, char path[PATH_MAX])
{
    const char *folder = strchr(name, '/') ? "" : getenv("PATH");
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
    if (interpreter_find_program(name, path) && interpreter_is_stock(path)) {
        snprintf(version, BANNER_SIZE, WANTED_VERSION);
        return 0;
    }
    const int failure = read_banner(name, version);
    char *space =
        failure || strncmp(version, "Lua", strlen("Lua")) != 0 ? NULL : strchr(version, ' ');
    *(space ? strchrnul(space + 1, ' ') : version) = '\0';
    return failure;
}

static bool is_wanted(const char *version)
{
    return strncmp(version, WANTED_VERSION, strlen(WANTED_VERSION)) == 0;
}

static bool check(const char *name, struct error *error)
{
    char version[BANNER_SIZE];
    const int failure = find_version(name, version);
    if (failure)
        return interpreter_cannot_run(name, failure, error);
    if (!*version)
        return error_set(error, "%s is not a Lua interpreter; luatop needs Lua 5.4", name);
    return is_wanted(version) ||
           error_set(error, "%s is %s; luatop needs Lua 5.4 (name it with --lua)", name, version);
}

static bool has_name_of_lua(const char *path)
{
    const char *name = basename(path);
    const char *stem = strncmp(name, "luajit", strlen("luajit")) == 0 ? "luajit" : "lua";
    return strncmp(name, stem, strlen(stem)) == 0 &&
           !name[strlen(stem) + strspn(name + strlen(stem), "-.0123456789")];
}

/* The word of a #! line that names a Lua, or NULL. */
static const char *lua_in_first_line(const char *path, char *line, int size)
{
    FILE *script = fopen(path, "re");
    if (!script)
        return NULL;
    const bool has_line = fgets(line, size, script) && strncmp(line, "#!", 2) == 0;
    fclose(script);
    char *rest = has_line ? line + 2 : NULL;
    for (const char *word; (word = strsep(&rest, " \t\r\n"));)
        if (has_name_of_lua(word))
            return word;
    return NULL;
}

bool interpreter_is_other(const char *command, struct error *reason)
{
    char path[PATH_MAX], line[PATH_MAX], version[BANNER_SIZE];
    if (!interpreter_find_program(command, path))
        return false;
    const char *lua =
        has_name_of_lua(command) ? command : lua_in_first_line(path, line, sizeof line);
    if (!lua || find_version(lua, version) != 0 || !*version || is_wanted(version))
        return false;
    if (lua == command)
        error_describe(reason, EXIT_LUATOP_FAILED, "saw no Lua 5.4: %s is %s", lua, version);
    else
        error_describe(reason, EXIT_LUATOP_FAILED,
                       "saw no Lua 5.4: %s runs under %s; try luatop %s", basename(command),
                       version, path);
    return true;
}

const char *interpreter_find(const char *chosen, struct error *error)
{
    if (chosen)
        return check(chosen, error) ? chosen : NULL;

    static const char *const names[] = { "lua5.4", "lua54", "lua-5.4", "lua" };
    error_describe(
        error, EXIT_NOT_FOUND,
        "no Lua 5.4 on PATH (tried lua5.4, lua54, lua-5.4 and lua); name one with --lua");
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        struct error refusal;
        if (check(names[i], &refusal))
            return names[i];
        if (refusal.exit_status != EXIT_NOT_FOUND)
            *error = refusal;
    }
    return NULL;
}
