/* Which Lua runs a script: the one of --lua, of its #! line or of PATH. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "session/interpreter.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

/* Only what a test links into bin/ can be found, so nothing depends on the system's `lua`. */
#define ON_OWN_PATH "PATH=$PWD/bin "
#define BODY "local function f() end f() f() print(_VERSION)\n"

static void link_as(const char *name, const char *program)
{
    output_of("mkdir -p bin && ln -sf \"$(command -v '%s')\" bin/%s", program, name);
}

static void link_luajit_as(const char *name)
{
    test_needs("luajit", "command -v luajit");
    link_as(name, "luajit");
}

static void assert_runs_under(enum lua_version version, const char *command)
{
    const char *name = text_of("Lua %s", luas_number(version));
    ck_assert_str_eq(output_of("%s", command), text_of("%s\n", name));
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "f")->metrics[METRIC_CALLS], 2);
    ck_assert_uint_eq(profile->track_count, 1);
    assert_contains(profile->tracks[0].lua, name);
}

START_TEST(lua_option_takes_each_version_whatever_the_script_names)
{
    luas_use(_i);
    write_file("s.lua", "#!/usr/bin/env luajit\n" BODY);
    assert_runs_under(_i, PROFILED " --lua \"$LUA\" s.lua");
}
END_TEST

START_TEST(wrapper_of_each_version_is_accepted)
{
    luas_use(_i);
    write_file("s.lua", BODY);
    write_file("wrapper", "#!/bin/sh\nexec \"$LUA\" \"$@\"\n");
    assert_runs_under(_i, "chmod +x wrapper; " PROFILED " --lua ./wrapper s.lua");
}
END_TEST

START_TEST(stock_interpreter_is_known_by_its_contents)
{
    char path[PATH_MAX];
    ck_assert(interpreter_find_program(luas_use(_i), path));
    skip_unless(strncmp(read_file(path), "#!", 2) != 0, "needs an interpreter with no wrapper");
    output_of("cp '%s' copy && chmod -x copy", path);
    ck_assert(interpreter_is_stock("copy"));
}
END_TEST

START_TEST(other_programs_are_not_stock_interpreters)
{
    ck_assert(!interpreter_is_stock("/bin/sh"));
    ck_assert(!interpreter_is_stock(LUATOP));
    write_file("cut", "Lua 5.4 =LUA_INIT_5_");
    ck_assert(!interpreter_is_stock("cut"));
    write_file("old", "LuaJIT 2.0.5 Lua 5.1");
    output_of("printf '=LUA_INIT\\0' >>old");
    ck_assert(!interpreter_is_stock("old"));
    link_luajit_as("lua5.1");
    ck_assert_int_eq(interpreter_stock_kind("bin/lua5.1"), INTERPRETER_LUAJIT);
}
END_TEST

/* On the PATH of these, `lua` is 5.2, and 5.1, 5.3 and 5.4 have their own names. */
static const struct {
    const char *line;
    enum lua_version version;
} first_lines[] = {
    { "#!/usr/bin/env lua5.1", LUA_5_1 },
    { "#!/usr/bin/env lua", LUA_5_2 },
    { "#!$PWD/bin/lua5.3", LUA_5_3 },
    { "#! \\t$PWD/bin/lua  ", LUA_5_2 },
    { "#!$PWD/bin/lua5.3 -E", LUA_5_3 },
    { "#!/usr/bin/env lua5.1\\r", LUA_5_1 },
    { "\\357\\273\\277#!/usr/bin/env lua5.3\\r", LUA_5_3 },
    { "#!/usr/bin/env -S lua5.1 -l missing", LUA_5_1 },
    { "#!/usr/bin/env -Slua5.3 -W", LUA_5_3 },
    { "#!/bin/env --split-string='lua5.1 -i'", LUA_5_1 },
    { "#!/usr/bin/env -S -u HOME OTHER=bin/lua5.3 lua5.1", LUA_5_1 },
    /* The Lua is missing. */
    { "#!/no/such/lua5.1", LUA_5_1 },
    { "#!/usr/bin/env lua53", LUA_5_3 },
    { "#!/usr/bin/env lua-5.2", LUA_5_2 },
    { "#!/no/such/lua", LUA_5_4 },
    /* No Lua is named. */
    { "#!/bin/sh lua5.1", LUA_5_4 },
    { "#!/usr/bin/env luarocks", LUA_5_4 },
    { "#!/usr/bin/env", LUA_5_4 },
    { "#!", LUA_5_4 },
    { "# lua5.1", LUA_5_4 },
    { "\\n--#!/usr/bin/env lua5.1", LUA_5_4 },
};

START_TEST(first_line_chooses_the_lua)
{
    link_as("lua5.1", luas_use(LUA_5_1));
    link_as("lua", luas_use(LUA_5_2));
    link_as("lua5.3", luas_use(LUA_5_3));
    link_as("lua5.4", luas_use(LUA_5_4));
    output_of("printf \"%s\\n%s\" >s.lua", first_lines[_i].line, BODY);
    assert_runs_under(first_lines[_i].version, ON_OWN_PATH PROFILED " s.lua");
}
END_TEST

