/* A host's own hook and allocator keep working on every Lua, and so does the profile. */
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/hosts.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

static const char *const modes[] = { "calls", "lines", "opcodes", "calls --memory" };

/* `spin` makes no calls, so only the host's hook interrupts it. */
static const char script[] = "local function make() return { 1, 2, 3 } end\n"
                             "local function spin() for _ = 1, 4e6 do local _ = 1 end end\n"
                             "for _ = 1, 30000 do make() end\n"
                             "spin()\n"
                             "for _ = 1, 30000 do make() end\n";

START_TEST(host_sees_only_its_own_and_counts_are_exact)
{
    const enum lua_version version = (enum lua_version)_i;
    luas_use(version);
    output_of(COMPILE "-o scheduler " HOSTS "scheduler.c %s %s", luas_cflags(version),
              luas_libs(version));
    write_file("s.lua", script);
    const struct outcome alone = run_command("./scheduler");
    assert_contains(alone.out, "status 0, many slices, 0 surprises, later allocator used");

    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const struct outcome outcome =
            run_command(PROFILED " --mode %s --exec ./scheduler", modes[i]);
        assert_same_text(modes[i], outcome.out, alone.out);
        const struct snapshot *profile = saved_profile();
        ck_assert_uint_eq(profile->notices, 0);
        ck_assert_uint_eq(row(profile, "make")->metrics[METRIC_CALLS], 60000);
        ck_assert_uint_eq(row(profile, "spin")->metrics[METRIC_CALLS], 1);
        if (profile->contents & CONTENT_MEMORY)
            ck_assert_double_eq_tol(row(profile, "make")->metrics[METRIC_ALLOCS], 2 * 60000, 1000);
        if (i > 0)
            continue;
        /* The slices are Lua's, and the host's work between them is not. */
        const double in_lua = strtod(outcome.err, NULL);
        const double charged = (double)row(profile, "<main>")->metrics[METRIC_INCL] / NS_PER_SECOND;
        ck_assert_msg(charged > in_lua / 2 && charged < in_lua * 1.5, "%f s of %f", charged,
                      in_lua);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, host_sees_only_its_own_and_counts_are_exact, 0, LUA_VERSIONS);
}
