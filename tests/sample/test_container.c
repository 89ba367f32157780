/* A process with mounts of its own has its names read from the files that it sees. */
#include <string.h>

#include "base/array.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

SUITE_NEEDS("permission to make a user namespace", "unshare -rm mount --bind . . 2>/dev/null")

static const char *const paths[] = { "$SCRATCH/app/s.lua", "app/s.lua" };

START_TEST(source_is_the_process_s_own)
{
    static const char own[] = "local function inside() while true do end end\n"
                              "io.open('ready', 'w'):close() pcall(inside)\n";
    ck_assert_int_eq(run_command("mkdir app image").status, 0);
    write_file("app/s.lua", "local function outside() end\n");
    write_file("image/s.lua", own);
    const pid_t pid = start_command(
        "exec unshare -rm sh -c 'mount --bind image app && exec $LUA \"%s\"'", paths[_i]);
    WAIT_UNTIL(exists("ready"));
    const struct snapshot *snapshot = await_samples(start_sampling(pid), "<main>;pcall;inside", 1);
    const struct source *source = snapshot->functions[snapshot->stack[0]].source;
    ck_assert_str_eq(source->text, own);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, source_is_the_process_s_own, 0, ARRAY_LENGTH(paths));
}