START_TEST(compiled_script_chooses_its_lua)
{
    link_as(text_of("lua%s", luas_number(_i)), luas_use(_i));
    write_file("s.lua", BODY);
    output_of("$LUA -e 'io.write(string.dump(loadfile \"s.lua\"))' >s.luac");
    assert_runs_under(_i, ON_OWN_PATH PROFILED " s.luac");
}
END_TEST

START_TEST(debians_launcher_chooses_for_itself)
{
    luas_use(LUA_5_2);
    test_needs("lua-any", "command -v lua-any");
    write_file("s.lua",
               text_of("#!/usr/bin/env lua-any\n-- Lua-Versions: 5.2\n-- Lua-Root: %s/lua\n%s",
                       output_of("printf %%s \"$PWD/bin\""), BODY));
    link_as("lua5.2", getenv("LUA"));
    assert_runs_under(LUA_5_2, PROFILED " s.lua");
}
END_TEST

START_TEST(script_from_a_pipe_is_left_for_lua_to_read)
{
    write_file("s.lua", "#!/usr/bin/env lua5.1\n" BODY);
    assert_runs_under(LUA_5_4, "cat s.lua | " PROFILED " -");
    assert_runs_under(LUA_5_4, "cat s.lua | " PROFILED " /dev/stdin");
}
END_TEST

START_TEST(missing_version_is_not_replaced_by_another)
{
    link_as("lua5.4", LUA_PROGRAM);
    link_as("lua", LUA_PROGRAM);
    write_file("s.lua", "#!/usr/bin/env lua5.1\n" BODY);
    assert_refused(run_command(ON_OWN_PATH "$LUATOP s.lua"), 127,
                   "s.lua asks for lua5.1, and there is no Lua 5.1 on PATH");
    assert_runs_under(LUA_5_4, ON_OWN_PATH PROFILED " --lua lua5.4 s.lua");
    write_file("s.lua", "#!/usr/bin/env luajit\n" BODY);
    assert_refused(run_command(ON_OWN_PATH "$LUATOP s.lua"), 127,
                   "s.lua asks for luajit, and there is no LuaJIT 2.1 on PATH");
}
END_TEST

START_TEST(path_is_searched_in_order)
{
    /* The least wanted comes first. */
    static const struct {
        const char *name;
        enum lua_version version;
    } links[] = { { "lua51", LUA_5_1 },  { "lua-5.2", LUA_5_2 }, { "lua5.3", LUA_5_3 },
                  { "lua5.5", LUA_5_5 }, { "lua", LUA_5_1 },     { "lua54", LUA_5_4 } };
    write_file("s.lua", BODY);
    for (size_t i = 0; i < ARRAY_LENGTH(links); i++) {
        if (links[i].version == LUA_5_5 && !luas_has(LUA_5_5))
            continue;
        link_as(links[i].name, luas_use(links[i].version));
        assert_runs_under(links[i].version, ON_OWN_PATH PROFILED " s.lua");
    }
}
END_TEST

START_TEST(name_on_the_path_is_not_believed)
{
    link_as("lua54", luas_use(LUA_5_3));
    link_as("lua", LUA_PROGRAM);
    write_file("s.lua", BODY);
    assert_runs_under(LUA_5_4, ON_OWN_PATH PROFILED " s.lua");
    link_luajit_as("lua");
    link_as("lua5.1", luas_use(LUA_5_1));
    assert_runs_under(LUA_5_1, ON_OWN_PATH PROFILED " s.lua");
}
END_TEST

START_TEST(script_may_run_each_lua)
{
    write_file("s.lua",
               text_of("assert(os.execute [['%s' -e 'print(debug.gethook(), 1)']])", luas_use(_i)));
    luas_use(LUA_5_4);
    ck_assert_str_eq(run_like_plain_lua("", "s.lua").out, "nil\t1\n");
}
END_TEST

START_TEST(script_may_run_luajit)
{
    test_needs("luajit", "command -v luajit");
    write_file("s.lua", "assert(os.execute 'luajit -e \"print(1)\"')");
    ck_assert_str_eq(run_like_plain_lua("", "s.lua").out, "1\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lua_option_takes_each_version_whatever_the_script_names, 0,
                        LUA_VERSIONS);
    tcase_add_loop_test(tests, wrapper_of_each_version_is_accepted, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, stock_interpreter_is_known_by_its_contents, 0, LUA_VERSIONS);
    tcase_add_test(tests, other_programs_are_not_stock_interpreters);
    tcase_add_loop_test(tests, first_line_chooses_the_lua, 0, ARRAY_LENGTH(first_lines));
    tcase_add_loop_test(tests, compiled_script_chooses_its_lua, 0, LUA_VERSIONS);
    tcase_add_test(tests, debians_launcher_chooses_for_itself);
    tcase_add_test(tests, script_from_a_pipe_is_left_for_lua_to_read);
    tcase_add_test(tests, missing_version_is_not_replaced_by_another);
    tcase_add_test(tests, path_is_searched_in_order);
    tcase_add_test(tests, name_on_the_path_is_not_believed);
    tcase_add_loop_test(tests, script_may_run_each_lua, 0, LUA_VERSIONS);
    tcase_add_test(tests, script_may_run_luajit);
}
