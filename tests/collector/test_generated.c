/* Generated programs count their own calls, by caller; luatop's call tree must agree. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    SEEDS = 36,
    SEEDS_ON_OTHER_LUAS = 12,
    NUMBERS = 100,
    UNNUMBERED = -1
};

/* As tests/lua/generate.lua numbers its functions. */
static int number_of(const struct function *function)
{
    if (strcmp(function->name, "detached") == 0)
        return 0;
    char *end;
    const long number = strtol(function->name + 1, &end, 10);
    return function->name[0] == 'f' && !*end && number > 0 ? (int)number : UNNUMBERED;
}

static int number_at(const struct snapshot *profile, uint32_t node)
{
    return number_of(&profile->functions[profile->nodes[node].function]);
}

static const char *calls_by_caller(const struct snapshot *profile)
{
    static uint64_t calls[NUMBERS][NUMBERS];
    for (uint32_t node = 1; node < profile->node_count; node++) {
        const int callee = number_at(profile, node);
        if (callee <= 0 || profile->node_metrics[METRIC_CALLS][node] == 0)
            continue;
        uint32_t caller = profile->nodes[node].parent;
        while (caller && number_at(profile, caller) == UNNUMBERED)
            caller = profile->nodes[caller].parent;
        if (!caller)
            ck_abort_msg("f%d has no caller", callee);
        calls[number_at(profile, caller)][callee] += profile->node_metrics[METRIC_CALLS][node];
    }
    const char *text = "";
    for (int caller = 0; caller < NUMBERS; caller++)
        for (int callee = 0; callee < NUMBERS; callee++)
            if (calls[caller][callee])
                text = text_of("%s%d %d %ju\n", text, caller, callee,
                               (uintmax_t)calls[caller][callee]);
    return text;
}

static const char *const modes[] = {
    "",         "--mode lines",          "--mode opcodes",
    "--memory", "--mode lines --memory", "--mode opcodes --memory",
};

/*
 * LuaJIT has no limit on nested C calls, a stripped function looks like a chunk there, and compiled
 * code would evade the script's hook.
 */
static void suit_luajit(void)
{
    const char *edits = "s/pcall(overflow)/pcall(error)/; s/)), true),$/)), false),/";
    ck_assert_int_eq(run_command("sed -i '%s' program.lua", edits).status, 0);
    setenv("LUA_INIT", "jit.off()", true);
}

START_TEST(counts_agree_with_the_programs_own)
{
    const bool is_luajit = luas_of_suite() == LUA_JIT;
    luas_use(luas_of_suite());
    ck_assert_int_eq(
        run_command("$LUA \"$SOURCE/tests/lua/generate.lua\" %d >program.lua", _i).status, 0);
    if (is_luajit)
        suit_luajit();
    const struct outcome outcome =
        run_like_plain_lua(text_of("LUATOP_TEST_OPTIONS=\"--lua $LUA %s\";",
                                   is_luajit ? "--mode calls" : modes[_i % ARRAY_LENGTH(modes)]),
                           "program.lua");
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);

    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, is_luajit ? NOTICE_JIT_OFF : 0);
    assert_same_text("the call tree", calls_by_caller(profile), outcome.out);
    /* However often it was loaded, each function has one row. */
    for (size_t i = 0; i < profile->function_count; i++)
        if (number_of(&profile->functions[i]) > 0)
            row(profile, profile->functions[i].name);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counts_agree_with_the_programs_own, 0,
                        seed_count(luas_of_suite() == LUA_5_4 ? SEEDS : SEEDS_ON_OTHER_LUAS));
}
