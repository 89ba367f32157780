/*
 * In every mode, each script in tests/cases must print and exit as under plain Lua, and its profile
 * must meet the marks in its comments. A mark is about the function defined on its line, or the one
 * in brackets:
 *
 *   --> calls=3,5 name=f            the calls of each such row, rising; the name
 *   --> [string.rep] callers=f,g    all its callers, or callees, in the order of their names
 *   --> incl>0.1 excl<g max>0.01    against seconds, or the inclusive cost of another function
 *   --> notice=hook notice=paths    the notices; there must be no others
 *
 * These are about the line itself, where the mode has lines:
 *
 *   --> hits=3 fallbacks=0 c_calls=6
 *   --> line_share>0.5              of its function's exclusive cost
 *
 * A mark of versions limits those after it on its line, up to the next such mark. On the first line
 * it limits the whole case:
 *
 *   --> lua>=5.2 calls=6 lua=5.1 calls=0
 *   --> lua<=5.3
 *
 * LuaJIT counts as 5.1 there. It has only the mode of calls, and is compared with a run in which
 * its JIT is off too.
 *
 * A loaded machine lengthens any call, so no cost has a fixed upper bound. With lines or opcodes,
 * most of a timed loop is the hook's own cost, so a function's cost has no bound at all.
 */
#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/suite.h"

#define MARKS "--> "

/* Those that apply to this suite's Lua. */
static const char *cases[128];
static size_t case_count;

/* These rely on something that LuaJIT does not have. */
static const char *const not_for_luajit[] = {
    "coroutines_nested.lua",     /* a limit on nested resumes */
    "finalizers_of_proxies.lua", /* events in a coroutine that a finalizer resumes */
    "hook_removed.lua",          /* a hook in each thread */
    "hook_replaced_briefly.lua", /* likewise */
    "second_state.lua",          /* an allocator that two OS threads can share */
    "overflow.lua",              /* a limit on nested C calls */
};

static bool is_luajit(void)
{
    return luas_of_suite() == LUA_JIT;
}

struct list {
    const char *items[32];
    size_t count;
};

