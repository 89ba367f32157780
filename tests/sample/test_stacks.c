/* What samples find in running programs: stacks, names, the gc and the host. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "support/sampled.h"
#include "support/suite.h"

#define GC_ROW "(garbage collector)"
#define SPIN "local function spin() while true do end end\n"
#define WORK "local function work(n) local x = 0 for i = 1, n do x = x + i end end\n"

enum {
    ENOUGH = 400,
    PLENTY = 1200
};

/* Each script ends up in one place for good. */
static const struct {
    const char *code, *path;
} settlers[] = {
    { SPIN "spin()", "<main>;spin" },
    { "local function wait() io.popen('sleep 100'):read() end\nwait()", "<main>;wait;file:read" },
    { "local function wait() os.execute('sleep 100') end\nwait()", "<main>;wait;os.execute" },
    { "local s = ('a'):rep(1e4)\nlocal function search() s:find('.-.-.-.-b') end\nsearch()",
      "<main>;search;string.find" },
    { SPIN "local function f(n, ...) if n == 0 then spin() else f(n - 1, 1, 2) end end\nf(2)",
      "<main>;f;f;f;spin" },
    { SPIN "pcall(table.sort, {1, 2}, spin)", "<main>;pcall;table.sort;spin" },
    { SPIN "xpcall(error, spin)", "<main>;xpcall;error;spin" },
    { SPIN "setmetatable({}, {__gc = spin}) collectgarbage()",
      "<main>;collectgarbage;" GC_ROW ";spin" },
    { SPIN "setmetatable({}, {__gc = function() return spin() end}) while true do local _ = {} end",
      "<main>;" GC_ROW ";spin" },
    { SPIN "collectgarbage('generational') setmetatable({}, {__gc = spin})\n"
           "local function churn() while true do local _ = {} end end\nchurn()",
      "<main>;churn;" GC_ROW ";spin" },
    { SPIN "kept = setmetatable({}, {__gc = spin})", "(host);" GC_ROW ";spin" },
    { SPIN "local function hooked() end\ndebug.sethook(spin, 'c') hooked()", "<main>;hooked;spin" },
    { SPIN "local function tail() return spin() end\ntail()", "<main>;spin" },
    { SPIN "local function inner() coroutine.yield() pcall(spin) end\n"
           "local function outer() local step = coroutine.wrap(inner) step() step() end\n"
           "coroutine.resume(coroutine.create(outer))",
      "<main>;coroutine.resume;outer;coroutine.wrap closure;inner;pcall;spin" },
    { SPIN "local loop = require 'cqueues'.new()\n"
           "local function inner() spin() end\n"
           "local function task() require 'cqueues'.sleep(0.01) "
           "coroutine.resume(coroutine.create(inner)) end\n"
           "loop:wrap(task) loop:loop()",
      "<main>;*step;task;*resume;inner;spin" },
    { SPIN "local uv = require 'luv'\n"
           "local function tick() spin() end\n"
           "local function serve() uv.new_timer():start(1, 0, tick) uv.run() end\n"
           "coroutine.resume(coroutine.create(serve))",
      "<main>;coroutine.resume;serve;luv.run;tick;spin" },
    { "local Parser = {}\nfunction Parser:next() while true do end end\nParser:next()",
      "<main>;Parser:next" },
    { "local t = {}\nt.run = load('while true do end', '=chunk')\nt.run()", "<main>;<main>" },
    { "local f = load('return function() while true do end end', '=gone')()\n"
      "package.loaded.module = {f = f}\npcall(f)",
      "<main>;pcall;module.f" },
    { SPIN "local stripped = load(string.dump(spin, true))\nstripped()", "<main>;stripped" },
    { SPIN "local a, b = load(string.dump(spin, true)), print;\n(a or b)()", "<main>;<anonymous>" },
    { SPIN "for _ in coroutine.wrap(spin) do end", "<main>;coroutine.wrap closure;spin" },
};

static void need_module(const char *name)
{
    test_needs(text_of("lua-%s", name), text_of("$LUA -l %s -e ''", name));
}

