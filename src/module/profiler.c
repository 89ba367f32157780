#include "module/profiler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/control.h"
#include "collector/debug_library.h"
#include "export/saved.h"
#include "os/seccomp.h"

bool profiler_check(lua_State *L, struct error *error)
{
    const char *mismatch = collector_prepare();
    if (mismatch)
        return error_set(error, "cannot profile this build of Lua: %s", mismatch);
    const struct control *control = control_of(L);
    return !control || strcmp(control->version, CONTROL_VERSION) == 0 ||
           error_set(error, "this is luatop " CONTROL_VERSION ", but %s is running",
                     control->version);
}

/* arg[index], which the table keeps alive; NULL if it is no string. */
static const char *argument(lua_State *L, int index)
{
    const int top = lua_gettop(L);
    const bool found =
        api_get_global(L, "arg") == LUA_TTABLE && api_get_item(L, -1, index) == LUA_TSTRING;
    const char *text = found ? api_to_string(L, -1) : NULL;
    lua_settop(L, top);
    return text;
}

static void name_command(struct profiler *profiler, lua_State *L)
{
    const char *script = argument(L, 0), *name = script ? script : program_invocation_name;
    if (!text_clean(profiler->command, sizeof profiler->command, name, strlen(name)))
        text_clean(profiler->command, sizeof profiler->command, "?", 1);
}

/* The stock interpreter puts its own name at the lowest index of `arg`. */
static bool is_stock_interpreter(lua_State *L)
{
    int index = 0;
    while (argument(L, index - 1))
        index--;
    const char *name = argument(L, index);
    return name && strcmp(name, program_invocation_name) == 0;
}

/* False, with errno, on failure. */
static bool start_reader(struct profiler *profiler, unsigned extras)
{
    seccomp_assume_host();
    struct reader_thread *reader_thread = reader_thread_create(
        &(struct reader_thread_settings){ .extras = extras, .collecting = true });
    if (!reader_thread)
        return false;
    struct ring *ring = admission_admit_self(reader_thread_admission(reader_thread));
    if (ring && reader_thread_start(reader_thread, 0, profiler->command)) {
        profiler->reader_thread = reader_thread;
        profiler->ring = ring;
        return true;
    }
    const int reason = errno;
    reader_thread_destroy(reader_thread);
    errno = reason;
    return false;
}

static void close_collector(struct profiler *profiler)
{
    collector_destroy(profiler->collector);
    collector_close_group(profiler->group);
    profiler->collector = NULL;
    profiler->group = NULL;
}

/* The calls that may raise a Lua error come first, while there is nothing to undo. */
static bool open_own(struct profiler *profiler, lua_State *L, unsigned extras, struct error *error)
{
    name_command(profiler, L);
    const bool in_interpreter = is_stock_interpreter(L);
    debug_library_wrap(L);
    profiler->pid = getpid();
    if (profiler->ring || start_reader(profiler, extras)) {
        profiler->ring->extras = extras;
        profiler->group = collector_open_own_group(
            reader_thread_admission(profiler->reader_thread)->link, profiler->ring);
    }
    if (profiler->group)
        profiler->collector = collector_add(L, profiler->group);
    if (!profiler->collector) {
        const int reason = errno;
        profiler_close(profiler);
        return error_set(error, "cannot start profiling: %s", strerror(reason));
    }
    collector_begin_paused(profiler->collector, L, in_interpreter);
    return true;
}

bool profiler_prepare(struct profiler *profiler, lua_State *L, unsigned extras, struct error *error)
{
    const bool is_inherited = profiler->ring && profiler->pid != getpid(); /* through fork */
    const bool changes_mode = profiler->ring && profiler->ring->extras != extras;
    if (profiler->collector && (is_inherited || changes_mode)) {
        control_of(L)->stop(L);
        close_collector(profiler);
    }
    if (is_inherited)
        profiler_close(profiler);
    return control_of(L) || open_own(profiler, L, extras, error);
}

static struct snapshot *ask_command(lua_State *L, struct error *error)
{
    FILE *reply = control_of(L)->ask_for_snapshot(L);
    if (!reply) {
        error_describe(error, EXIT_LUATOP_FAILED, "luatop is not following this process");
        return NULL;
    }
    struct snapshot *snapshot = saved_read(reply, "the snapshot", error);
    fclose(reply);
    return snapshot;
}

struct snapshot *profiler_snapshot(struct profiler *profiler, lua_State *L, bool with_holders,
                                   struct error *error)
{
    if (!profiler_prepare(profiler, L, profiler->ring ? profiler->ring->extras : 0, error))
        return NULL;
    control_of(L)->begin_overhead(L);
    control_of(L)->walk_heap(L, with_holders);
    if (!profiler->reader_thread)
        return ask_command(L, error);
    struct snapshot *snapshot = reader_thread_snapshot(profiler->reader_thread, false);
    if (!snapshot)
        error_describe(error, EXIT_LUATOP_FAILED, "out of memory");
    return snapshot;
}

void profiler_close(struct profiler *profiler)
{
    close_collector(profiler);
    /* A forked child may have caught the profile in mid-change, so there it is left alone. */
    if (profiler->reader_thread && profiler->pid == getpid()) {
        reader_thread_finish(profiler->reader_thread);
        reader_thread_destroy(profiler->reader_thread);
    } else if (profiler->ring) {
        ring_unmap(profiler->ring);
    }
    profiler->ring = NULL;
    profiler->reader_thread = NULL;
}
