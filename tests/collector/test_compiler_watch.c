/* What a LuaJIT that luatop starts and samples gets: marks in its traces, and reports of aborts. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "ring/abort_table.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

/* marks(f) runs a function, and counts the marks in the traces that are compiled meanwhile. */
#define MARKS                                                                                  \
    "local util = require 'jit.util'\n"                                                        \
    "local function marks(f)\n"                                                                \
    "  jit.flush() f()\n"                                                                      \
    "  local count, size = 0, assert(util.traceinfo(1), 'no trace').nins\n"                    \
    "  jit.off()\n"                                                                            \
    "  for i = 1, size do\n"                                                                   \
    "    if bit.rshift(select(2, util.traceir(1, i)), 8) == PROF then count = count + 1 end\n" \
    "  end\n"                                                                                  \
    "  jit.on()\n"                                                                             \
    "  return count\n"                                                                         \
    "end\n"                                                                                    \
    "local function add(x) return x + 1 end\n"                                                 \
    "local function loop() local x = 0 for _ = 1, 200 do x = add(x) end end\n"

/* No release can compile the making of a closure, which is on line 3. */
#define CLOSURES                              \
    "local function closures()\n"             \
    "  for i = 1, 1e5 do\n"                   \
    "    local _ = function() return i end\n" \
    "  end\n"                                 \
    "end\n"

static const char *aborts_of(const struct snapshot *profile)
{
    const char *text = "";
    for (size_t i = 0; i < profile->abort_count; i++) {
        const struct trace_abort *abort = &profile->aborts[i];
        text = text_of("%s%s:%u:%u %s\n", text, abort->file, abort->function_line, abort->line,
                       abort->reason);
    }
    return text;
}

/* What the program prints. luatop may have a notice, depending on where its samples fall. */
static const char *profile_with(const char *arguments)
{
    const struct outcome outcome = run_command(PROFILED " %s", arguments);
    ck_assert_msg(outcome.status == 0, "status %d: %.1500s", outcome.status, outcome.err);
    return outcome.out;
}

static const char *run_script(const char *code)
{
    luas_use(LUA_JIT);
    write_file("s.lua", code);
    return profile_with("--lua \"$LUA\" s.lua");
}

static const char *const commands[] = {
    "--lua \"$LUA\" s.lua",
    "--exec \"$LUA\" s.lua",
    "--mode sample --exec env \"$LUA\" s.lua",
    "--exec ./host open 'dofile \"s.lua\"' close",
    "--mode sample --exec ./host open-own 'dofile \"s.lua\"' close",
    "--exec ./host threads 1 open 'dofile \"s.lua\"'",
    "--exec ./host workers 1 open 'if not io.open \"done\" then dofile \"s.lua\" end'",
};

static const char *run_command_number(int number, const char *code)
{
    luas_use(LUA_JIT);
    if (strstr(commands[number], "host"))
        luas_build_host(LUA_JIT);
    write_file("s.lua", text_of("%s io.open('done', 'w')", code));
    return profile_with(commands[number]);
}

/* The number of the marks' instruction is whatever LuaJIT's own profiler adds to a trace. */
static const char *with_marks(const char *code)
{
    luas_use(LUA_JIT);
    write_file("find.lua", "local util, plain = require 'jit.util', {}\n"
                           "local function add(x) return x + 1 end\n"
                           "local function each_opcode(visit)\n"
                           "  jit.flush() local x = 0 for _ = 1, 200 do x = add(x) end\n"
                           "  for i = 1, util.traceinfo(1).nins do\n"
                           "    visit(bit.rshift(select(2, util.traceir(1, i)), 8)) end\n"
                           "end\n"
                           "each_opcode(function(opcode) plain[opcode] = true end)\n"
                           "require 'jit.profile'.start('f', function() end)\n"
                           "each_opcode(function(opcode)\n"
                           "  if not plain[opcode] then io.write(opcode) os.exit() end end)\n");
    return text_of("local PROF = %s\n%s%s", output_of("$LUA find.lua"), MARKS, code);
}