START_TEST(sample_finds_the_stack)
{
    if (strstr(settlers[_i].code, "cqueues"))
        need_module("cqueues");
    if (strstr(settlers[_i].code, "luv"))
        need_module("luv");
    struct sampler *sampler = start_sampling(start_script(settlers[_i].code));
    await_samples(sampler, settlers[_i].path, 20);
    sampler_reset(sampler);
    const struct snapshot *snapshot = await_samples(sampler, "*", 50);
    assert_share(snapshot, settlers[_i].path, 100, 100);
    ck_assert_uint_eq(snapshot->samples_discarded, 0);
    ck_assert_uint_eq(snapshot->calls, 0);
    ck_assert_uint_gt(snapshot->heap_bytes, 10000);
    ck_assert(snapshot->functions[snapshot->stack[0]].on_stack);
}
END_TEST

START_TEST(very_deep_stack_is_whole)
{
    struct sampler *sampler = start_sampling(start_script(
        SPIN "local function f(n) if n == 0 then spin() else f(n - 1) end end\nf(150000)"));
    ck_assert_uint_eq(await_samples(sampler, "*;f;spin", 1)->stack_depth, 150003);
}
END_TEST

/* Stacks that change every few nanoseconds are the ones that tear. */
START_TEST(calls_and_loops_get_their_shares)
{
    struct sampler *sampler = start_sampling(
        start_script("local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
                     "local function calls() local t = os.clock() + 0.003 repeat fib(15) until "
                     "os.clock() > t end\n"
                     "local function loops() local t = os.clock() + 0.001 repeat for _ = 1, 9999 "
                     "do end until os.clock() > t end\n"
                     "while true do calls() loops() end"));
    skip_until(sampler, "*;loops");
    const struct snapshot *snapshot = await_samples(sampler, "*", PLENTY);
    assert_share(snapshot, "<main>;calls*", 62, 88);
    assert_share(snapshot, "<main>;loops;fib*", 0, 0);
    ck_assert_uint_le(snapshot->samples_discarded * 20, snapshot->samples);
}
END_TEST

/* A system call follows every few microseconds of work, and takes a small part of the time. */
START_TEST(system_call_does_not_take_the_time_before_it)
{
    struct sampler *sampler = start_sampling(
        start_script(WORK "local null = io.open('/dev/null', 'w') null:setvbuf('no')\n"
                          "while true do work(3000) null:write('x') end"));
    skip_until(sampler, "*;work");
    assert_share(await_samples(sampler, "*", PLENTY), "<main>;work", 75, 100);
}
END_TEST

START_TEST(results_are_not_taken_for_c_functions)
{
    struct sampler *sampler = start_sampling(start_script(
        "local type, abs = type, math.abs\nfor i = 1 << 20, 1 << 60 do type(i) abs(i) end"));
    skip_until(sampler, "*;math.abs");
    const struct snapshot *snapshot = await_samples(sampler, "*", PLENTY);
    assert_share(snapshot, "^<main>(;type|;math.abs)?$", 100, 100);
    ck_assert_uint_eq(snapshot_row_count(snapshot), 3);
}
END_TEST

/* The chunks are alike, so Lua gives each the addresses of the last. */
START_TEST(reused_memory_does_not_lend_names)
{
    struct sampler *sampler =
        start_sampling(start_script(WORK "while true do for _, name in ipairs { 'aa', 'bb' } do\n"
                                         "  load('local w = ... local function ' .. name .. '() "
                                         "w(3e5) end\\n' .. name .. '()')(work)\n"
                                         "  collectgarbage() collectgarbage()\n"
                                         "end end"));
    skip_until(sampler, "*;work");
    const struct snapshot *snapshot = await_samples(sampler, "*;work", ENOUGH);
    assert_share(snapshot, "*;aa;work", 25, 65);
    assert_share(snapshot, "*;bb;work", 25, 65);
    size_t rows = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        rows += strcmp(snapshot->functions[i].name, "aa") == 0;
    ck_assert_uint_eq(rows, 1);
}
END_TEST

static const char *const gc_modes[] = { "generational", "incremental" };

START_TEST(gc_has_its_own_frame)
{
    struct sampler *sampler = start_sampling(start_script(text_of(
        "collectgarbage('%s')\nlocal live = {} for i = 1, 5000 do live[i] = {} end\n"
        "local function churn() while true do for i = 1, 5000 do live[i] = {} end end end\nchurn()",
        gc_modes[_i])));
    skip_until(sampler, "*;churn");
    const struct snapshot *snapshot = await_samples(sampler, "*", ENOUGH);
    assert_share(snapshot, "<main>;churn;" GC_ROW, 10, 85);
    ck_assert_uint_gt(snapshot->gc_ns, snapshot->total_ns / 20);
}
END_TEST

