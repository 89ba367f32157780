/* The names that a text gives its functions, against those in the bytecode that Lua makes of it. */
#include <glob.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "profile/source_names.h"
#include "support/command.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "vm/identify.h"
#include "vm/objects.h"

static const struct {
    const char *text, *names; /* each in angle brackets */
} examples[] = {
    { "local function f(x) end", "<f>" },
    { "function a.b.c:d() end", "<a.b.c:d>" },
    { "\tfunction  a . b : c\r\n()\r\nend", "<a.b:c>" },
    { "function M.f(self) end M.g = function(self, ...) end", "<M.f><M.g>" },
    { "local f=function() end local g=function() end", "<f><g>" },
    { "t = { on_click = function() end, function() end; ['a b'] = function() end }",
      "<on_click><><a b>" },
    { "x = call(function() end) y = call { z = function() end }", "<call(function)><z>" },
    { "if x == function() end or y ~= function() end then z = y >= function() end end", "<><><>" },
    { "return function() local inner = function() end end", "<><inner>" },
    { "function --[[ old ]] new() end", "<new>" },
    { "local s = 'function a()' .. \"\\\"function b()\" -- function c()", "" },
    { "x = [==[ ]] function a()\n ]==] function b() end", "<b>" },
    { "functional = my_function(function_)", "" },
    { "local a <const>, b <const> = function() end, function() end return a, b", "<a><b>" },
    { "a, t.b, t[i] = f(1, 2), function() end, function() end", "<t.b><>" },
    { "M.long =\n  function\n(\n)\nend", "<M.long>" },
    { "t.h['get'] = function() end t.h[1] = function() end t[1].x = function() end",
      "<t.h.get><t.h[1]><x>" },
    { "get('a').x = function() end t[256] = function() end _ENV.y = function() end", "<x><><y>" },
    { "f = g or function() end h = c and function() end or function() end", "<f><><h>" },
    { "for i = 1, 2 do x = 0x1p-2 y = function() end end repeat z = function() end until z",
      "<y><z>" },
    { "x = 1; ::top:: y = function() end while x do x = nil end (f)().z = function() end",
      "<y><z>" },
    { "it('parses dates', function() end) e.x:on('data', 1, function() end, function() end)",
      "<it(\"parses dates\")><e.x:on(\"data\")><e.x:on(\"data\")>" },
    { "return table.sort(t, function() end, ...)", "<table.sort(function)>" },
    { "it('a' .. b, function() end) it(a or 'b', function() end) it(1, 'a', f or function() end)",
      "<it(function)><it(function)><it(function)>" },
    { "it(a == 1 and 'b' or 'c', function() end) if t.x then it('', function() end) end",
      "<it(function)><it(\"\")>" },
    { "it('\\'\\65\\x42\\z  \\u{e9}\\u{20AC}\\t\\\\', function() end) it([=[\n\\n]=], function() "
      "end)",
      "<it(\"'AB\u00e9\u20ac\t\\\")><it(\"\\n\")>" },
    { "(a or b)(function() end) f()(function() end) t[1](function() end) return (function() end)()",
      "<><><><>" },
    { "x = ('a'):gsub('.', function() end) require 'a'.b(function() end) t['c'](function() end)",
      "<gsub(\".\")><b(function)><t.c(function)>" },
    { "local a, b = coroutine.wrap(function() end), coroutine.create(function() end) return a",
      "<a><b>" },
    { "M.co = M.co or coroutine.create(function() end) t = { k = coroutine.wrap(function() end) }",
      "<M.co><k>" },
    { "x = coroutine.wrap(function() end)() y = f(coroutine.create(function() end))",
      "<coroutine.wrap(function)><coroutine.create(function)>" },
    { "ok = pcall(function() end) t[k] = coroutine.wrap(function() end)",
      "<pcall(function)><coroutine.wrap(function)>" },
    { "", "" },
};

static struct vm own_lua(void)
{
    return (struct vm){ vm_stock_layout(VM_LUA_5_4), NULL };
}

struct comparison_state {
    const char *label;
    const struct source *source;
    const struct source_function *functions;
    size_t count;
};

