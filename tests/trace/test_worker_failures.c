/* Whatever befalls one worker, or luatop itself, the other workers run on and lose nothing. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "trace/admission.h"

enum {
    CALLS = 1500000, /* more than a ring holds */
    SEEDS = 6,
};

static const char *const modes[] = { "", "--mode lines --memory", "--mode opcodes" };

/*
 * One worker, whose pid is in the file "victim", runs the code. Two more make their calls once
 * there is a file "go", and then the master makes a file "done".
 */
static pid_t start_workers(int mode, const char *code)
{
    write_file("s.lua", text_of("local probe = require 'probe'\n"
                                "local function counted() end\n"
                                "local function doomed() return {} end\n"
                                "local function start(job)\n"
                                "  local pid = probe.fork()\n"
                                "  if pid == 0 then job() os.exit(true) end\n"
                                "  return pid\n"
                                "end\n"
                                "local function work()\n"
                                "  while not os.rename('go', 'go') do probe.sleep(0.002) end\n"
                                "  for _ = 1, %d do counted() end\n"
                                "end\n"
                                "local first, second = start(work), start(work)\n"
                                "local victim = start(function()\n"
                                "  io.open('draft', 'w'):write(probe.pid()):close()\n"
                                "  os.rename('draft', 'victim')\n"
                                "  %s\n"
                                "end)\n"
                                "assert(probe.wait(first) == 0 and probe.wait(second) == 0)\n"
                                "io.open('done', 'w'):close()\n"
                                "probe.wait(victim)\n",
                                CALLS, code));
    return start_command("exec " PROFILED " %s s.lua", modes[mode % ARRAY_LENGTH(modes)]);
}

static pid_t victim(void)
{
    WAIT_UNTIL(exists("victim"));
    return (pid_t)number_in(read_file("victim"), 0);
}

static unsigned finish_with_exact_counts(pid_t luatop)
{
    const struct outcome outcome = finish_command(luatop);
    ck_assert_msg(outcome.status == 0, "status %d: %s", outcome.status, outcome.err);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "counted")->metrics[METRIC_CALLS], UINT64_C(2) * CALLS);
    return profile->notices;
}

#define BUSY "repeat for _ = 1, 1e4 do doomed() end until os.clock() > 100"

START_TEST(killed_worker_costs_no_other)
{
    uint64_t random = (uint64_t)_i;
    const pid_t luatop = start_workers(_i, BUSY), pid = victim();
    write_file("go", "");
    sleep_at_random(&random, 30);
    kill(pid, SIGKILL);
    ck_assert_uint_eq(finish_with_exact_counts(luatop), 0);
}
END_TEST

START_TEST(stopped_worker_stalls_no_other)
{
    uint64_t random = (uint64_t)_i;
    const pid_t luatop = start_workers(_i, BUSY), pid = victim();
    sleep_at_random(&random, 30);
    kill(pid, SIGSTOP);
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
    kill(pid, SIGKILL);
    ck_assert_uint_eq(finish_with_exact_counts(luatop), 0);
}
END_TEST

START_TEST(stop_of_a_worker_is_not_overhead)
{
    write_file("s.lua", "local probe = require 'probe'\n"
                        "local pid = probe.fork()\n"
                        "if pid == 0 then os.execute 'kill -STOP $PPID' os.exit(true) end\n"
                        "local stat = '/proc/' .. pid .. '/stat'\n"
                        "repeat probe.sleep(0.01) until io.open(stat):read():match '%) T'\n"
                        "probe.sleep(1) os.execute('kill -CONT ' .. pid) probe.wait(pid)\n");
    output_of(PROFILED " %s s.lua", _i ? "--mode sample" : "");
    ck_assert_uint_lt(saved_profile()->overhead_ns, NS_PER_SECOND / 2);
}
END_TEST

static void scribble(int mode, size_t offset, size_t size, long kind, unsigned words)
{
    const pid_t luatop = start_workers(
        mode, text_of("require 'scribbler' (%zu, %zu, %ld, %u) io.open('go', 'w'):close()\n"
                      "for _ = 1, 6e5 do doomed() end",
                      offset, size, kind, words));
    finish_with_exact_counts(luatop);
}

