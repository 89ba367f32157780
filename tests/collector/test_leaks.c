/* Finding a leak with --memory alone, on every Lua: what is live, what grows, and which line. */
#include <inttypes.h>

#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

enum {
    SCRATCH_LINE = 2,
    CACHE_LINE = 5,
    LISTENER_LINE = 8,
    CATALOG_LINE = 10,
};

/* It makes far more garbage than it leaks, and its largest table is steady. */
static const char server[] =
    "local listeners, cache, catalog = {}, {}, {}\n"
    "local function scratch() local t = {} for i = 1, 200 do t[i] = i end return t end\n"
    "local function render(id)\n"
    "  local buffer = scratch()\n"
    "  cache[id] = ('<li>'):rep(50 + id % 3, ''):gsub('^', id)\n"
    "end\n"
    "local function subscribe(id)\n"
    "  listeners[id] = function() return id end\n"
    "end\n"
    "for i = 1, 5000 do catalog[i] = { i, i } end\n"
    "for id = 1, 30000 do render(id) subscribe(id) end\n";

static struct line line_at(const struct snapshot *profile, uint32_t number)
{
    struct line sum = { 0 };
    for (const struct line *line = profile->lines; line < profile->lines + profile->line_count;
         line++) {
        if (line->line != number)
            continue;
        sum.allocs += line->allocs;
        sum.alloc_bytes += line->alloc_bytes;
        sum.live_bytes += line->live_bytes;
        sum.peak_bytes += line->peak_bytes;
        sum.growth_bytes += line->growth_bytes;
    }
    return sum;
}

static const struct snapshot *profile_of(enum lua_version version, const char *options,
                                         const char *code)
{
    luas_use(version);
    write_file("s.lua", code);
    output_of(PROFILED " --memory %s --lua \"$LUA\" s.lua", options);
    ck_assert_uint_eq(saved_profile()->notices, 0);
    return saved_profile();
}

START_TEST(leaking_lines_grow_and_no_other)
{
    const enum lua_version version = (enum lua_version)(_i % LUA_VERSIONS);
    const char *gc = _i < LUA_VERSIONS ? "" : "pcall(collectgarbage, 'generational') ";
    const struct snapshot *profile = profile_of(version, "", text_of("%s%s", gc, server));
    const struct line scratch = line_at(profile, SCRATCH_LINE),
                      cache = line_at(profile, CACHE_LINE),
                      listener = line_at(profile, LISTENER_LINE),
                      catalog = line_at(profile, CATALOG_LINE);
    ck_assert_uint_gt(scratch.alloc_bytes, 5 * cache.alloc_bytes);
    ck_assert_uint_lt(scratch.live_bytes, 5000);
    ck_assert_uint_lt(scratch.growth_bytes, listener.growth_bytes / 10);
    ck_assert_uint_gt(cache.live_bytes, UINT64_C(30000) * 200);
    ck_assert_uint_gt(cache.growth_bytes, listener.growth_bytes);
    ck_assert_uint_gt(listener.live_bytes, UINT64_C(30000) * 60);
    ck_assert_uint_gt(catalog.live_bytes, UINT64_C(5000) * 80);
    ck_assert_uint_eq(catalog.growth_bytes, 0);
    /* The C function has these bytes too, and the Lua function does not. */
    ck_assert_uint_gt(row(profile, "string.gsub")->metrics[METRIC_LIVE], UINT64_C(30000) * 200);
    ck_assert_uint_lt(row(profile, "render")->metrics[METRIC_LIVE], cache.live_bytes / 8);
}
END_TEST

/* Lua does not store its position before it makes a table, or in 5.1 a closure. */
START_TEST(each_line_has_its_own_blocks)
{
    static const unsigned allocs[] = { 0, 1, 0, 2, 1, 3, 0, 1, 1 };
    const struct snapshot *profile =
        profile_of((enum lua_version)(_i % LUA_VERSIONS), _i < LUA_VERSIONS ? "" : "--mode lines",
                   "collectgarbage 'stop' for i = 1, 1000 do\n"
                   "  local a = {}\n"
                   "  local n = i + 1\n"
                   "  local b = { n, n }\n"
                   "  local c = {}\n"
                   "  local d = { n, x = n }\n"
                   "  n = n + #d\n"
                   "  local e = {}\n"
                   "  c[1] = n\n"
                   "end\n");
    for (uint32_t i = 1; i < sizeof allocs / sizeof *allocs; i++) {
        const uint64_t count = line_at(profile, i + 1).allocs;
        ck_assert_msg(count == UINT64_C(1000) * allocs[i], "line %" PRIu32 " has %" PRIu64, i + 1,
                      count);
    }
}
END_TEST

/* The strings are many, since Lua 5.1 keeps a buffer of a good part of the longest. */
START_TEST(peak_is_of_the_fullest_moment)
{
    const struct snapshot *profile =
        profile_of((enum lua_version)_i, "",
                   "local function early() local t = {} "
                   "for i = 1, 30 do t[i] = string.char(i):rep(1e5) end return t end\n"
                   "local function late() local t = {} "
                   "for i = 1, 10 do t[i] = string.char(i):rep(1e5) end return t end\n"
                   "local function passing() local t = {} for i = 1, 5e5 do t[i] = i end end\n"
                   "collectgarbage 'stop' kept = early() passing() collectgarbage()\n"
                   "kept = nil collectgarbage() kept = late() collectgarbage()\n");
    ck_assert_uint_eq(line_at(profile, 1).peak_bytes / 100000, 30);
    ck_assert_uint_lt(line_at(profile, 1).live_bytes, 10000);
    ck_assert_uint_lt(line_at(profile, 2).peak_bytes, 1000);
    ck_assert_uint_eq(line_at(profile, 2).live_bytes / 100000, 10);
    ck_assert_uint_lt(line_at(profile, 3).peak_bytes, 1000);
}
END_TEST

/* Each format is asked for the figure that it is sorted by. */
START_TEST(formats_follow_the_chosen_figure)
{
    profile_of(LUA_5_4, "", server);
    const char *text = output_of("$LUATOP -b -r run.luatop -s growth -n 1 -o /dev/stdout");
    assert_matches(text, "Lua heap [0-9.]+ MiB, resident [0-9.]+ MiB; sorted by growth");
    assert_matches(text, "GROWTH +SHARE\n\\[C\\] +string.gsub .* [5-8][0-9]\\.[0-9]%\n");
    assert_matches(text, ", by growth.*\n\n.*\ns.lua:5 ");
    assert_matches(output_of("$LUATOP -r run.luatop -s live -f lines -o /dev/stdout"),
                   "^file,.*,incl_ns,alloc_bytes,live_bytes,allocs,peak_bytes,growth_bytes\r\ns."
                   "lua,5,render,");
    assert_contains(
        output_of("$LUATOP -r run.luatop -s peak -f folded -o /dev/stdout"),
        text_of(" %" PRIu64 "\n", row(saved_profile(), "string.gsub")->metrics[METRIC_PEAK]));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, leaking_lines_grow_and_no_other, 0, 2 * LUA_VERSIONS);
    tcase_add_loop_test(tests, each_line_has_its_own_blocks, 0, 2 * LUA_VERSIONS);
    tcase_add_loop_test(tests, peak_is_of_the_fullest_moment, 0, LUA_VERSIONS);
    tcase_add_test(tests, formats_follow_the_chosen_figure);
}