START_TEST(each_new_state_marks_its_traces)
{
    const char *code = with_marks("print(marks(loop) > 0)");
    ck_assert_str_eq(run_command_number(_i, code), "true\n");
    ck_assert_str_eq(output_of("$LUA s.lua"), "false\n");
}
END_TEST

START_TEST(each_new_state_reports_its_aborts)
{
    run_command_number(_i, CLOSURES "closures()");
    const struct snapshot *profile = saved_profile();
    ck_assert_str_eq(aborts_of(profile), "s.lua:1:3 NYI: bytecode FNEW\n");
    ck_assert_uint_gt(profile->aborts[0].count, 1);
}
END_TEST

START_TEST(programs_own_profiler_works_and_leaves_the_marks)
{
    const char *code = with_marks("local profile, samples = require 'jit.profile', 0\n"
                                  "profile.start('li1', function() samples = samples + 1 end)\n"
                                  "repeat loop() until samples > 2\n"
                                  "profile.stop()\n"
                                  "print(marks(loop) > 0)");
    ck_assert_str_eq(run_script(code), "true\n");
}
END_TEST

START_TEST(trace_that_has_no_room_for_marks_is_compiled_without)
{
    const char *code = with_marks(
        "local long = load('local add = ... return function() local x = 0 for _ = 1, 2000 do '\n"
        "  .. ('x = add(x) '):rep(200) .. 'end end')(add)\n"
        "jit.opt.start 'hotloop=1'\n"
        "local compiled = 0\n"
        "jit.attach(function(what, _, f) if what == 'stop' and f == long then\n"
        "  compiled = compiled + 1 end end, 'trace')\n"
        "long() jit.opt.start 'hotloop=56' print(compiled > 0, marks(loop) > 0)");
    ck_assert_str_eq(run_script(code), "true\ttrue\n");
    ck_assert_str_eq(aborts_of(saved_profile()), "");
}
END_TEST

START_TEST(reason_has_the_name_of_a_built_in)
{
    run_script("local ffi = require 'ffi'\n"
               "for i = 1, 1000 do ffi.typeof 'int' end\n");
    ck_assert_str_eq(aborts_of(saved_profile()),
                     "s.lua:0:2 NYI: unsupported variant of FastFunc ffi.typeof\n");
}
END_TEST

START_TEST(loop_that_is_compiled_at_a_later_attempt_is_not_reported)
{
    const char *code =
        "local left = 0\n"
        "jit.attach(function(what) if what == 'abort' then left = left + 1 end end,\n"
        "  'trace')\n"
        "local function run(n) for _ = 1, n do end end\n"
        "jit.off(true)\n"
        "repeat run(1) until left > 0\n"
        "run(1e5)\n";
    run_script(code);
    ck_assert_str_eq(aborts_of(saved_profile()), "");
}
END_TEST

START_TEST(loop_that_is_always_left_is_reported)
{
    run_script("-- LuaJIT starts no trace at the top of a vararg function.\n"
               "local function once(t, ...) while t[1] do t[1] = false end end\n"
               "jit.off(true)\n"
               "for _ = 1, 2e5 do once { true } end\n");
    assert_contains(aborts_of(saved_profile()), "s.lua:2:2 leaving loop in root trace\n");
}
END_TEST

START_TEST(programs_own_handler_gets_the_same_events)
{
    const char *code = CLOSURES
        "local attach, seen = jit.attach, {}\n"
        "local function note(what, ...) seen[what] = select('#', ...) end\n"
        "attach(note, 'trace') closures() for _ = 1, 200 do end attach(note)\n"
        "print(seen.start, seen.abort, seen.stop, attach)\n"
        "seen = {} jit.flush() print(next(seen), pcall(attach))\n"
        "local names = {} for name in pairs(package.loaded) do names[#names + 1] = name end\n"
        "for name in pairs(_G) do names[#names + 1] = name end\n"
        "table.sort(names) print(table.concat(names, ' '))\n";
    const char *out = run_command_number(_i, code);
    const char *plain = _i < 3 ? "$LUA s.lua" : "./host open 'dofile \"s.lua\"'";
    ck_assert_str_eq(out, output_of("%s", plain));
    assert_contains(aborts_of(saved_profile()), "s.lua:1:3 NYI: bytecode FNEW\n");
}
END_TEST