/* The script stops allocating at every possible point of the gc's cycle. */
START_TEST(resting_gc_is_not_blamed)
{
    struct sampler *sampler = start_sampling(start_script(text_of(
        WORK "collectgarbage('incremental', 0, 1, 1) collectgarbage('%s')\n"
             "local old = {} for i = 1, 50 do old[i] = {} end\n"
             "for i = 1, 1e9 do old[i %% 50 + 1][1] = {} collectgarbage('step') work(2e4) end",
        gc_modes[_i])));
    skip_until(sampler, "*;work");
    assert_share(await_samples(sampler, "*;work", PLENTY), "*;work;" GC_ROW, 0, 1);
}
END_TEST

START_TEST(finalizer_is_part_of_the_gc)
{
    struct sampler *sampler =
        start_sampling(start_script(WORK "local function release() work(2e4) end\n"
                                         "local handle = { __gc = release }\n"
                                         "while true do setmetatable({}, handle) end"));
    skip_until(sampler, "*;work");
    const struct snapshot *snapshot = await_samples(sampler, "*", ENOUGH);
    assert_share(snapshot, "*;" GC_ROW ";release;work", 90, 100);
    ck_assert_uint_ge(snapshot->gc_ns, snapshot->total_ns * 9 / 10);
}
END_TEST

/* Lua stores a line in other ways after a long gap, and after many instructions. */
static const struct {
    const char *filler;
    unsigned lines;
} paddings[] = { { "", 0 }, { "\\n", 1000 }, { "s = s .. ''\\n", 1000 } };

START_TEST(slow_call_is_charged_to_its_line)
{
    const uint32_t slow_line = paddings[_i].lines + 3;
    struct sampler *sampler = start_sampling(start_script(
        text_of("local clean = load('local s = ...\\n' .. (\"%s\"):rep(%u) .. [[\n"
                "s = s:gsub('^ +', '')\ns = s:gsub('a-b', '')\ns = s:gsub('c', ' ')]], '=clean')\n"
                "while true do clean(('a'):rep(2000)) end",
                paddings[_i].filler, paddings[_i].lines)));
    skip_until(sampler, "*;string.gsub");
    const struct snapshot *snapshot = await_samples(sampler, "*", ENOUGH);
    ck_assert(snapshot->contents & CONTENT_CALL_SITES);
    struct line slow = { 0 };
    for (const struct line *line = snapshot->lines; line < snapshot->lines + snapshot->line_count;
         line++)
        if (line->c_ns > slow.c_ns)
            slow = *line;
    ck_assert_str_eq(snapshot->functions[slow.function].source->file, "clean");
    ck_assert_uint_eq(slow.line, slow_line);
    ck_assert_uint_ge(slow.incl_ns, snapshot->total_ns * 9 / 10);
}
END_TEST

START_TEST(event_loop_shows_its_short_tasks)
{
    need_module("cqueues");
    struct sampler *sampler = start_sampling(start_script(
        WORK "local cqueues = require 'cqueues'\nlocal loop = cqueues.new()\n"
             "local function request() work(2e4) cqueues.sleep(0) end\n"
             "local function accept() while true do loop:wrap(request) cqueues.sleep(0) end end\n"
             "loop:wrap(accept) loop:loop()"));
    skip_until(sampler, "*;request;work");
    assert_share(await_samples(sampler, "*", ENOUGH), "<main>;*step;request;work", 50, 100);
}
END_TEST

static const char *const ways[] = { "pcall", "call", "resume", "fresh" };

static void write_job(const char *name)
{
    write_file(text_of("%s.lua", name),
               text_of(WORK "local function %s() work(5e4) end\nreturn %s", name, name));
}

START_TEST(first_lua_after_long_work_in_c_is_found_soon)
{
    write_file("job.lua",
               "return function() io.open('running', 'w'):close() while true do end end");
    struct sampler *sampler = start_sampling(start_host("late:job.lua"));
    await_samples(sampler, "(host)", 260);
    write_file("go", "");
    WAIT_UNTIL(exists("running"));
    sampler_reset(sampler);
    ck_assert_uint_le(count_samples(await_samples(sampler, "*", 150), "(host)"), 16);
}
END_TEST