/* Bytecode shows a method wherever the first parameter is self, so the colon is not compared. */
static const char *without_colon(char *name)
{
    for (char *colon; (colon = strchr(name, ':'));)
        *colon = '.';
    return name;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the functions are nested */
static void compare_definition(void *context, const struct vm_definition *definition)
{
    const struct comparison_state *state = context;
    const struct vm_extent extent = vm_function_extent(own_lua(), definition->proto);
    char from_code[VM_NAME_SIZE], from_text[SNAPSHOT_NAME_SIZE] = "?";
    snprintf(from_code, sizeof from_code, "%s", definition->name);
    bool is_found = false;
    for (size_t i = 0; i < state->count && !is_found; i++) {
        if (memcmp(&state->functions[i].extent, &extent, sizeof extent) != 0)
            continue;
        source_names_spell(state->source, &state->functions[i], from_text);
        is_found = strcmp(without_colon(from_text), without_colon(from_code)) == 0;
    }
    if (!is_found)
        ck_abort_msg("%s:%u: the code says '%s', the text '%s'", state->label, extent.line,
                     from_code, from_text);
    vm_visit_definitions(own_lua(), definition->proto, 0, compare_definition, context);
}

/* Returns the names in the text, in order. */
static const char *compare_with_bytecode(const char *label, const char *path)
{
    const char *text = read_file(path), *names = "";
    const struct source source = { path, text, strlen(text) };
    size_t count;
    struct source_function *functions = source_names_index(&source, &count);
    lua_State *L = luaL_newstate();
    ck_assert_msg(luaL_loadfile(L, path) == LUA_OK, "%s", lua_tostring(L, -1));
    struct vm_closure closure;
    const struct vm_value chunk = { (uintptr_t)lua_topointer(L, -1), VM_TAG_LUA_CLOSURE };
    ck_assert(vm_read_closure(own_lua(), chunk, &closure));
    vm_visit_definitions(own_lua(), closure.code, 0, compare_definition,
                         &(struct comparison_state){ label, &source, functions, count });
    lua_close(L);
    for (size_t i = 0; i < count; i++) {
        char name[SNAPSHOT_NAME_SIZE];
        source_names_spell(&source, &functions[i], name);
        names = text_of("%s<%s>", names, name);
    }
    free(functions);
    return names;
}

START_TEST(text_gives_these_names)
{
    write_file("s.lua", examples[_i].text);
    assert_same_text(examples[_i].text, compare_with_bytecode(examples[_i].text, "s.lua"),
                     examples[_i].names);
}
END_TEST

START_TEST(long_label_is_cut_between_characters)
{
    write_file("s.lua", text_of("it('%099d\u20ac%0999d', function() end)", 0, 0));
    ck_assert_str_eq(compare_with_bytecode("long", "s.lua"), text_of("<it(\"%099d...\")>", 0));
}
END_TEST

START_TEST(text_and_bytecode_agree_on_real_libraries)
{
    static const char *const patterns[] = { "/usr/share/lua/5.1/pl/*.lua",
                                            "/usr/share/lua/5.1/luacheck/*.lua",
                                            "/usr/share/lua/5.1/busted/*.lua" };
    glob_t files;
    skip_unless(glob(patterns[_i], 0, NULL, &files) == 0, "needs Debian's Lua libraries");
    size_t length = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        length += strlen(compare_with_bytecode(files.gl_pathv[i], files.gl_pathv[i]));
    globfree(&files);
    ck_assert_uint_gt(length, 1000);
}
END_TEST

START_TEST(any_bytes_are_safe)
{
    static const char *const pieces[] = {
        "function", "function ",
        " ",        "=",
        "==",       ".",
        ":",        "[",
        "]",        "[[",
        "]]",       "--",
        "'",        "\"",
        "\\",       "(",
        ")",        ",",
        "\xFF",     "\n",
        "\r",       "a",
        "<const>",  "end ",
        "{",        "}",
        "1",        "do ",
        "#",        "a_name_that_soon_overflows_a_buffer.",
        "it('",     "',function()end)",
        "\\u{",     "\\x",
    };
    uint64_t random = 0;
    size_t found = 0;
    for (int round = 0; round < 80000; round++) {
        char text[8192] = "", *end = text;
        for (uint32_t left = random_below(&random, 24); left > 0; left--) {
            const char *piece = pieces[random_below(&random, ARRAY_LENGTH(pieces))];
            for (int times = random_below(&random, 8) ? 1 : 8; times > 0; times--)
                end = stpcpy(end, piece);
        }
        /* With no terminator, so that a sanitizer sees any read past the end. */
        const size_t length = (size_t)(end - text);
        char *exact = memcpy(malloc(length + !length), text, length);
        const struct source source = { "s.lua", exact, length };
        size_t count;
        struct source_function *functions = source_names_index(&source, &count);
        for (size_t i = 0; i < count; i++) {
            char name[SNAPSHOT_NAME_SIZE];
            source_names_spell(&source, &functions[i], name);
            found += *name != 0;
            if (strlen(name) >= sizeof name ||
                (i > 0 && functions[i].extent.line < functions[i - 1].extent.line))
                ck_abort_msg("%s gives %s", text, name);
        }
        free(functions);
        free(exact);
    }
    ck_assert_uint_gt(found, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, text_gives_these_names, 0, ARRAY_LENGTH(examples));
    tcase_add_loop_test(tests, text_and_bytecode_agree_on_real_libraries, 0, 3);
    tcase_add_test(tests, long_label_is_cut_between_characters);
    tcase_add_test(tests, any_bytes_are_safe);
}