/* Shorter numbers come first. */
static int compare_items(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void add(struct list *list, const char *item)
{
    ck_assert_uint_lt(list->count, ARRAY_LENGTH(list->items));
    list->items[list->count++] = item;
}

static const char *joined(struct list *list)
{
    qsort(list->items, list->count, sizeof *list->items, compare_items);
    const char *text = "";
    for (size_t i = 0; i < list->count; i++)
        text = text_of("%s%s%s", text, i ? "," : "", list->items[i]);
    return text;
}

static const char *calls_of(const struct snapshot *profile, const char *place)
{
    struct list calls = { 0 };
    for (size_t i = 0; i < profile->function_count; i++)
        if (is_called(&profile->functions[i], place))
            add(&calls, text_of("%ju", (uintmax_t)profile->functions[i].metrics[METRIC_CALLS]));
    return joined(&calls);
}

static const char *neighbours_of(const struct snapshot *profile, const char *place, bool callers)
{
    const struct function *function = row(profile, place);
    struct list names = { 0 };
    for (size_t i = 1; i < profile->node_count; i++) {
        const struct node *node = &profile->nodes[i];
        const struct function *callee = &profile->functions[node->function];
        const struct function *caller = &profile->functions[profile->nodes[node->parent].function];
        const char *name = (callers ? caller : callee)->name;
        /* The gc runs beneath whichever function happens to allocate. */
        bool wanted = function == (callers ? callee : caller) && callee->kind != FUNCTION_MARKER;
        for (size_t known = 0; known < names.count; known++)
            wanted &= names.items[known] != name;
        if (wanted)
            add(&names, name);
    }
    return joined(&names);
}

static const char *fact(const struct snapshot *profile, const char *place, const char *key)
{
    if (strcmp(key, "calls") == 0)
        return calls_of(profile, place);
    if (strcmp(key, "name") == 0)
        return row(profile, place)->name;
    ck_assert_msg(strcmp(key, "callers") == 0 || strcmp(key, "callees") == 0, "no fact %s", key);
    return neighbours_of(profile, place, strcmp(key, "callers") == 0);
}

static uint64_t figure(const struct function *function, const char *key)
{
    if (strcmp(key, "incl") == 0)
        return function->metrics[METRIC_INCL];
    if (strcmp(key, "excl") == 0)
        return function->metrics[METRIC_EXCL];
    ck_assert_str_eq(key, "max");
    return function->metrics[METRIC_MAX];
}

static void check_mark(const struct snapshot *profile, const char *place, const char *mark)
{
    const int key_length = (int)strcspn(mark, "=<>");
    const char *key = text_of("%.*s", key_length, mark), *value = mark + key_length + 1;
    if (mark[key_length] == '=') {
        const char *found = fact(profile, place, key);
        ck_assert_msg(strcmp(found, value) == 0, "%s: %s, but it is %s", place, mark, found);
        return;
    }
    if (profile->contents & (CONTENT_LINES | CONTENT_OPCODES))
        return;
    const uint64_t found = figure(row(profile, place), key);
    const uint64_t bound = isdigit(*value) ? (uint64_t)(strtod(value, NULL) * NS_PER_SECOND)
                                           : row(profile, value)->metrics[METRIC_INCL];
    ck_assert_msg(mark[key_length] == '<' ? found <= bound : found >= bound,
                  "%s: %s, but it is %ju ns against %ju", place, mark, (uintmax_t)found,
                  (uintmax_t)bound);
}

/* False if the mark is not about a line. */
static bool check_line_mark(const struct snapshot *profile, uint32_t number, const char *mark)
{
    uint64_t hits = 0, fallbacks = 0, c_calls = 0, line_ns = 0, function_ns = 0;
    for (size_t i = 0; i < profile->line_count; i++) {
        const struct line *line = &profile->lines[i];
        if (line->line != number)
            continue;
        hits += line->hits;
        fallbacks += line->fallbacks;
        c_calls += line->c_calls;
        line_ns += line->excl_ns;
        function_ns += profile->functions[line->function].metrics[METRIC_EXCL];
    }
    const char *facts =
        text_of(" hits=%ju fallbacks=%ju c_calls=%ju line_share%s0.5 ", (uintmax_t)hits,
                (uintmax_t)fallbacks, (uintmax_t)c_calls, 2 * line_ns > function_ns ? ">" : "<");
    if (!strstr(facts, text_of(" %.*s", (int)strcspn(mark, "=<>"), mark)))
        return false;
    ck_assert_msg(!(profile->contents & CONTENT_LINES) || strstr(facts, text_of(" %s ", mark)),
                  "%s, line %u: %s, but it has%s", profile->command, number, mark, facts);
    return true;
}

static bool is_version_mark(const char *mark)
{
    return strncmp(mark, "lua", strlen("lua")) == 0;
}

static bool allows_this_version(const char *mark)
{
    const char *number = luas_number(is_luajit() ? LUA_5_1 : luas_of_suite());
    const int order = strncmp(number, strchr(mark, '=') + 1, strlen(number));
    return order == 0 || mark[strlen("lua")] == (order < 0 ? '<' : '>');
}

/* Returns the notices that the marks expect. */
static unsigned check_marks(const struct snapshot *profile, const char *file, uint32_t number,
                            char *marks)
{
    const char *place = text_of("%s:%u", file, number);
    unsigned notices = 0;
    bool applies = true;
    for (char *mark; (mark = strsep(&marks, " "));) {
        if (is_version_mark(mark))
            applies = allows_this_version(mark);
        else if (!applies)
            continue;
        else if (mark[0] == '[')
            place = text_of("%.*s", (int)strlen(mark) - 2, mark + 1);
        else if (strcmp(mark, "notice=hook") == 0)
            notices |= NOTICE_HOOK_LOST;
        else if (strcmp(mark, "notice=paths") == 0)
            notices |= NOTICE_TREE_FULL;
        else if (!check_line_mark(profile, number, mark))
            check_mark(profile, place, mark);
    }
    return notices;
}

static const char *const modes[] = { "", "--mode lines", "--mode opcodes", "--memory" };

static size_t count_modes(void)
{
    return is_luajit() ? 1 : ARRAY_LENGTH(modes);
}

START_TEST(case_runs_as_under_lua_and_meets_its_marks)
{
    const char *path = cases[_i / count_modes()], *name = strrchr(path, '/') + 1;
    const char *mode = is_luajit() ? "--mode calls" : modes[_i % count_modes()];
    setenv("LUATOP_TEST_OPTIONS", text_of("--lua %s %s", luas_use(luas_of_suite()), mode), true);
    if (is_luajit())
        setenv("LUA_INIT", "jit.off()", true);
    write_file("input", "redirected input\n");
    const struct outcome outcome = run_like_plain_lua("exec <input; cd \"$SOURCE/tests/cases\" &&",
                                                      text_of("%s -b 'two words' ''", name));
    ck_assert_msg(!strstr(outcome.err, "' not found:"), "a module is missing: %.200s", outcome.err);
    const struct snapshot *profile = saved_profile();

    unsigned notices = is_luajit() ? NOTICE_JIT_OFF : 0, number = 0;
    char *rest = (char *)read_file(path);
    assert_contains(rest, MARKS);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *marks = strstr(line, MARKS);
        number++;
        if (marks)
            notices |= check_marks(profile, name, number, marks + strlen(MARKS));
    }
    ck_assert_msg(profile->notices == notices, "%s has the notices %#x", name, profile->notices);
}
END_TEST

static bool is_for_this_version(const char *path)
{
    for (size_t i = 0; is_luajit() && i < ARRAY_LENGTH(not_for_luajit); i++)
        if (strcmp(strrchr(path, '/') + 1, not_for_luajit[i]) == 0)
            return false;
    char line[256];
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    const char *marks = strstr(line, MARKS);
    return !marks || !is_version_mark(marks + strlen(MARKS)) ||
           allows_this_version(marks + strlen(MARKS));
}

void add_tests(TCase *tests)
{
    static glob_t files;
    if (glob(SOURCE_DIR "/tests/cases/*.lua", 0, NULL, &files) != 0 ||
        files.gl_pathc > ARRAY_LENGTH(cases))
        abort();
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (is_for_this_version(files.gl_pathv[i]))
            cases[case_count++] = files.gl_pathv[i];
    tcase_add_loop_test(tests, case_runs_as_under_lua_and_meets_its_marks, 0,
                        (int)(case_count * count_modes()));
}
