/* The stops for LuaJIT's registers do the program no harm, whatever becomes of luatop. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "os/thread_stop.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

#define FFI                                                                     \
    "local ffi = require 'ffi' local C = ffi.C ffi.cdef [[ int putchar(int);\n" \
    "  void *signal(int, int (*)(int)); int epoll_create1(int);\n"              \
    "  int epoll_wait(int, void *, int, int); ]]\n"
#define SPIN "local function spin(n) local x = 0 for i = 1, n do x = x * 0.5 + i end end\n"
#define STARTED "io.open('started', 'w'):close()\n"

/* It writes a byte for each signal that it takes. */
#define COUNTS_SIGNALS                                                  \
    FFI SPIN "io.stdout:setvbuf 'no' C.signal(%d, C.putchar)\n" STARTED \
             "while true do spin(1e6) end"

static pid_t start_luajit(const char *code)
{
    luas_use(LUA_JIT);
    write_file("s.lua", code);
    const pid_t pid = start_command("exec $LUA s.lua >out");
    WAIT_UNTIL(exists("started"));
    return pid;
}

static bool is_free(pid_t pid)
{
    return process_state(pid) == 'R' &&
           strstr(read_file(text_of("/proc/%d/status", pid)), "TracerPid:\t0\n");
}

static void send_signals(pid_t pid, unsigned count)
{
    for (; count > 0; count--)
        ck_assert_int_eq(kill(pid, SIGRTMIN), 0);
}

/* Real-time signals are queued, so each must arrive once. */
START_TEST(signals_arrive_and_the_thread_runs_on_however_luatop_ends)
{
    static const int endings[] = { SIGKILL, SIGTERM, SIGSEGV };
    const pid_t lua = start_luajit(text_of(COUNTS_SIGNALS, SIGRTMIN));
    uint64_t sent = 0;
    /* The fault is deliberate, and nothing for a sanitizer to report. */
    const char *options = getenv("ASAN_OPTIONS");
    setenv("ASAN_OPTIONS", text_of("%s:handle_segv=0", options ? options : ""), true);
    for (unsigned round = 0; round < 12; round++) {
        const pid_t luatop = start_command(
            "ulimit -c 0; rm -f p.luatop; exec $LUATOP -b -o p.luatop --rate 10000 -p %d", lua);
        await_stack(luatop, "<main>;spin");
        for (unsigned burst = 0; burst < 20; burst++, sent += 5) {
            WAIT_UNTIL(size_of_file("out") == sent);
            send_signals(lua, 5);
        }
        kill(luatop, endings[round % 3]);
        finish_command(luatop);
        WAIT_UNTIL(is_free(lua) && size_of_file("out") == sent);
    }
}
END_TEST

/* The tracer is a process that takes a stop and is killed in it. */
START_TEST(stop_ends_with_its_tracer)
{
    const pid_t lua = start_luajit(text_of(COUNTS_SIGNALS, SIGRTMIN));
    const pid_t tracer = fork();
    if (tracer == 0) {
        struct thread_stop stop;
        raise(thread_stop_begin(&stop, lua, false) == STOP_BEGUN ? SIGSTOP : SIGKILL);
        _exit(EXIT_FAILURE);
    }
    WAIT_UNTIL(process_state(tracer) != 'R' && process_state(tracer) != 'S');
    skip_unless(process_state(tracer) == 'T', "needs permission to trace a sibling");
    ck_assert_int_eq(process_state(lua), 't');
    send_signals(lua, 3);
    kill(tracer, SIGKILL);
    WAIT_UNTIL(is_free(lua) && size_of_file("out") == 3);
}
END_TEST

/* A debugger's stop makes this call fail. */
START_TEST(interrupted_call_is_restarted)
{
    const pid_t lua =
        start_luajit(FFI "local fd, events = C.epoll_create1(0), ffi.new 'char[64]'\n" STARTED
                         "C.epoll_wait(fd, events, 1, -1)");
    for (int i = 0; i < 3; i++) {
        struct thread_stop stop;
        WAIT_UNTIL(process_state(lua) == 'S');
        ck_assert_int_eq(thread_stop_begin(&stop, lua, false), STOP_BEGUN);
        ck_assert(thread_stop_end(&stop));
    }
    WAIT_UNTIL(process_state(lua) != 'R');
    ck_assert_int_eq(process_state(lua), 'S');
}
END_TEST