START_TEST(garbage_in_a_workers_records_costs_no_other)
{
    scribble(_i, 0, 0, _i - 1, 5000);
    ck_assert_uint_eq(saved_profile()->notices, NOTICE_DAMAGED);
}
END_TEST

START_TEST(garbage_in_a_workers_header_costs_no_other)
{
    scribble(_i, 0, offsetof(struct ring, peek_addresses) + sizeof(struct ring_peek_addresses),
             _i - 1, 0);
}
END_TEST

START_TEST(worker_that_is_out_of_memory_costs_no_other)
{
    /* As an unsigned word, this kind is the flag alone. */
    scribble(0, offsetof(struct ring, troubles), sizeof(unsigned),
             (long)TROUBLE_NO_MEMORY - (1L << 32), 0);
    ck_assert_uint_eq(saved_profile()->notices, NOTICE_NO_MEMORY);
}
END_TEST

START_TEST(workers_run_on_when_luatop_is_killed)
{
    uint64_t random = (uint64_t)_i;
    const pid_t luatop = start_workers(_i, "for _ = 1, 3e6 do doomed() end "
                                           "io.open('survived', 'w'):close()");
    victim();
    write_file("go", "");
    sleep_at_random(&random, 30);
    kill(luatop, SIGKILL);
    WAIT_UNTIL(exists("done") && exists("survived"));
}
END_TEST

/* All are alive at once, since none ends before the last has made its call. */
static const struct snapshot *run_crowd(const char *limit, unsigned count)
{
    write_file("s.lua", text_of("local probe = require 'probe'\n"
                                "local function counted() end\n"
                                "local pids = {}\n"
                                "for i = 1, %u do\n"
                                "  pids[i] = probe.fork()\n"
                                "  if pids[i] == 0 then\n"
                                "    counted()\n"
                                "    io.open('calls', 'a'):write('.'):close()\n"
                                "    probe.sleep(1000)\n"
                                "  end\n"
                                "end\n"
                                "local calls = io.open('calls', 'a')\n"
                                "while calls:seek('end') < #pids do probe.sleep(0.01) end\n"
                                "os.execute('kill ' .. table.concat(pids, ' '))\n"
                                "for _, pid in ipairs(pids) do probe.wait(pid) end\n",
                                count));
    const struct outcome outcome = run_command("%s; exec " PROFILED " s.lua", limit);
    ck_assert_msg(outcome.status == 0, "status %d: %s", outcome.status, outcome.err);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "counted")->metrics[METRIC_CALLS] + profile->missed.count,
                      count);
    assert_contains(outcome.err, text_of("not covered: %ju ", (uintmax_t)profile->missed.count));
    assert_contains(profile->missed.names, "s.lua");
    return profile;
}

START_TEST(workers_past_the_limit_run_unprofiled_and_are_counted)
{
    skip_unless(!SANITIZED && run_command("ulimit -n 8192").status == 0,
                "needs 8192 descriptors and a build without sanitizers");
    /* The master has a ring too. */
    ck_assert_uint_eq(run_crowd(":", ADMISSION_MOST_RINGS + 9)->missed.count, 10);
}
END_TEST

START_TEST(so_are_workers_for_which_luatop_has_no_descriptors)
{
    ck_assert_uint_gt(run_crowd(text_of("ulimit -n %d", 100 + _i), 60)->missed.count, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, killed_worker_costs_no_other, 0, seed_count(SEEDS));
    tcase_add_loop_test(tests, stopped_worker_stalls_no_other, 0, seed_count(SEEDS));
    tcase_add_loop_test(tests, stop_of_a_worker_is_not_overhead, 0, 2);
    tcase_add_loop_test(tests, garbage_in_a_workers_records_costs_no_other, 0, seed_count(SEEDS));
    tcase_add_loop_test(tests, garbage_in_a_workers_header_costs_no_other, 0, seed_count(SEEDS));
    tcase_add_test(tests, worker_that_is_out_of_memory_costs_no_other);
    tcase_add_loop_test(tests, workers_run_on_when_luatop_is_killed, 0, seed_count(SEEDS));
    tcase_add_test(tests, workers_past_the_limit_run_unprofiled_and_are_counted);
    tcase_add_loop_test(tests, so_are_workers_for_which_luatop_has_no_descriptors, 0, 4);
}
