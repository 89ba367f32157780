/* Lines and opcodes, against a plain hook's count of them and against luac's listing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/line_tables.h"
#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    SEEDS = 6,
    SEEDS_ON_OTHER_LUAS = 3
};

static void use_suites_lua(void)
{
    setenv("LUATOP_TEST_OPTIONS", text_of("--lua %s", luas_use(luas_of_suite())), true);
}

/* Adds up the rows "WORD WORD NUMBER" that have the same words, and sorts them. */
static const char *summed(const char *path)
{
    return output_of("awk '{ sum[$1 \" \" $2] += $3 } END { for (k in sum) print k, sum[k] }' %s | "
                     "sort",
                     path);
}

static FILE *create(const char *path)
{
    FILE *out = fopen(path, "w");
    ck_assert_ptr_nonnull(out);
    return out;
}

/* As tests/lua/count_steps.lua gives them. */
static const char *steps_of(const struct snapshot *profile)
{
    FILE *out = create("profiled");
    for (const struct line *at = profile->lines; at < profile->lines + profile->line_count; at++)
        if (at->hits)
            fprintf(out, "%u %u %ju\n", profile->functions[at->function].line, at->line,
                    (uintmax_t)at->hits);
    for (size_t i = 0; i < profile->opcode_count; i++)
        fprintf(out, "%u 0 %ju\n", profile->functions[profile->opcodes[i].function].line,
                (uintmax_t)profile->opcodes[i].count);
    fclose(out);
    return summed("profiled");
}

