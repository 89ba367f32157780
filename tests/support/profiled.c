#include "profiled.h"

#include <string.h>

#include "base/array.h"
#include "luas.h"
#include "profile/verify.h"
#include "specimens.h"
#include "suite.h"

const struct snapshot *saved_profile(void)
{
    static struct snapshot *kept[16];
    static size_t count;
    struct snapshot *snapshot = read_snapshot("run.luatop");
    ck_assert_uint_lt(count, ARRAY_LENGTH(kept));
    assert_sound(snapshot);
    uint64_t states = 0;
    for (size_t i = 0; i < snapshot->track_count; i++)
        states += snapshot->tracks[i].count;
    ck_assert_uint_le(snapshot->total_ns, snapshot->elapsed_ns * (states ? states : 1));
    return kept[count++] = snapshot;
}

/* LuaJIT's tracebacks have addresses, which differ from run to run. */
static const char *comparable(const char *text)
{
    char *copy = (char *)text_of("%s", text);
    for (char *at = copy; luas_of_suite() == LUA_JIT && (at = strstr(at, " 0x")); at++) {
        char *digits = at + strlen(" 0x");
        memset(digits, '0', strspn(digits, "0123456789abcdef"));
    }
    return copy;
}

struct outcome run_like_plain_lua(const char *before, const char *after)
{
    struct outcome plain = run_command("%s exec $LUA %s", before, after);
    const struct outcome profiled = run_command("%s exec " PROFILED " %s", before, after);
    const struct snapshot *profile = exists("run.luatop") ? saved_profile() : NULL;
    char buffer[SNAPSHOT_NOTICE_SIZE];
    unsigned place = 0;
    for (const char *notice; profile && (notice = snapshot_next_notice(profile, &place, buffer));)
        plain.err = text_of("%sluatop: %s\n", plain.err, notice);
    assert_same_text(after, comparable(profiled.err), comparable(plain.err));
    assert_same_text(after, comparable(profiled.out), comparable(plain.out));
    ck_assert_msg(profiled.status == plain.status, "%s exits with %d, plain Lua with %d", after,
                  profiled.status, plain.status);
    return profiled;
}

void assert_sound(const struct snapshot *snapshot)
{
    const char *fault;
    ck_assert(snapshot && snapshot_verify(snapshot, &fault));
    ck_assert_msg(!fault, "%s", fault);
    for (size_t i = 0; i < snapshot->function_count; i++)
        if (snapshot->functions[i].metrics[METRIC_MAX] >
            snapshot->functions[i].metrics[METRIC_INCL])
            ck_abort_msg("a call of %s outlasts them all", snapshot->functions[i].name);
}

bool is_called(const struct function *function, const char *name)
{
    char position[SNAPSHOT_POSITION_SIZE];
    return function_has_row(function) && (strcmp(function->name, name) == 0 ||
                                          strcmp(function_position(function, position), name) == 0);
}

const struct function *find_row(const struct snapshot *snapshot, const char *name)
{
    const struct function *found = NULL;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        if (is_called(&snapshot->functions[i], name)) {
            ck_assert_msg(!found, "%s has two rows for %s", snapshot->command, name);
            found = &snapshot->functions[i];
        }
    }
    return found;
}

const struct function *row(const struct snapshot *snapshot, const char *name)
{
    const struct function *found = find_row(snapshot, name);
    ck_assert_msg(found, "%s has no row for %s", snapshot->command, name);
    return found;
}

const char *stack_of(const struct snapshot *snapshot)
{
    const char *names = "";
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        names =
            text_of("%s%s%s", names, i ? " " : "", snapshot->functions[snapshot->stack[i]].name);
    return names;
}

void assert_refused(struct outcome outcome, int status, const char *reason)
{
    assert_contains(outcome.err, reason);
    ck_assert_msg(strncmp(outcome.err, "luatop: ", strlen("luatop: ")) == 0 &&
                      strcmp(outcome.err + strcspn(outcome.err, "\n"), "\n") == 0,
                  "not one line of luatop's: %.1500s", outcome.err);
    ck_assert_str_eq(outcome.out, "");
    ck_assert_int_eq(outcome.status, status);
}
