/* Reading the names of functions from one line of source. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "profile/source_names.h"
#include "support/command.h"
#include "support/seeded.h"
#include "support/suite.h"

static const struct {
    const char *line, *names; /* each in angle brackets */
} examples[] = {
    { "local function f(x)", "<f>" },
    { "function a.b.c:d()", "<a.b.c:d>" },
    { "\tfunction  a . b : c ()\r\n", "<a.b:c>" },
    { "\xEF\xBB\xBF"
      "function M.f(self)",
      "<M.f>" },
    { "M.f = function(self)", "<M.f>" },
    { "local f=function() end local g=function() end", "<f><g>" },
    { "t = { on_click = function() end, function() end }", "<on_click><>" },
    { "x = call(function() end)", "<>" },
    { "if x == function() end or y ~= function() end or z >= function() end", "<><><>" },
    { "return function()", "<>" },
    { "function --[[ old ]] new()", "<new>" },
    { "local s = 'function a()' .. \"\\\"function b()\" -- function c()", "" },
    { "x = [==[ ]] function a() ]==] function b()", "<b>" },
    { "functional = my_function(function_)", "" },
    { "local constant <const> = function()", "<constant>" },
    { "", "" },
};

START_TEST(line_gives_these_names)
{
    const char *text = examples[_i].line, *names = "";
    struct source_names line = { text, text + strlen(text) };
    for (char name[SNAPSHOT_NAME_SIZE]; source_names_next(&line, name);)
        names = text_of("%s<%s>", names, name);
    assert_same_text(text, names, examples[_i].names);
}
END_TEST

START_TEST(any_bytes_give_only_names)
{
    static const char *const pieces[] = {
        "function", "function ", " ",
        "=",        "==",        ".",
        ":",        "[",         "]",
        "[[",       "]]",        "--",
        "'",        "\"",        "\\",
        "(",        "\xFF",      "\n",
        "a",        "<const>",   "a_name_that_is_rather_long_and_soon_overflows.",
    };
    uint64_t random = 0;
    size_t found = 0;
    for (int round = 0; round < 50000; round++) {
        char text[4096] = "", *end = text;
        for (uint32_t left = random_below(&random, 12); left > 0; left--) {
            const char *piece = pieces[random_below(&random, ARRAY_LENGTH(pieces))];
            for (int times = random_below(&random, 8) ? 1 : 7; times > 0; times--)
                end = stpcpy(end, piece);
        }
        /* With no terminator, so that a sanitizer sees any read past the end. */
        const size_t length = (size_t)(end - text);
        char *exact = memcpy(malloc(length + !length), text, length);
        struct source_names line = { exact, exact + length };
        for (char name[SNAPSHOT_NAME_SIZE]; source_names_next(&line, name); found += *name != 0)
            if (line.next > line.end || strlen(name) >= sizeof name ||
                name[strspn(name, "abcdefghijklmnopqrstuvwxyz_.:")])
                ck_abort_msg("%s gives %s", text, name);
        free(exact);
    }
    ck_assert_uint_gt(found, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, line_gives_these_names, 0, ARRAY_LENGTH(examples));
    tcase_add_test(tests, any_bytes_give_only_names);
}
