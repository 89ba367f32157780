/*
 * Tracing and sampling must give the same names. In a generated program each function calls the
 * next, so that one stack shows them all.
 */
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/sampled.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    SEEDS = 6,
    FORMS_PER_PROGRAM = 40
};

/* `@` stands for a number of its own. `add` puts functions on the list; `on` calls the next. */
static const char *const forms[] = {
    "local function f@() on() end add(f@)",
    "function g@() on() end add(g@)",
    "function M.inner:m@() on() end add(M.inner.m@)",
    "function M.e@(self) on() end add(M.e@)",
    "M.a@ = function(self) on() end add(M.a@)",
    "M.inner['k@'] = function() on() end add(M.inner.k@)",
    "M.inner[@] = function() on() end add(M.inner[@])",
    "local p@, q@ = function(_) on() end, function() on() end add(p@, q@)",
    "M.long@ =\n  function()\n    on()\n  end add(M.long@)",
    "local t@ = { key@ = function() on() end } add(t@.key@)",
    "local d@ = M.absent or function() on() end add(d@)",
    "add(function() on() end)",
    "M.it = function(_, f) add(f) end M.it('case @', function() on() end)",
    "M.on = function(_, _, f) add(f) end M:on(\"event\\t@\", function() on() end)",
    "M.co@ = coroutine.wrap(function() on() end) add(M.co@)",
    "function M.make@() return function() on() end end add(M.make@())",
    "add(({ function() on() end })[1])",
    "local function outer@() local inner@ = function() on() end inner@() end add(outer@)",
    "add(function() local visit@ = (function() return function(_) on() end end)() visit@() end)",
    "add(function() local _ = setmetatable({}, { __add = function(_) on() end }) + 1 end)",
    "add(function() local _ = setmetatable({}, { __index = pcall, __call = on }).x end)",
    "add(function() for _ in coroutine.wrap(on) do end end)",
    "add(function() table.sort({ 1, 2 }, function(_) on() end) end)",
    "add(function() local alias = string.gsub alias('a', 'a', on) end)",
    "string.x@ = xpcall add(function() string.x@(on, print) end)",
    "M.protect@ = pcall add(function() M.protect@(on) end)",
};

/* How m.lua comes to run, and so what the sampler can know of its functions. */
static const char *const loaders[] = {
    "chunk = loadfile 'm.lua' package.loaded.m = chunk()",
    "require 'm' collectgarbage()",                          /* the text alone */
    "chunk = load(io.open('m.lua'):read 'a', '=m') chunk()", /* the bytecode alone */
    "chunk = load(string.dump(load(io.open('m.lua'):read 'a', '=m'), true)) chunk()", /* stripped */
};

static const char driver[] = "local list, count = {}, 0\n"
                             "function add(...) for _, f in ipairs { ... } do list[#list + 1] = f "
                             "end end\n"
                             "local function rest() repeat until io.open 'go' end\n"
                             "function on()\n"
                             "  count = count + 1 local step = list[count] or rest step()\n"
                             "end\n";

static const char *generate(uint64_t random)
{
    const char *text = "local M = { inner = {} }\n";
    for (int number = 1; number <= FORMS_PER_PROGRAM; number++) {
        for (const char *rest = forms[random_below(&random, ARRAY_LENGTH(forms))]; *rest;) {
            const int length = (int)strcspn(rest, "@");
            text = rest[length] ? text_of("%s%.*s%d", text, length, rest, number)
                                : text_of("%s%s", text, rest);
            rest += length + (rest[length] != '\0');
        }
        text = text_of("%s%s", text, random_below(&random, 2) ? "\n" : " -- function x()\r\n");
    }
    return text_of("%sreturn M", text);
}

/* The names and positions on the path to `rest`, a line each. */
static const char *path_to_rest(const struct snapshot *profile)
{
    uint32_t node = 0;
    while (&profile->functions[profile->nodes[node].function] != row(profile, "rest"))
        node++;
    const char *text = "";
    for (char position[SNAPSHOT_POSITION_SIZE]; node; node = profile->nodes[node].parent) {
        const struct function *function = &profile->functions[profile->nodes[node].function];
        text = text_of("%s %s\n%s", function->name, function_position(function, position), text);
    }
    return text;
}

START_TEST(tracing_and_sampling_give_the_same_names)
{
    write_file("m.lua", generate((uint64_t)_i));
    const char *loader = loaders[_i % ARRAY_LENGTH(loaders)];
    struct sampler *sampler = start_sampling(start_script(text_of("%s%s on()", driver, loader)));
    const char *sampled = path_to_rest(await_samples(sampler, "*;rest*", 1));
    write_file("go", "");
    ck_assert_int_eq(run_command(PROFILED " s.lua").status, 0);
    assert_same_text(loader, sampled, path_to_rest(saved_profile()));
    ck_assert_uint_gt(strlen(sampled), 20 * (size_t)FORMS_PER_PROGRAM);
}
END_TEST

