/* Outputs replace an earlier profile, and none of the files that the run depends on. */
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

#define TABLE_TITLE "luatop profile of"

/* Only s.lua and lib.lua look like programs. */
static void write_files(void)
{
    write_file("s.lua", "require 'lib' print 'ran'\n");
    write_file("lib.lua", "return 1\n");
    write_file("plain", "print 'ran'\n");
    write_file("my data", "precious\n");
    write_file("data", "precious\n");
    write_file("wrapper", "#!/bin/sh\nexec $LUA \"$@\"\n");
    output_of("chmod +x wrapper; ln data hard; ln -s data soft; ln -s lib.lua soft.txt; "
              "cp \"$(command -v $LUA)\" lua");
}

static const char *const harmful[] = {
    "-o s.lua --exec $LUA s.lua",
    "-o plain --exec $LUA plain",
    "-o plain - <plain",
    "-o /dev/stdin - <plain",
    "-o data s.lua <data",
    "-o data s.lua data",
    "-o data s.lua $PWD/./data",
    "-o data s.lua --input=data",
    "-o data s.lua -idata",
    "-o 'my data' s.lua '--input=my data'",
    "-o hard s.lua data",
    "-o soft s.lua data",
    "-o data s.lua soft",
    "-o new s.lua --result ./new",
    "-o plain --exec sh -c '$LUA plain;:'",
    "-o 'my data' --exec sh -c '$LUA s.lua <\"my data\"'",
    "-o lib.lua s.lua",
    "-o soft.txt s.lua",
    "-o lua --lua ./lua s.lua",
    "-o wrapper --lua ./wrapper s.lua",
    "-o wrapper --exec wrapper s.lua",
    "-o data s.lua >>data",
};

START_TEST(output_that_would_destroy_a_file_is_refused)
{
    const char *before = output_of("cksum *");
    assert_refused(run_command("PATH=$PWD:$PATH $LUATOP %s", harmful[_i]), 125, "cannot write ");
    ck_assert_str_eq(output_of("cksum *"), before);
}
END_TEST

START_TEST(log_of_stderr_is_kept)
{
    ck_assert_int_eq(run_command("$LUATOP -o data s.lua 2>>data").status, 125);
    assert_contains(read_file("data"), "precious\nluatop: cannot write data: standard error");
}
END_TEST

START_TEST(code_that_is_loaded_later_is_kept_and_the_profile_too)
{
    write_file("s.lua", "dofile 'plain'");
    const struct outcome outcome = run_command("$LUATOP -o plain -o p.csv s.lua");
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, "cannot write plain: it holds code that was profiled\n");
    ck_assert_str_eq(read_file("plain"), "print 'ran'\n");
    assert_contains(read_file("p.csv"), "<main>,plain,0,1,");
}
END_TEST

START_TEST(module_keeps_the_script_too)
{
    write_file("m.lua", "local luatop = require 'luatop' print(luatop.write 'lib.lua')");
    assert_contains(output_of("$LUATOP -o p.txt m.lua"), "nil\tcannot write lib.lua: ");
    ck_assert_str_eq(read_file("lib.lua"), "return 1\n");
}
END_TEST

static const struct {
    const char *given, *written;
} replaced[] = {
    { "p.txt", "p.txt" },
    { "data", "data" },
    { "p.lua", "p.lua" },
    { "soft", "data" },
    { "sub/dangling", "sub/deeper/p" },
    { "/proc/self/cwd/p.txt", "p.txt" },
    { "/dev/fd/7/p.txt", "sub/p.txt" },
};

START_TEST(second_run_replaces_the_first)
{
    output_of("mkdir -p sub/deeper; ln -s next sub/dangling; ln -s deeper/p sub/next");
    const char *links = output_of("find . -type l | sort");
    for (int run = 1; run <= 2; run++)
        output_of("$LUATOP -o %s s.lua %d 7<sub", replaced[_i].given, run);
    ck_assert_str_eq(output_of("grep -E 'precious|" TABLE_TITLE "' %s", replaced[_i].written),
                     TABLE_TITLE " s.lua 2\n");
    ck_assert_str_eq(output_of("find . -type l | sort"), links);
}
END_TEST

static const char *const descriptors[] = { "/dev/stdout", "/dev/fd/3", "/proc/self/fd/1", "out" };

START_TEST(descriptor_is_added_to)
{
    output_of("ln -s /dev/stdout out; $LUATOP -o %s s.lua >log 3>&1", descriptors[_i]);
    assert_contains(read_file("log"), "ran\n" TABLE_TITLE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, write_files, NULL);
    tcase_add_loop_test(tests, output_that_would_destroy_a_file_is_refused, 0,
                        ARRAY_LENGTH(harmful));
    tcase_add_test(tests, log_of_stderr_is_kept);
    tcase_add_test(tests, code_that_is_loaded_later_is_kept_and_the_profile_too);
    tcase_add_test(tests, module_keeps_the_script_too);
    tcase_add_loop_test(tests, second_run_replaces_the_first, 0, ARRAY_LENGTH(replaced));
    tcase_add_loop_test(tests, descriptor_is_added_to, 0, ARRAY_LENGTH(descriptors));
}