static void assert_steps_match_a_plain_hook(int with_opcodes)
{
    const char *mode = with_opcodes ? "opcodes" : "lines";
    ck_assert_int_eq(
        run_command("$LUA \"$SOURCE/tests/lua/count_steps.lua\" %s s.lua", mode).status, 0);
    ck_assert_int_eq(run_command(PROFILED " --mode %s s.lua", mode).status, 0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_gt(size_of_file("steps"), 0);
    assert_same_text(mode, steps_of(profile), summed("steps"));

    uint64_t opcodes = 0, pairs = 0;
    for (size_t i = 0; i < profile->opcode_count; i++)
        opcodes += profile->opcodes[i].count;
    for (size_t i = 0; i < profile->pair_count; i++)
        pairs += profile->pairs[i].count;
    ck_assert_uint_eq(pairs + (with_opcodes != 0), opcodes);
}

/* A hook written in Lua would use up C stack, and the program's own hook would replace it. */
START_TEST(generated_program_has_the_steps_that_a_plain_hook_sees)
{
    output_of("$LUA \"$SOURCE/tests/lua/generate.lua\" %d 3000 plain >s.lua", _i / 2);
    assert_steps_match_a_plain_hook(_i % 2);
}
END_TEST

/* Each prints a program. */
static const char *const odd_shapes[] = {
    /* Lua stores lines as differences of one byte, with an absolute one every 128 or so. */
    "print('local x = 0 for _ = 1, 3 do' .. ('\\n'):rep(70000) .. ('x = x + 1 '):rep(300) .. "
    "('\\n'):rep(127) .. 'x = 1' .. ('\\n'):rep(128) .. 'x = 2 end')",
    /* More instructions than one message holds, and more constants than LOADK can name. */
    "print 'local x' for i = 1, 140000 do print('x = ' .. i .. '.5') end",
    /* Loops within a line, a call spread over lines, and jumps out of blocks. */
    "print [[local n = 0 while n < 5 do n = n + 1 end\n"
    "local s = math.max(1,\n math.abs(2),\n 3)\n"
    "]] if _VERSION ~= 'Lua 5.1' then print '::again:: n = n - 1\\n if n > 0 then goto again end'\n"
    "end print [["
    "for _, v in ipairs { 1, 2, 3 } do\n local function f() return v end\n"
    " if f() == 2 then\n break\n end\nend\n"
    "repeat n = n + 1 until n > 3 or\n s < 0]]",
    /* Enough to pass from the stopwatch to ticks, and to go round the ring. */
    "print 'local function f(n)\\n return n + 1\\nend\\nfor i = 1, 200000 do\\n f(i)\\nend'",
};

START_TEST(oddly_shaped_program_has_the_steps_that_a_plain_hook_sees)
{
    write_file("make.lua", odd_shapes[_i / 2]);
    output_of("$LUA make.lua >s.lua");
    assert_steps_match_a_plain_hook(_i % 2);
}
END_TEST

/*
 * What runs, read off `luac -l`, less the instructions that the manual lists as part of another. A
 * + marks those of the inner function. A version with no trace has that of the one before it, and
 * the code is not for those before the first.
 */
static const struct {
    const char *code, *trace[LUA_VERSIONS];
} traces[] = {
    { "local s = 0 for i = 1, 3 do s = s + i end",
      { [LUA_5_1] =
            "LOADK LOADK LOADK LOADK FORPREP FORLOOP ADD FORLOOP ADD FORLOOP ADD FORLOOP RETURN",
        [LUA_5_4] =
            "LOADI LOADI LOADI LOADI FORPREP ADD FORLOOP ADD FORLOOP ADD FORLOOP RETURN" } },
    { "local n = 2 while n > 0 do n = n - 1 end",
      { [LUA_5_1] = "LOADK LT SUB JMP LT SUB JMP LT RETURN",
        [LUA_5_4] = "LOADI GTI ADDI JMP GTI ADDI JMP GTI RETURN" } },
    { "local function f(a) return a * 2 end local x = f(1) return f(x)",
      { [LUA_5_1] = "CLOSURE MOVE LOADK CALL +MUL +RETURN MOVE MOVE TAILCALL +MUL +RETURN",
        [LUA_5_4] = "CLOSURE MOVE LOADI CALL +MULK +RETURN1 MOVE MOVE TAILCALL +MULK +RETURN1" } },
    { "for k in next, {1, 2} do local _ = k end",
      { [LUA_5_1] =
            "GETGLOBAL NEWTABLE LOADK LOADK SETLIST LOADNIL JMP TFORLOOP MOVE TFORLOOP MOVE "
            "TFORLOOP RETURN",
        [LUA_5_2] = "GETTABUP NEWTABLE LOADK LOADK SETLIST LOADNIL JMP TFORCALL MOVE TFORCALL MOVE "
                    "TFORCALL RETURN",
        [LUA_5_4] = "GETTABUP NEWTABLE LOADI LOADI SETLIST LOADNIL TFORPREP MOVE TFORCALL MOVE "
                    "TFORCALL CLOSE RETURN" } },
    { "local t = setmetatable({}, {__add = function() return 1 end}) local x = t + 1",
      { [LUA_5_1] = "GETGLOBAL NEWTABLE NEWTABLE CLOSURE SETTABLE CALL ADD +LOADK +RETURN RETURN",
        [LUA_5_2] = "GETTABUP NEWTABLE NEWTABLE CLOSURE SETTABLE CALL ADD +LOADK +RETURN RETURN",
        [LUA_5_4] = "GETTABUP NEWTABLE NEWTABLE CLOSURE SETFIELD CALL ADDI MMBINI +LOADI +RETURN1 "
                    "RETURN" } },
    { "local a = 1 local b, c = a == 1, a == 2",
      { [LUA_5_1] = "LOADK EQ LOADBOOL EQ LOADBOOL RETURN",
        [LUA_5_4] = "LOADI EQI LOADTRUE EQI LFALSESKIP RETURN" } },
    { "local f = coroutine.wrap(function() coroutine.yield() end) f() f()",
      { [LUA_5_1] =
            "GETGLOBAL GETTABLE CLOSURE CALL MOVE CALL +GETGLOBAL +GETTABLE +CALL MOVE CALL "
            "+RETURN RETURN",
        [LUA_5_2] = "GETTABUP GETTABLE CLOSURE CALL MOVE CALL +GETTABUP +GETTABLE +CALL MOVE CALL "
                    "+RETURN RETURN",
        [LUA_5_4] = "GETTABUP GETFIELD CLOSURE CALL MOVE CALL +GETTABUP +GETFIELD +CALL MOVE CALL "
                    "+RETURN0 RETURN" } },
    { "pcall(function() local x = nil; x = x.y; x = 1 end) local z = 1",
      { [LUA_5_1] = "GETGLOBAL CLOSURE CALL +GETTABLE LOADK RETURN",
        [LUA_5_2] = "GETTABUP CLOSURE CALL +LOADNIL +GETTABLE LOADK RETURN",
        [LUA_5_4] = "GETTABUP CLOSURE CALL +LOADNIL +GETFIELD LOADI RETURN" } },
    /* Lua 5.1 lists one more MOVE, which only tells CLOSURE where the upvalue is. */
    { "local a = 1 local function f() return a end f()",
      { [LUA_5_1] = "LOADK CLOSURE MOVE CALL +GETUPVAL +RETURN RETURN",
        [LUA_5_4] = "LOADI CLOSURE MOVE CALL +GETUPVAL +RETURN1 RETURN" } },
    { "local function f(...t) return t[1] end f(1)",
      { [LUA_5_5] = "CLOSURE MOVE LOADI CALL +LOADI +GETVARG +RETURN RETURN" } },
};

/* NULL if the code is not for this suite's Lua. */
static const char *expected_trace(int index)
{
    int version = luas_of_suite();
    while (version > LUA_5_1 && !traces[index].trace[version])
        version--;
    return traces[index].trace[version];
}

static const char *opcode_name(const struct snapshot *profile, unsigned opcode)
{
    return profile->opcode_set.names[opcode];
}

static const char *owned_opcode(const struct snapshot *profile, uint32_t function, unsigned opcode)
{
    return text_of("%s%s", profile->functions[function].line ? "+" : "",
                   opcode_name(profile, opcode));
}

START_TEST(opcodes_and_pairs_follow_the_listing)
{
    FILE *out = create("expected");
    char *rest = (char *)text_of("%s", expected_trace(_i));
    for (const char *previous = NULL, *name; (name = strsep(&rest, " ")); previous = name) {
        fprintf(out, "count %s 1\n", name);
        if (previous)
            fprintf(out, "%s %s 1\n", previous + (*previous == '+'), name);
    }
    fclose(out);

    write_file("s.lua", traces[_i].code);
    output_of(PROFILED " --mode opcodes s.lua");
    const struct snapshot *profile = saved_profile();
    out = create("found");
    for (size_t i = 0; i < profile->opcode_count; i++) {
        const struct opcode *opcode = &profile->opcodes[i];
        fprintf(out, "count %s %ju\n", owned_opcode(profile, opcode->function, opcode->opcode),
                (uintmax_t)opcode->count);
    }
    for (size_t i = 0; i < profile->pair_count; i++) {
        const struct opcode_pair *pair = &profile->pairs[i];
        fprintf(out, "%s %s %ju\n", opcode_name(profile, pair->first),
                owned_opcode(profile, pair->function, pair->second), (uintmax_t)pair->count);
    }
    fclose(out);
    assert_same_text(traces[_i].code, summed("found"), summed("expected"));
}
END_TEST

/*
 * Each instruction that luac lists runs once, but for those that are left out below. A part is for
 * its version and the later ones.
 */
static const char *const runs_straight_through[LUA_VERSIONS] = {
    [LUA_5_1] = "local a, b, x, s, yes, no, none = 6, 4, 2.0, 's', true, false\n"
                "local t = { a, b, ... } t[a], t[1], t.k, G = t[b], t[2], t.k, G\n"
                "x = a + 1, a + 0.5, a - 0.5, a * 3, a % 3, a ^ 3, a / 3\n"
                "x = a + b, a - b, a * b, a % b, a ^ b, a / b, -a, not a, #s, s .. s, s:len()\n"
                "if a == b then end if a < b then end if a <= b then end if a == 's' then end\n"
                "if a == 1 then end if a < 1 then end if a <= 1 then end if a > 1 then end\n"
                "if a >= 1 then end if a then end x = no or a\n",
    [LUA_5_2] = "_ENV = _ENV goto last ::last:: x = 1\n",
    [LUA_5_3] = ("x = a // 3, a & 3, a | 3, a ~ 3, a >> 1, a >> 2, 1 << a\n"
                 "x = a // b, a & b, a | b, a ~ b, a << b, a >> b, ~a\n"),
    [LUA_5_4] = "do local closed <close> = nil end for _ = 1, 1 do end\n",
    [LUA_5_5] = "global declared = 1\n",
};

START_TEST(opcodes_are_named_as_luac_names_them)
{
    const char *code = "";
    for (enum lua_version version = LUA_5_1; version <= luas_of_suite(); version++)
        code = text_of("%s%s", code, runs_straight_through[version]);
    write_file("s.lua", code);
    /* Lua 5.5 leaves room for a CLOSE after the jump of a goto. */
    output_of("'%s' -l -p s.lua | awk '/^\\t/ {"
              "if ($3 !~ /^(VARARGPREP|EXTRAARG|MMBIN)/ && !($3 == \"JMP\" && last ~ test) &&"
              "    !($3 == \"CLOSE\" && last == \"JMP\")) print $3, \"ran\", 1;"
              "last = $3 }' test='^(EQ|[LG][TE]I?$|TEST)' >expected",
              luas_compiler(luas_of_suite()));
    output_of(PROFILED " --mode opcodes s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_gt(profile->opcode_count, luas_of_suite() >= LUA_5_4 ? 60 : 25);
    FILE *out = create("found");
    for (size_t i = 0; i < profile->opcode_count; i++)
        fprintf(out, "%s ran %ju\n", opcode_name(profile, profile->opcodes[i].opcode),
                (uintmax_t)profile->opcodes[i].count);
    fclose(out);
    assert_same_text("the profile", summed("found"), summed("expected"));
}
END_TEST

static uint64_t time_of_opcode(const struct snapshot *profile, const char *name)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < profile->opcode_count; i++)
        if (strcmp(opcode_name(profile, profile->opcodes[i].opcode), name) == 0)
            ns += profile->opcodes[i].excl_ns;
    return ns;
}

