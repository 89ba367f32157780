/* luatop --read and --base, and several formats from one run, through the real program. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "export/export.h"
#include "profile/narrow.h"
#include "support/readers.h"
#include "support/specimens.h"
#include "support/suite.h"

static const char *outputs_in(const char *folder, unsigned contents)
{
    output_of("mkdir %s", folder);
    const char *options = "";
    for (const struct format *format = formats; format->name; format++)
        if (!format->needs || (format->needs & (contents | CONTENT_CALL_SITES)))
            options = text_of("%s -o %s/p%s", options, folder, format->patterns[0] + 1);
    return options;
}

static const struct {
    const char *script, *options;
    unsigned contents;
} runs[] = {
    { "coroutines", "", 0 },
    { "ends_by_kill", "", 0 },
    { "odd_names", "--mode lines --memory", CONTENT_LINES },
    { "tail_calls", "--mode opcodes", CONTENT_OPCODES },
};

START_TEST(saved_run_converts_to_the_same_files)
{
    run_command("$LUATOP -b %s %s \"$SOURCE/tests/cases/%s.lua\"", runs[_i].options,
                outputs_in("live", runs[_i].contents), runs[_i].script);
    ck_assert_str_eq(output_of("LC_ALL=C $LUATOP --read live/p.luatop %s",
                               outputs_in("saved", runs[_i].contents)),
                     "");
    output_of("diff -r live saved >&2");
    output_of("$LUATOP --read - -n 1000 <live/p.luatop | diff live/p.txt - >&2");
    output_of("$LUATOP --read live/p.luatop -f folded -o - | diff live/p.folded - >&2");
}
END_TEST

/* Two machines have the script in different folders, and the first release saved the fixture. */
START_TEST(runs_add_up)
{
    output_of("mkdir a b");
    write_file("a/job.lua", "local function f() end\nfor _ = 1, ... do f() collectgarbage() end\n");
    output_of("cp a/job.lua b && $LUATOP -b -o a.luatop a/job.lua 30 && "
              "$LUATOP -b --memory -o b.luatop b/job.lua 12");
    const char *sum = output_of("$LUATOP --read a.luatop --read b.luatop --read a.luatop -f csv");
    assert_contains(sum, "\nf,a/job.lua,1,72,");
    ck_assert(!strstr(sum, "b/job.lua") && !strstr(sum, "alloc_bytes"));
    output_of("$LUATOP --read a.luatop --read \"$SOURCE/tests/fixtures/version-1.luatop\" "
              "-o sum.luatop");
    sum = output_of("$LUATOP --read sum.luatop --read - -n 1000 <a.luatop");
    assert_contains(sum, snapshot_notice_text(NOTICE_CONTENTS_DIFFER));
    ck_assert(!strstr(sum, "(garbage collector)"));
}
END_TEST

START_TEST(signal_saves_a_running_script)
{
    write_file("wait.lua", "local function wait() repeat until io.open('stop') end\n"
                           "io.open('started', 'w'):close()\n"
                           "wait()\n");
    const pid_t pid = start_command("exec $LUATOP -b -o p.svg -o p.luatop wait.lua");
    WAIT_UNTIL(access("started", F_OK) == 0);
    kill(pid, SIGUSR1);
    WAIT_UNTIL(access("p.luatop", F_OK) == 0);
    struct snapshot *snapshot = read_snapshot("p.luatop");
    ck_assert_uint_gt(snapshot->stack_depth, 0);
    ck_assert_str_eq(snapshot->functions[snapshot->stack[0]].name, "<main>");
    ck_assert_str_eq(snapshot->functions[snapshot->stack[0]].source->text, read_file("wait.lua"));
    snapshot_free(snapshot);
    assert_contains(read_file("p.svg"), "(wait.lua:0)");
    write_file("stop", "");
    ck_assert_int_eq(finish_command(pid).status, 0);
}
END_TEST

/* Between them they have every section. */
static const struct {
    const char *profile, *format, *expected;
} fixtures[] = {
    { "version-1.luatop", "csv", "version-1.csv" },
    { "version-1-lines.luatop", "csv", "version-1-lines.csv" },
    { "version-1-lines.luatop", "lines", "version-1.lines.csv" },
    { "version-1-opcodes.luatop", "opcodes", "version-1.opcodes.csv" },
    { "version-1-opcodes.luatop", "pairs", "version-1.pairs.csv" },
    { "version-1-samples.luatop", "csv", "version-1-samples.csv" },
    { "version-1-waits.luatop", "csv", "version-1-waits.csv" },
    { "version-1-waits.luatop", "csv --clock cpu", "version-1-waits-cpu.csv" },
    { "version-1-waits.luatop", "lines", "version-1-waits.lines.csv" },
    { "version-1-waits-lines.luatop", "lines", "version-1-waits-lines.lines.csv" },
    { "version-1-states.luatop", "states", "version-1.states.csv" },
};

