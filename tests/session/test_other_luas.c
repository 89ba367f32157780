/* Interpreters that luatop cannot profile are named and refused. */
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

static const struct {
    const char *program, *version;
} others[] = {
    { "lua5.1", "Lua 5.1" },
    { "lua5.3", "Lua 5.3" },
    { "luajit", "LuaJIT 2" },
};

START_TEST(other_lua_is_refused)
{
    test_needs(others[_i].program, text_of("command -v %s", others[_i].program));
    write_file("s.lua", "print 'ran'");
    assert_refused(run_command("$LUATOP --lua %s s.lua", others[_i].program), 125,
                   others[_i].version);
    output_of("ln -s \"$(command -v %s)\" lua", others[_i].program);
    assert_refused(run_command("PATH=$PWD $LUATOP s.lua"), 125, "luatop needs Lua 5.4");
}
END_TEST

START_TEST(other_lua_on_the_path_is_passed_over)
{
    test_needs(others[_i].program, text_of("command -v %s", others[_i].program));
    write_file("s.lua", "print(_VERSION)");
    output_of("ln -s \"$(command -v %s)\" lua54; ln -s \"$(command -v $LUA)\" lua",
              others[_i].program);
    ck_assert_str_eq(output_of("PATH=$PWD " PROFILED " s.lua"), "Lua 5.4\n");
}
END_TEST

/* A run that few samples saw proves nothing. */
static const struct {
    const char *name, *seconds;
} modes[] = { { "calls", "0" }, { "sample", "0.6" } };

START_TEST(command_for_another_lua_is_explained)
{
    test_needs(others[_i].program, text_of("command -v %s", others[_i].program));
    write_file("tool", text_of("#!/usr/bin/env %s\nrepeat until os.clock() > tonumber(arg[1])\n",
                               others[_i].program));
    output_of("chmod +x tool");
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const char *luatop = text_of("PATH=$PWD:$PATH $LUATOP -m %s -x", modes[i].name);
        const struct outcome outcome = run_command("%s tool %s", luatop, modes[i].seconds);
        assert_refused(outcome, 125, text_of("tool runs under %s", others[_i].version));
        assert_contains(outcome.err, "/tool\n");
        assert_refused(run_command("%s %s tool %s", luatop, others[_i].program, modes[i].seconds),
                       125, text_of("%s is %s", others[_i].program, others[_i].version));
    }
}
END_TEST

START_TEST(script_may_run_other_lua)
{
    test_needs(others[_i].program, text_of("command -v %s", others[_i].program));
    write_file("s.lua", text_of("assert(os.execute '%s -e \"print(1)\"')", others[_i].program));
    ck_assert_str_eq(run_like_plain_lua("", "s.lua").out, "1\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, other_lua_is_refused, 0, ARRAY_LENGTH(others));
    tcase_add_loop_test(tests, other_lua_on_the_path_is_passed_over, 0, ARRAY_LENGTH(others));
    tcase_add_loop_test(tests, command_for_another_lua_is_explained, 0, ARRAY_LENGTH(others));
    tcase_add_loop_test(tests, script_may_run_other_lua, 0, ARRAY_LENGTH(others));
}