START_TEST(opcode_has_its_own_time_and_not_its_callees)
{
    write_file("s.lua", "local s = ('x'):rep(16 * 1024 * 1024)\n"
                        "for _ = 1, 20 do local _ = s .. s end\n"
                        "require 'probe'.sleep(0.3)\n");
    output_of(PROFILED " --mode opcodes s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_gt(time_of_opcode(profile, "CONCAT"),
                      row(profile, "<main>")->metrics[METRIC_EXCL] / 2);
    ck_assert_uint_lt(time_of_opcode(profile, "CALL"),
                      row(profile, "probe.sleep")->metrics[METRIC_EXCL] / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, use_suites_lua, NULL);
    tcase_add_loop_test(tests, generated_program_has_the_steps_that_a_plain_hook_sees, 0,
                        2 * seed_count(luas_of_suite() == LUA_5_4 ? SEEDS : SEEDS_ON_OTHER_LUAS));
    tcase_add_loop_test(tests, oddly_shaped_program_has_the_steps_that_a_plain_hook_sees, 0,
                        2 * ARRAY_LENGTH(odd_shapes));
    for (int i = 0; i < (int)ARRAY_LENGTH(traces); i++)
        if (expected_trace(i))
            tcase_add_loop_test(tests, opcodes_and_pairs_follow_the_listing, i, i + 1);
    tcase_add_test(tests, opcodes_are_named_as_luac_names_them);
    tcase_add_test(tests, opcode_has_its_own_time_and_not_its_callees);
}
