#include "session/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/injection_names.h"

/* Beside the program in a build tree, otherwise where it was installed. */
static bool find_library(const char *name, char path[PATH_MAX], struct error *error)
{
    memset(path, 0, PATH_MAX);
    if (readlink("/proc/self/exe", path, PATH_MAX - strlen(name) - 1) > 0) {
        memcpy(strrchr(path, '/') + 1, name, strlen(name) + 1);
        if (access(path, R_OK) == 0)
            return true;
    }
    snprintf(path, PATH_MAX, "%s/%s", COLLECTOR_DIR, name);
    return access(path, R_OK) == 0 || error_set(error, "cannot read %s: %s", path, strerror(errno));
}

/* LD_PRELOAD splits at spaces and colons, so such a path goes by a descriptor that stays open. */
static bool make_preloadable(char path[PATH_MAX], struct error *error)
{
    if (!strpbrk(path, " :"))
        return true;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    ring_path_of(fd, path);
    return true;
}

bool injection_prepare(struct injection *injection, int ring_fd, bool for_any_host,
                       struct error *error)
{
    ring_path_of(ring_fd, injection->ring);
    injection->preload[0] = '\0';
    return find_library(INJECTION_COLLECTOR_FILE, injection->collector, error) &&
           (!for_any_host || (find_library(INJECTION_PRELOAD_FILE, injection->preload, error) &&
                              make_preloadable(injection->preload, error)));
}

static void write_lua_value(FILE *out, const char *text)
{
    if (!text) {
        fputs("nil", out);
        return;
    }
    putc('"', out);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        fprintf(out, *byte < ' ' || *byte == '"' || *byte == '\\' ? "\\%03d" : "%c", *byte);
    putc('"', out);
}

/* The chunk that the interpreter runs before the script; NULL when memory runs out. */
static char *make_init_chunk(const struct injection *injection)
{
    char *chunk = NULL;
    size_t length;
    FILE *out = open_memstream(&chunk, &length);
    if (!out)
        return NULL;
    fputs("local attach, why = package.loadlib(", out);
    write_lua_value(out, injection->collector);
    fprintf(out, ", 'luatop_attach') if attach then why = attach('%s', ", injection->ring);
    write_lua_value(out, getenv(INJECTION_INIT));
    fprintf(out, ") end if why then io.stderr:write('luatop: ', why, '\\n') os.exit(%d) end",
            EXIT_LUATOP_FAILED);
    if (fclose(out) == 0)
        return chunk;
    free(chunk);
    return NULL;
}

static bool arrange_preload(const struct injection *injection)
{
    const char *others = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s%s%s", injection->preload, others ? ":" : "", others ? others : "") < 0)
        return false;
    const bool arranged = setenv("LD_PRELOAD", list, true) == 0 &&
                          setenv(INJECTION_RING, injection->ring, true) == 0 &&
                          setenv(INJECTION_COLLECTOR, injection->collector, true) == 0;
    free(list);
    return arranged;
}

bool injection_apply(const struct injection *injection)
{
    char *chunk = make_init_chunk(injection);
    const bool applied = chunk && setenv(INJECTION_INIT, chunk, true) == 0 &&
                         (!*injection->preload || arrange_preload(injection));
    free(chunk);
    return applied;
}