START_TEST(blocked_thread_is_never_woken)
{
    const pid_t lua = start_luajit(
        text_of(FFI "jit.%s() local fd, events = C.epoll_create1(0), ffi.new 'char[64]'\n" STARTED
                    "for i = 1, 1000 do C.epoll_wait(fd, events, 1, math.floor(i / 1000) * -1) end",
                _i ? "on" : "off"));
    WAIT_UNTIL(process_state(lua) == 'S');
    const char *const command = text_of("grep ctxt_switches /proc/%d/status", lua);
    struct sampler *sampler = start_sampling(lua);
    await_samples(sampler, "<main>;epoll_wait", 20);
    const char *const before = output_of("%s", command);
    sampler_reset(sampler);
    await_samples(sampler, "<main>;epoll_wait", 100);
    ck_assert_str_eq(output_of("%s", command), before);
}
END_TEST

START_TEST(short_waits_between_work_never_fail)
{
    const pid_t lua = start_luajit(text_of(
        FFI SPIN "jit.%s() local fd, events = C.epoll_create1(0), ffi.new 'char[64]'\n" STARTED
                 "for i = 1, 1e15 do spin(2000)\n"
                 "  assert(C.epoll_wait(fd, events, 1, i %% 50 == 0 and 1 or 0) == 0)\n"
                 "end",
        _i ? "on" : "off"));
    await_samples(start_sampling(lua), "<main>;spin", 200);
    ck_assert_int_ne(process_state(lua), 'Z');
}
END_TEST

START_TEST(job_control_keeps_working)
{
    const pid_t lua = start_luajit(SPIN STARTED "while true do spin(1e6) end");
    const pid_t luatop = start_command("exec $LUATOP -b -o p.luatop --rate 10000 -p %d", lua);
    await_stack(luatop, "<main>;spin");
    for (int i = 0; i < 30; i++) {
        kill(lua, SIGSTOP);
        WAIT_UNTIL(process_state(lua) == 'T');
        kill(lua, SIGCONT);
        WAIT_UNTIL(process_state(lua) == 'R');
    }
    for (int i = 0; i < 30; i++) {
        kill(luatop, SIGTSTP);
        WAIT_UNTIL(process_state(luatop) == 'T');
        ck_assert(is_free(lua));
        kill(luatop, SIGCONT);
        WAIT_UNTIL(process_state(luatop) != 'T');
    }
}
END_TEST

/* The kernel reports each stop to luatop's waits for its children too. */
START_TEST(status_and_output_are_the_scripts)
{
    luas_use(LUA_JIT);
    write_file("s.lua",
               SPIN "while os.clock() < 0.15 do spin(1e5) end\n"
                    "for _ = 1, 20 do os.execute 'true &' spin(1e6) end print 'done' os.exit(7)");
    const struct outcome outcome =
        run_command(PROFILED " --rate 10000 %s s.lua", _i ? "--exec $LUA" : "--lua $LUA");
    ck_assert_int_eq(outcome.status, 7);
    ck_assert_str_eq(outcome.out, "done\n");
    ck_assert_uint_gt(count_samples(saved_profile(), "<main>;spin"), 0);
}
END_TEST

START_TEST(programs_own_profiler_keeps_working)
{
    const pid_t lua = start_luajit(
        SPIN "local profile, count = require 'jit.profile', 0 io.stdout:setvbuf 'no'\n"
             "profile.start('fi1', function(thread) if profile.dumpstack(thread, 'f', 1) == 'spin' "
             "then io.write '.' end end)\n" STARTED "while true do spin(1e6) end");
    struct sampler *sampler = start_sampling(lua);
    await_samples(sampler, "<main>;spin", 100);
    const uint64_t before = size_of_file("out");
    WAIT_UNTIL(size_of_file("out") > before + 50);
    assert_share(await_samples(sampler, "<main>;spin", 300), "<main>;spin", 80, 100);
}
END_TEST

/* Memory alone would give the time to the caller. */
START_TEST(interpreter_is_not_guessed_under_a_debugger)
{
    const pid_t lua = start_luajit(SPIN "jit.off()\n" STARTED "while true do spin(1e6) end");
    ck_assert_int_eq(ptrace(PTRACE_SEIZE, lua, NULL, NULL), 0);
    struct sampler *sampler = start_sampling(lua);
    skip_until(sampler, "*ptrace denied)");
    assert_share(await_samples(sampler, "*", 200), "(host);(interpreter, ptrace denied)", 95, 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, signals_arrive_and_the_thread_runs_on_however_luatop_ends);
    tcase_add_test(tests, stop_ends_with_its_tracer);
    tcase_add_test(tests, interrupted_call_is_restarted);
    tcase_add_loop_test(tests, blocked_thread_is_never_woken, 0, 2);
    tcase_add_loop_test(tests, short_waits_between_work_never_fail, 0, 2);
    tcase_add_test(tests, job_control_keeps_working);
    tcase_add_loop_test(tests, status_and_output_are_the_scripts, 0, 2);
    tcase_add_test(tests, programs_own_profiler_keeps_working);
    tcase_add_test(tests, interpreter_is_not_guessed_under_a_debugger);
}