START_TEST(abort_outlives_a_process_that_is_killed_at_once)
{
    luas_use(LUA_JIT);
    write_file("s.lua", CLOSURES "local ffi = require 'ffi'\n"
                                 "ffi.cdef 'int raise(int);'\n"
                                 "jit.attach(function(what)\n"
                                 "  if what == 'abort' then ffi.C.raise(9) end end, 'trace')\n"
                                 "closures()");
    ck_assert_int_eq(run_command(PROFILED " --exec \"$LUA\" s.lua").status, 128 + SIGKILL);
    ck_assert_str_eq(aborts_of(saved_profile()), "s.lua:1:3 NYI: bytecode FNEW\n");
}
END_TEST

START_TEST(program_runs_on_after_luatop_has_died)
{
    luas_use(LUA_JIT);
    write_file("s.lua", CLOSURES "io.open('ready', 'w') repeat until io.open 'go'\n"
                                 "closures() io.open('done', 'w')");
    const pid_t luatop = start_command("exec " PROFILED " --lua \"$LUA\" s.lua");
    WAIT_UNTIL(exists("ready"));
    kill(luatop, SIGKILL);
    WAIT_UNTIL(process_state(luatop) == 'Z');
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
}
END_TEST

START_TEST(table_that_the_program_has_overwritten_does_no_harm)
{
    run_script("local ffi = require 'ffi'\n"
               "local low, high = io.open '/proc/self/maps':read '*a'\n"
               "  :match '(%x+)%-(%x+)[^\\n]*luatop%-aborts'\n"
               "low, high = tonumber(low, 16), tonumber(high, 16)\n"
               "ffi.fill(ffi.cast('char *', low), high - low, 0xFF)\n" CLOSURES "closures()");
    ck_assert_ptr_null(strstr(aborts_of(saved_profile()), "\xFF"));
}
END_TEST

static void add_up(void *total, const struct abort_place *place, uint32_t count)
{
    ck_assert_uint_eq(count, 2 * (uint64_t)place->line);
    *(uint64_t *)total += 1;
}

START_TEST(table_adds_up_repeats_and_is_bounded)
{
    enum {
        PLACES = 20000
    };
    int fd;
    struct abort_table *reader = abort_table_create(&fd), *writer = abort_table_map(fd);
    for (uint32_t i = 0; i < 2 * PLACES; i++)
        abort_table_add(writer, &(struct abort_place){ .line = i / 2 + 1 }, i / 2 + 1);
    uint64_t places = 0, again = 0;
    abort_table_take(reader, add_up, &places);
    abort_table_take(reader, add_up, &again);
    ck_assert(places > 1000 && places < PLACES);
    ck_assert_uint_eq(again, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_new_state_marks_its_traces, 0, ARRAY_LENGTH(commands));
    tcase_add_loop_test(tests, each_new_state_reports_its_aborts, 0, ARRAY_LENGTH(commands));
    tcase_add_test(tests, programs_own_profiler_works_and_leaves_the_marks);
    tcase_add_test(tests, trace_that_has_no_room_for_marks_is_compiled_without);
    tcase_add_test(tests, reason_has_the_name_of_a_built_in);
    tcase_add_test(tests, loop_that_is_compiled_at_a_later_attempt_is_not_reported);
    tcase_add_test(tests, loop_that_is_always_left_is_reported);
    tcase_add_loop_test(tests, programs_own_handler_gets_the_same_events, 0, 4);
    tcase_add_test(tests, abort_outlives_a_process_that_is_killed_at_once);
    tcase_add_test(tests, program_runs_on_after_luatop_has_died);
    tcase_add_test(tests, table_that_the_program_has_overwritten_does_no_harm);
    tcase_add_test(tests, table_adds_up_repeats_and_is_bounded);
}
