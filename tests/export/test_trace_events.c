/* The trace format, as the trace model of Chrome DevTools reads it. */
#include <string.h>

#include "base/array.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("the DevTools trace model (.ci/readers)",
            "command -v node >/dev/null && test -d " READERS "/node_modules/@paulirish")

#define DEVTOOLS "node \"$SOURCE/tests/readers/trace.mjs\" " READERS " p.trace.json"

static const char *as_read(const struct snapshot *snapshot)
{
    write_snapshot(snapshot, "p.trace.json");
    output_of("iconv -f UTF-8 -t UTF-8 p.trace.json");
    return output_of(DEVTOOLS);
}

START_TEST(slices_nest_beside_the_heap)
{
    ck_assert_str_eq(as_read(specimen_slow(false)), "100 200  worker 0 / Lua state 1\n"
                                                    "  0 2000000 1946000  <main>\n"
                                                    "    380000 45000 5000  frame\n"
                                                    "      385000 40000 40000  autosave\n"
                                                    "    1381000 9000 9000  (garbage collector)\n"
                                                    "0 1000  Lua heap\n"
                                                    "425000 9000  Lua heap\n");
}
END_TEST

START_TEST(each_track_has_a_row_even_on_a_shared_thread)
{
    static struct slice slices[] = {
        { SLOW_FRAME, 0, 1000, 9000, 0, false },
        { SLOW_FRAME, 1, 5000, 9000, 0, false },
        { SLOW_THINK, 2, 1999, 8002, 0, false },
        { SLOW_PATHFIND, 2, 2500, 7501, 1, false },
        { SLOW_QUERY, TRACK_UNKNOWN, 1000, 5000, 0, false },
        { SLOW_QUERY, TRACK_UNKNOWN, 3000, 5000, 0, false },
    };
    struct snapshot *sketch = sketch_tracks(specimen_slow(false), 3, 1);
    sketch->tracks[1].tid = sketch->tracks[0].tid;
    sketch->slices = slices;
    sketch->slice_count = ARRAY_LENGTH(slices);
    sketch->heap_point_count = 1;
    ck_assert_str_eq(as_read(sketch), "100 200  worker 0 / Lua state 1\n"
                                      "  1 9 9  frame\n"
                                      "100 4194305  worker 0 / Lua state 2\n"
                                      "  5 9 9  frame\n"
                                      "101 202  worker 1 / Lua state 1\n"
                                      "  1 9 1  think\n"
                                      "    2 8 8  pathfind\n"
                                      "4194307 4194307  lua main.lua / finished states\n"
                                      "  1 5 5  query\n"
                                      "0 1000  Lua heap of state 1\n");
}
END_TEST

START_TEST(estimates_are_marked)
{
    assert_contains(as_read(specimen_slow(true)), " / Lua state 1 (estimated from samples)\n");
    assert_contains(read_file("p.trace.json"), "\"line\":1,\"estimate\":true}");
}
END_TEST

START_TEST(any_name_comes_back)
{
    struct snapshot *sketch = specimen_made_up(SPECIMEN_ODD_NAMES);
    static struct slice slices[100];
    sketch->slices = slices;
    for (uint32_t i = FUNCTION_FIRST_REAL; i < sketch->function_count; i++)
        slices[sketch->slice_count++] =
            (struct slice){ i, TRACK_UNKNOWN, i * UINT64_C(1000), 1000, 0, false };
    const char *read = as_read(sketch);
    assert_contains(read, text_of("  %s / Lua\n", sketch->command));
    for (uint32_t i = FUNCTION_FIRST_REAL; i < sketch->function_count; i++)
        assert_contains(read, text_of("  %u 1 1  %s\n", i, sketch->functions[i].name));
}
END_TEST

START_TEST(real_run_has_its_zones_and_its_heap)
{
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "for _ = 1, 3 do\n"
                        "  local _ <close> = luatop.zone 'level'\n"
                        "  local stop = os.clock() + 0.05\n"
                        "  repeat local garbage = {} until os.clock() > stop\n"
                        "end\n");
    output_of("$LUATOP -b -o p.trace.json s.lua 2>notices");
    const char *read = output_of(DEVTOOLS);
    assert_contains(read, " / Lua state 1");
    assert_contains(read, "  level\n");
    assert_contains(read, "  Lua heap\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, slices_nest_beside_the_heap);
    tcase_add_test(tests, each_track_has_a_row_even_on_a_shared_thread);
    tcase_add_test(tests, estimates_are_marked);
    tcase_add_test(tests, any_name_comes_back);
    tcase_add_test(tests, real_run_has_its_zones_and_its_heap);
}