START_TEST(version_1_always_opens)
{
    output_of("cd \"$SOURCE/tests/fixtures\" && $LUATOP --read %s -f %s -o - | diff %s - >&2",
              fixtures[_i].profile, fixtures[_i].format, fixtures[_i].expected);
}
END_TEST

START_TEST(saved_states_can_be_narrowed)
{
    struct snapshot *all = read_snapshot(SOURCE_DIR "/tests/fixtures/version-1-states.luatop");
    ck_assert_uint_eq(all->track_count, 2);
    struct snapshot *part = snapshot_narrow(all, (const bool[]){ _i == 0, _i == 1 });
    ck_assert_uint_eq(part->total_ns, all->tracks[_i].total_ns);
    ck_assert(part->line_count > 0 && part->samples > 0 && part->samples < all->samples);
    snapshot_free(part);
    snapshot_free(all);
}
END_TEST

START_TEST(edit_is_compared_across_shifted_lines)
{
    write_file("a.lua", "local function slow() end\n"
                        "local function kept() end\n"
                        "for _ = 1, 5 do slow() kept() end\n"
                        "for _ = 1, 2 do pcall(function() return 1 end) end\n");
    output_of("$LUATOP -b -o old.luatop a.lua");
    write_file("a.lua", "-- faster\r\n"
                        "pcall(function() return 2 end)\r\n"
                        "local function kept() end\r\n"
                        "for _ = 1, 25 do kept() end\r\n"
                        "for _ = 1, 2 do pcall(function() return 1 end) end\r\n");
    output_of("$LUATOP -b -o new.luatop ./a.lua");
    ck_assert_str_eq(
        output_of("$LUATOP --read new.luatop --base old.luatop -s calls -f csv | cut -d, -f1,3-8"),
        "function,line,base_line,mark,calls,base_calls,change_calls\n"
        "kept,3,2,,25,5,20\n"
        "slow,,1,gone,0,5,-5\n"
        "pcall,,,,3,2,1\n"
        "pcall(function),2,,new,1,0,1\n"
        "<main>,0,0,,1,1,0\n"
        "pcall(function),5,4,,2,2,0\n");
}
END_TEST

static const struct {
    const char *options, *message;
} refusals[] = {
    { "--read none.luatop", "cannot read none.luatop: No such file or directory" },
    { "--read .", "cannot read .: Is a directory" },
    { "--read /dev/zero",
      "cannot read /dev/zero: it is not a saved profile, such as -o FILE.luatop writes" },
    { "--read p.luatop --base cut.luatop", "cannot read cut.luatop: it is truncated" },
    { "--read p.luatop --base p.luatop -o p.svg",
      "cannot write p.svg: a comparison can be text or csv, not svg" },
    { "--read p.luatop -o p.lines.csv",
      "cannot write p.lines.csv: the lines format needs a profile made with --mode lines" },
    { "--read p.luatop -s live", "--sort live needs a profile made with --memory" },
    { "--read p.luatop --base sampled.luatop -s calls",
      "--sort calls: sampling does not see single calls" },
    { "--read p.luatop -o p.luatop", "cannot write p.luatop: it is also the input" },
    { "--read p.luatop --read ./p.luatop --read none -o p.luatop",
      "cannot write p.luatop: it is also the input" },
    { "--read cut.luatop --read p.luatop", "cannot read cut.luatop: it is truncated" },
    { "--read - --read -", "--read - is given twice, but stdin holds one profile" },
    { "--read p.luatop --base p.luatop --base p.luatop",
      "--base is given twice, but a comparison has one base" },
};

START_TEST(bad_request_is_refused_before_any_output)
{
    specimen_write(SPECIMEN_SMALL, "p.luatop");
    specimen_write(SPECIMEN_SAMPLED, "sampled.luatop");
    const struct outcome outcome = run_command(
        "head -c 99 p.luatop >cut.luatop; $LUATOP -o first.csv %s", refusals[_i].options);
    ck_assert_int_eq(outcome.status, EXIT_LUATOP_FAILED);
    ck_assert_str_eq(outcome.err, text_of("luatop: %s\n", refusals[_i].message));
    ck_assert_int_ne(access("first.csv", F_OK), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, saved_run_converts_to_the_same_files, 0, ARRAY_LENGTH(runs));
    tcase_add_test(tests, runs_add_up);
    tcase_add_test(tests, signal_saves_a_running_script);
    tcase_add_loop_test(tests, version_1_always_opens, 0, ARRAY_LENGTH(fixtures));
    tcase_add_loop_test(tests, saved_states_can_be_narrowed, 0, 2);
    tcase_add_test(tests, edit_is_compared_across_shifted_lines);
    tcase_add_loop_test(tests, bad_request_is_refused_before_any_output, 0, ARRAY_LENGTH(refusals));
}
