/* Memory, the gc's row, stripped code and runs that mix versions, on each of Lua 5.1 to 5.5. */
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

static const char *const modes[] = { "calls", "lines", "opcodes" };

static uint64_t figure(const struct snapshot *profile, const char *name, enum metric metric)
{
    return row(profile, name)->metrics[metric];
}

/* It prints the size of an empty table, by Lua's own count. Only the tables are allocated. */
static const char leaks_and_churns[] =
    "local kept = {} for i = 1, 4000 do kept[i] = false end\n"
    "local function leak(i) kept[i] = {} end\n"
    "local function churn() local _ = {} end\n"
    "local function warm_up() end warm_up()\n"
    "collectgarbage 'stop'\n"
    "local before = collectgarbage 'count'\n"
    "for i = 1, 4000 do leak(i) end\n"
    "print(math.floor((collectgarbage 'count' - before) * 1024 / 4000))\n"
    "for _ = 1, 9000 do churn() end\n"
    "collectgarbage() collectgarbage()\n"
    "os.exit(0)\n";

START_TEST(memory_goes_to_the_function_that_allocates)
{
    luas_use(_i / (int)ARRAY_LENGTH(modes));
    write_file("s.lua", leaks_and_churns);
    const uint64_t size = number_in(
        output_of(PROFILED " --lua $LUA --memory --mode %s s.lua", modes[_i % ARRAY_LENGTH(modes)]),
        0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_ge(size, 48);
    ck_assert_uint_eq(figure(profile, "leak", METRIC_ALLOC), 4000 * size);
    ck_assert_uint_eq(figure(profile, "leak", METRIC_LIVE), 4000 * size);
    ck_assert_uint_eq(figure(profile, "churn", METRIC_ALLOC), 9000 * size);
    ck_assert_uint_eq(figure(profile, "churn", METRIC_LIVE), 0);
}
END_TEST

START_TEST(heap_is_the_size_that_lua_counts)
{
    const uint64_t printing_bytes = 200;
    luas_use(_i);
    output_of("$LUA \"$SOURCE/tests/lua/generate.lua\" 1 3000 >program.lua");
    write_file("s.lua", "dofile 'program.lua' collectgarbage 'stop'\n"
                        "local out = io.open('heap', 'w')\n"
                        "out:write(math.floor(collectgarbage 'count' * 1024))\n"
                        "out:flush() os.exit(0)\n");
    ck_assert_int_eq(run_command(PROFILED " --lua $LUA --memory s.lua").status, 0);
    const uint64_t heap = number_in(read_file("heap"), 0);
    ck_assert_uint_ge(saved_profile()->heap_bytes, heap);
    ck_assert_uint_le(saved_profile()->heap_bytes, heap + printing_bytes);
}
END_TEST

START_TEST(gc_has_a_row_beneath_the_function_that_sets_it_off)
{
    luas_use(_i);
    write_file("s.lua", "local kept = {} collectgarbage 'stop'\n"
                        "for i = 1, 100000 do kept[i] = {} end collectgarbage 'restart'\n"
                        "local function churn()\n"
                        "  local stop = os.clock() + 0.3\n"
                        "  repeat for _ = 1, 20000 do local _ = {} end until os.clock() >= stop\n"
                        "end\n"
                        "churn()\n");
    output_of(PROFILED " --lua $LUA s.lua");
    const struct snapshot *profile = saved_profile();
    const uint64_t gc_ns = figure(profile, "(garbage collector)", METRIC_INCL);
    const uint64_t churn_ns = figure(profile, "churn", METRIC_INCL);
    ck_assert_uint_gt(gc_ns, churn_ns / 20);
    ck_assert_uint_gt(churn_ns - figure(profile, "churn", METRIC_EXCL), gc_ns / 2);
    ck_assert_uint_gt(profile->tracks[0].gc_cycles, 1);
}
END_TEST

/* Before Lua 5.3 only luac strips code. */
START_TEST(stripped_program_is_counted)
{
    const enum lua_version version = _i / (int)ARRAY_LENGTH(modes);
    luas_use(version);
    write_file("s.lua", "\n\nfunction twice(x) return 2 * x end\n"
                        "for i = 1, 123 do twice(math.abs(i)) end print(twice(2))\n");
    output_of("'%s' -s -o s.luac s.lua", luas_compiler(version));
    ck_assert_str_eq(
        output_of(PROFILED " --lua $LUA --mode %s s.luac", modes[_i % ARRAY_LENGTH(modes)]), "4\n");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(figure(profile, "?:3", METRIC_CALLS), 124);
    ck_assert_uint_eq(figure(profile, "math.abs", METRIC_CALLS), 123);
}
END_TEST

START_TEST(users_start_up_code_runs_as_under_plain_lua)
{
    luas_use(_i);
    write_file("s.lua", "print(X, os.getenv 'LUA_INIT', os.getenv 'LUA_INIT_5_3')");
    static const char *const inits[] = { "LUA_INIT='X = 1'",
                                         "LUA_INIT='X = 1' LUA_INIT_5_3='X = 3'",
                                         "LUA_INIT='error \"early\"'" };
    for (size_t i = 0; i < ARRAY_LENGTH(inits); i++)
        run_like_plain_lua(
            text_of("rm -f run.luatop; export %s; LUATOP_TEST_OPTIONS=\"--lua $LUA\";", inits[i]),
            "s.lua");
}
END_TEST

static uint64_t count_of_opcode(const struct snapshot *profile, const char *name)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->opcode_count; i++)
        if (strcmp(profile->opcode_set.names[profile->opcodes[i].opcode], name) == 0)
            count += profile->opcodes[i].count;
    return count;
}