START_TEST(host_is_seen_in_and_out_of_lua)
{
    write_job("job");
    struct sampler *sampler = start_sampling(start_host(text_of("%s:job.lua", ways[_i])));
    skip_until(sampler, "job;work");
    const struct snapshot *snapshot = await_samples(sampler, "*", ENOUGH);
    assert_share(snapshot, "job;work", 10, 95);
    assert_share(snapshot, "(host)*", 5, 90);
    ck_assert(!(snapshot->notices & NOTICE_UNSUPPORTED_LUA));
}
END_TEST

START_TEST(every_thread_is_sampled)
{
    const char *arguments = "";
    for (size_t i = 0; i < ARRAY_LENGTH(ways); i++) {
        write_job(text_of("by_%s", ways[i]));
        arguments = text_of("%s %s:by_%s.lua", arguments, ways[i], ways[i]);
    }
    struct sampler *sampler = start_sampling(start_host(arguments));
    for (size_t i = 0; i < ARRAY_LENGTH(ways); i++)
        await_samples(sampler, text_of("by_%s;work", ways[i]), 50);
    assert_share(await_samples(sampler, "*", 1), "by_*;by_*", 0, 0);
}
END_TEST

START_TEST(host_may_run_the_gc)
{
    write_file("job.lua", "heap = {} for i = 1, 1e4 do heap[i] = {} end\n"
                          "return function() repeat local go = io.open('go') until go end");
    struct sampler *sampler = start_sampling(start_host("collect:job.lua"));
    await_samples(sampler, "*io.open", 1);
    write_file("go", "");
    await_samples(sampler, "(host);" GC_ROW, 20);
}
END_TEST

START_TEST(file_changed_since_the_start_lends_no_names)
{
    const pid_t pid = start_script("local function old() while true do end end\n"
                                   "io.open('loaded', 'w'):close() old()");
    /* A change within the first moments cannot be told from one before the start. */
    run_command("until test -e loaded; do sleep 0.01; done; sleep 0.3");
    write_file("s.lua", "local function new() end\n");
    const struct snapshot *snapshot = await_samples(start_sampling(pid), "<main>;old", 1);
    ck_assert_ptr_null(snapshot->functions[snapshot->stack[0]].source->text);
}
END_TEST

/* Only root can have rights that the process lacks. */
START_TEST(process_cannot_have_a_private_file_read)
{
    skip_unless(geteuid() == 0, "needs root");
    write_file("secret", "local function secret() end\n");
    ck_assert_int_eq(chmod("secret", _i ? 0644 : 0640), 0);
    const pid_t pid = start_command(
        "exec setpriv --reuid=65534 --regid=65534 --clear-groups /usr/bin/env -i "
        "PATH=/usr/local/bin:/usr/bin:/bin $LUA -e \"load('while true do end', '@secret')()\"");
    const struct snapshot *snapshot = await_samples(start_sampling(pid), "<main>;<main>", 1);
    const struct function *chunk = &snapshot->functions[snapshot->stack[1]];
    ck_assert_str_eq(chunk->source->file, "secret");
    ck_assert_int_eq(chunk->source->text != NULL, _i);
}
END_TEST

START_TEST(stack_of_thousands_of_functions_is_named_in_parts)
{
    struct sampler *sampler = start_sampling(start_script(
        SPIN
        "local f = spin\n"
        "for i = 1, 2000 do f = load('local f = ... return function() f(' .. i .. ') end')(f) end\n"
        "f()"));
    ck_assert_uint_eq(await_samples(sampler, "*;spin", 1)->stack_depth, 2002);
}
END_TEST

/* The chunks are gone within microseconds of a sample. */
START_TEST(short_lived_code_keeps_its_name)
{
    struct sampler *sampler = start_sampling(
        start_script("local text = 'local function brief() for _ = 1, 5000 do end end\\nbrief()'\n"
                     "while true do load(text)() collectgarbage() end"));
    skip_until(sampler, "*;brief");
    const struct snapshot *snapshot = await_samples(sampler, "*", PLENTY);
    assert_share(snapshot, "^<main>(;load|;collectgarbage|;<main>(;brief)?)?(;\\(garbage.*)?$", 100,
                 100);
    assert_share(snapshot, "*;brief", 15, 85);
    ck_assert_uint_le(snapshot_row_count(snapshot), 6);
    /* A sanitizer makes a sample longer, so more chunks are gone before its end. */
    if (!SANITIZED)
        ck_assert_uint_le(snapshot->samples_discarded * 20, snapshot->samples);
}
END_TEST

