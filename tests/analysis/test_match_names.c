/* A base may have a function under a plainer name than its role, its metatable or its maker. */
#include <stdlib.h>

#include "analysis/match.h"
#include "base/array.h"
#include "support/sketch.h"
#include "support/suite.h"

static const struct {
    const char *base, *now;
    const char *base_text, *now_text; /* NULL for a C function, and "" for a lost text */
    bool is_same;
} names[] = {
    { "write", "file:write", NULL, NULL, true },
    { "file:write", "write", NULL, NULL, true },
    { "add", "lpeg-pattern.__add", NULL, NULL, true },
    { "for iterator", "ipairs iterator", NULL, NULL, true },
    { "producer", "coroutine.wrap closure", NULL, NULL, true },
    { "producer", "socket.protect closure", NULL, NULL, false },
    { "<anonymous>", "file.__gc", NULL, NULL, true },
    { "for iterator", "directory metatable:next", NULL, NULL, true },
    { "mime.b64", "mime.core.b64", NULL, NULL, true },
    { "_cqueues.create", "cqueues.create", NULL, NULL, true },
    { "math.type", "io.type", NULL, NULL, false },
    { "type", "math.type", NULL, NULL, false },
    { "tcp:close", "file:close", NULL, NULL, false },
    { "ipairs iterator", "utf8.codes iterator", NULL, NULL, false },
    { "<anonymous>", "it(\"a\")", "it 'a'", "it 'a'", true },
    { "visit", "apply(function)", "apply", "  apply", true },
    { "<anonymous>", "it(\"a\")", "", "", true },
    { "<anonymous>", "it(\"b\")", "it 'a'", "it 'b'", false },
    { "one", "two", "", "", false },
};

/* The last function is the one with this name. */
static const struct snapshot *profile_with(const char *name, const char *text)
{
    struct snapshot *sketch = sketch_new();
    const struct source *source = text ? sketch_source("a.lua", *text ? text : NULL) : NULL;
    sketch_call(sketch, TREE_ROOT, sketch_function(sketch, "coroutine.wrap", NULL, 0), 1, 1);
    const uint32_t function = sketch_function(sketch, name, source, text != NULL);
    sketch->functions[function].last_line = text != NULL;
    sketch_call(sketch, TREE_ROOT, function, 7, 1);
    return sketch_finish(sketch);
}

START_TEST(plainer_name_is_matched)
{
    size_t count;
    struct change *changes =
        match_functions(profile_with(names[_i].base, names[_i].base_text),
                        profile_with(names[_i].now, names[_i].now_text), &count);
    ck_assert_ptr_nonnull(changes);
    ck_assert_uint_eq(count, names[_i].is_same ? 2 : 3);
    free(changes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, plainer_name_is_matched, 0, ARRAY_LENGTH(names));
}