/* The Lua 5.N in the list calls `half` 100 times N times. */
START_TEST(one_run_mixes_versions)
{
    const int count = luas_has(LUA_5_5) ? LUA_VERSIONS : LUA_VERSIONS - 1;
    const char *commands = "";
    for (int version = LUA_5_1; version < count; version++)
        commands = text_of("%s%s s.lua %d; ", commands, luas_use(version), 100 * (version + 1));
    write_file("s.lua", "local function half(x) return x / 2 end\n"
                        "for i = 1, tonumber(arg[1]) do half(i) end\n");
    output_of(PROFILED " -o live.states.csv --mode %s --exec sh -c '%s'", modes[_i], commands);

    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(profile->track_count, count);
    uint64_t calls = 0;
    for (int version = LUA_5_1; version < count; version++) {
        const struct track_summary *track = &profile->tracks[version];
        assert_contains(track->lua, text_of("Lua %s", luas_number(version)));
        ck_assert_uint_eq(track->calls / 100, version + 1);
        calls += 100 * ((uint64_t)version + 1);
    }
    ck_assert_uint_eq(figure(profile, "half", METRIC_CALLS), calls);
    ck_assert_uint_eq(figure(profile, "tonumber", METRIC_CALLS), count);
    ck_assert_uint_eq(figure(profile, "<main>", METRIC_CALLS), count);
    if (profile->contents & CONTENT_OPCODES) {
        /* Lua 5.4 has an instruction for dividing by a constant. */
        ck_assert_uint_eq(count_of_opcode(profile, "DIV"), 100 + 200 + 300);
        ck_assert_uint_eq(count_of_opcode(profile, "DIVK"), calls - 600);
    }

    output_of("$LUATOP --read run.luatop -o saved.states.csv");
    assert_same_text("the saved states", read_file("saved.states.csv"),
                     read_file("live.states.csv"));
    for (int version = LUA_5_1; version < count; version++)
        assert_contains(read_file("saved.states.csv"), text_of(",Lua %s", luas_number(version)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, memory_goes_to_the_function_that_allocates, 0,
                        LUA_VERSIONS * ARRAY_LENGTH(modes));
    tcase_add_loop_test(tests, heap_is_the_size_that_lua_counts, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, gc_has_a_row_beneath_the_function_that_sets_it_off, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, stripped_program_is_counted, 0, LUA_VERSIONS * ARRAY_LENGTH(modes));
    tcase_add_loop_test(tests, users_start_up_code_runs_as_under_plain_lua, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, one_run_mixes_versions, 0, ARRAY_LENGTH(modes));
}