START_TEST(program_executed_later_is_followed)
{
    write_file("s.lua", SPIN "spin()");
    struct sampler *sampler =
        start_sampling(start_command("until test -e go; do :; done; exec $LUA s.lua"));
    await_samples(sampler, "(host)", 10);
    write_file("go", "");
    await_samples(sampler, "<main>;spin", 10);
}
END_TEST

/* Its stack is then where the shell's was, so the shell's sampler is the first to see the state. */
START_TEST(program_executed_at_the_same_addresses_has_one_track)
{
    skip_unless(run_command("setarch -R true").status == 0, "needs to turn random addresses off");
    write_file("s.lua", SPIN "spin()");
    struct sampler *sampler = start_sampling(
        start_command("exec setarch -R sh -c 'until test -e go; do :; done; exec $LUA s.lua'"));
    await_samples(sampler, "(host)", 200);
    write_file("go", "");
    const struct snapshot *snapshot = await_samples(sampler, "<main>;spin", 200);
    ck_assert_msg(count_states(snapshot) == 1, "%s", describe_tracks(snapshot));
}
END_TEST

START_TEST(stops_and_pauses_are_not_charged)
{
    const uint64_t a_while_ns = 50000000;
    const pid_t pid = start_script(SPIN "spin()");
    struct sampler *sampler = start_sampling(pid);
    await_samples(sampler, "*spin", 1);
    kill(pid, SIGSTOP);
    ck_assert_int_eq(waitpid(pid, NULL, WUNTRACED), pid);
    sampler_reset(sampler);
    WAIT_UNTIL(await_samples(sampler, "*", 0)->elapsed_ns > a_while_ns);
    ck_assert_uint_lt(await_samples(sampler, "*", 0)->overhead_ns, a_while_ns / 2);
    ck_assert_uint_eq(await_samples(sampler, "*", 0)->total_ns, 0);

    sampler_collect(sampler, false);
    kill(pid, SIGCONT);
    sampler_reset(sampler);
    WAIT_UNTIL(await_samples(sampler, "*", 0)->elapsed_ns > a_while_ns);
    ck_assert_uint_eq(await_samples(sampler, "*", 0)->samples, 0);

    sampler_collect(sampler, true);
    const struct snapshot *snapshot = await_samples(sampler, "*spin", 10);
    ck_assert_uint_le(snapshot->total_ns, snapshot->elapsed_ns - a_while_ns);
    sampler_finish(sampler);
    sampler_destroy(sampler);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sample_finds_the_stack, 0, ARRAY_LENGTH(settlers));
    tcase_add_test(tests, very_deep_stack_is_whole);
    tcase_add_test(tests, calls_and_loops_get_their_shares);
    tcase_add_test(tests, system_call_does_not_take_the_time_before_it);
    tcase_add_test(tests, results_are_not_taken_for_c_functions);
    tcase_add_test(tests, reused_memory_does_not_lend_names);
    tcase_add_loop_test(tests, gc_has_its_own_frame, 0, ARRAY_LENGTH(gc_modes));
    tcase_add_loop_test(tests, resting_gc_is_not_blamed, 0, ARRAY_LENGTH(gc_modes));
    tcase_add_test(tests, finalizer_is_part_of_the_gc);
    tcase_add_loop_test(tests, slow_call_is_charged_to_its_line, 0, ARRAY_LENGTH(paddings));
    tcase_add_test(tests, event_loop_shows_its_short_tasks);
    tcase_add_test(tests, first_lua_after_long_work_in_c_is_found_soon);
    tcase_add_loop_test(tests, host_is_seen_in_and_out_of_lua, 0, ARRAY_LENGTH(ways));
    tcase_add_test(tests, every_thread_is_sampled);
    tcase_add_test(tests, host_may_run_the_gc);
    tcase_add_test(tests, file_changed_since_the_start_lends_no_names);
    tcase_add_loop_test(tests, process_cannot_have_a_private_file_read, 0, 2);
    tcase_add_test(tests, stack_of_thousands_of_functions_is_named_in_parts);
    tcase_add_test(tests, short_lived_code_keeps_its_name);
    tcase_add_test(tests, program_executed_later_is_followed);
    tcase_add_test(tests, program_executed_at_the_same_addresses_has_one_track);
    tcase_add_test(tests, stops_and_pauses_are_not_charged);
}