START_TEST(module_that_hands_on_another_does_not_name_its_functions)
{
    test_needs("lua-socket", "$LUA -l socket -e ''");
    struct sampler *sampler =
        start_sampling(start_script("require 'socket'.sleep(tonumber(... or 100))"));
    await_samples(sampler, "<main>;socket.core.sleep", 1);
    ck_assert_int_eq(run_command(PROFILED " s.lua 0").status, 0);
    ck_assert_uint_eq(row(saved_profile(), "socket.core.sleep")->metrics[METRIC_CALLS], 1);
}
END_TEST

/* Only their places among the parent's children tell these apart. */
START_TEST(twins_on_one_line_have_their_own_names)
{
    struct sampler *sampler = start_sampling(
        start_script("local one, two = function(f, g) f(g) end, function(f, g) f(g) end\n"
                     "local function rest() while true do end end\n"
                     "pcall(one, two, rest)"));
    await_samples(sampler, "<main>;pcall;one;two;rest", 1);
}
END_TEST

#define EXPORTED "package.loadlib(package.cpath, 'binding_exported')"

static const struct {
    const char *code, *name; /* the code calls `rest` through the C function with this name */
} c_functions[] = {
    { "binding.object:visit(rest)", "shape:visit" },
    { "alias = binding.object.visit alias(rest)", "shape:visit" },
    { "local _ = binding.object + rest", "shape.__add" },
    { "debug.getregistry().Box = { __add = getmetatable(binding.object).__add } local _ = "
      "binding.object + rest",
      "__add" },
    { "binding.rows()(rest)", "binding.rows iterator" },
    { "binding.first = binding.guard() binding.guard()(rest)", "binding.guard closure" },
    { "binding.right(rest)", "binding closure" },
    { "package.searchers[1] = binding.left binding.right(rest)", "binding closure" },
    { EXPORTED "(rest)", "binding_exported" },
    { "api = { run = " EXPORTED " } local f = api.run f(rest)", "api.run" },
    { "run = " EXPORTED " sandbox = { alias = run } sandbox.alias(rest)", "run" },
    { "local f = " EXPORTED " debug.getregistry().Job = { __index = { run = f } } f(rest)",
      "Job:run" },
    { "first = coroutine.wrap(print) coroutine.wrap(rest)()", "coroutine.wrap closure" },
    { "for _ in ipairs(setmetatable({}, { __index = rest })) do end", "ipairs iterator" },
};

/* Sampling shows `callers` beneath `rest`, and tracing counts one call of `name`. */
static void assert_named(const char *code, const char *callers, const char *name)
{
    struct sampler *sampler = start_sampling(
        start_script(text_of("package.cpath = [[" BUILD_DIR "/tests/lua/binding.so]]\n"
                             "local binding = require 'binding'\n"
                             "local function rest() repeat until io.open 'go' end\n%s",
                             code)));
    await_samples(sampler, text_of("<main>;%s;rest*", callers), 1);
    write_file("go", "");
    ck_assert_int_eq(run_command(PROFILED " s.lua").status, 0);
    ck_assert_uint_eq(row(saved_profile(), name)->metrics[METRIC_CALLS], 1);
}

START_TEST(c_function_goes_by_its_metatable_or_maker)
{
    assert_named(c_functions[_i].code, c_functions[_i].name, c_functions[_i].name);
}
END_TEST

START_TEST(wrapped_c_function_goes_by_its_wrapper)
{
    assert_named("binding.protect(rest)", "binding.protect;binding.protect closure",
                 "binding.protect closure");
}
END_TEST

START_TEST(standard_iterators_go_by_their_makers)
{
    write_file("s.lua", "local gmatch = string.gmatch\n"
                        "function string.gmatch(...) return gmatch(...) end\n"
                        "for _ in ('a b'):gmatch '%a' do end\n"
                        "for _ in utf8.codes 'a' do end\n"
                        "io.lines 's.lua'() io.open 's.lua':lines()()");
    ck_assert_int_eq(run_command(PROFILED " s.lua").status, 0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "string.gmatch iterator")->metrics[METRIC_CALLS], 3);
    ck_assert_uint_eq(row(profile, "utf8.codes iterator")->metrics[METRIC_CALLS], 2);
    ck_assert_uint_eq(row(profile, "io.lines iterator")->metrics[METRIC_CALLS], 2);
    ck_assert_uint_eq(row(profile, "file:lines")->metrics[METRIC_CALLS], 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tracing_and_sampling_give_the_same_names, 0,
                        SEEDS * ARRAY_LENGTH(loaders));
    tcase_add_test(tests, module_that_hands_on_another_does_not_name_its_functions);
    tcase_add_loop_test(tests, c_function_goes_by_its_metatable_or_maker, 0,
                        ARRAY_LENGTH(c_functions));
    tcase_add_test(tests, wrapped_c_function_goes_by_its_wrapper);
    tcase_add_test(tests, standard_iterators_go_by_their_makers);
    tcase_add_test(tests, twins_on_one_line_have_their_own_names);
}
