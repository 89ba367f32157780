#include "analysis/slow_cause.h"

#include <string.h>
#include <sys/param.h>

enum {
    USUAL_MARGIN = 8,      /* a call within an eighth of the usual is no slower than that */
    PREEMPTED_FACTOR = 20, /* preemption of this many times the growth outweighs any growth */
};

struct cause_search {
    const struct compared_path *paths;
    const struct function *functions;
    uint32_t count;
    bool has_grown; /* otherwise all of a path's time counts as its growth */
};

static uint64_t excess(uint64_t ns, uint64_t usual_ns)
{
    return ns - MIN(ns, usual_ns);
}

static uint64_t growth(const struct cause_search *search, uint32_t path)
{
    const struct compared_path *figures = &search->paths[path];
    return excess(figures->total_ns, search->has_grown ? figures->usual_total_ns : 0);
}

static uint64_t own_growth(const struct cause_search *search, uint32_t path)
{
    const struct compared_path *figures = &search->paths[path];
    return excess(figures->own_ns, search->has_grown ? figures->usual_own_ns : 0);
}

static const struct function *function_at(const struct cause_search *search, uint32_t path)
{
    return &search->functions[search->paths[path].function];
}

/* 0 if it has no callee. */
static uint32_t most_grown_callee(const struct cause_search *search, uint32_t path)
{
    uint32_t best = search->paths[path].first_child;
    for (uint32_t child = best; child; child = search->paths[child].next_sibling)
        if (growth(search, child) > growth(search, best))
            best = child;
    return best;
}

static bool is_within(const struct cause_search *search, uint32_t path, uint32_t top)
{
    while (path > top)
        path = search->paths[path].parent;
    return path == top;
}

/*
 * Growth that no one callee explains may still be one function's, such as the gc's beneath several
 * callers. Returns the most grown path of the function that grew most in its own code.
 */
static uint32_t most_grown_row(const struct cause_search *search, uint32_t top)
{
    uint32_t best = top;
    uint64_t most_ns = 0;
    for (uint32_t path = top; path < search->count; path++) {
        if (!is_within(search, path, top))
            continue;
        uint64_t row_ns = 0;
        for (uint32_t other = top; other < search->count; other++)
            if (search->paths[other].function == search->paths[path].function &&
                is_within(search, other, top))
                row_ns += own_growth(search, other);
        if (row_ns > most_ns ||
            (row_ns == most_ns && own_growth(search, path) > own_growth(search, best))) {
            best = path;
            most_ns = row_ns;
        }
    }
    return best;
}

/*
 * A path that calls rarely take is itself the news, whatever library functions and collections its
 * work consists of. It gives way only to a Lua function that has nearly all of its time.
 */
static uint32_t descend(const struct cause_search *search)
{
    for (uint32_t path = 0;;) {
        const uint32_t callee = most_grown_callee(search, path);
        const uint64_t whole_ns = growth(search, path), part_ns = growth(search, callee);
        if (search->paths[path].is_rare) {
            if (!callee || function_at(search, callee)->kind != FUNCTION_LUA ||
                part_ns < whole_ns - whole_ns / 5)
                return path;
        } else if (!callee || part_ns <= whole_ns / 2) {
            return most_grown_row(search, path);
        }
        path = callee;
    }
}

/*
 * `scheduler` is the innermost Lua file of a suspended stack. The libraries above it, such as that
 * of sockets, are known by the folder that Lua and LuaRocks install into.
 */
static bool is_library(const struct function *function, const struct source *scheduler)
{
    return function->kind != FUNCTION_LUA || function->source == scheduler ||
           strstr(function->source->file, "/share/lua/");
}

/* Goes up to the function that called the scheduler or, if that is the call itself, its callee. */
static uint32_t leave_scheduler(const struct cause_search *search, uint32_t path)
{
    while (path > 0 && function_at(search, path)->kind != FUNCTION_LUA &&
           search->paths[path].parent > 0)
        path = search->paths[path].parent;
    const struct source *scheduler = function_at(search, path)->source;
    if (scheduler == function_at(search, 0)->source)
        return path;
    while (search->paths[path].parent > 0 && is_library(function_at(search, path), scheduler))
        path = search->paths[path].parent;
    return path;
}

/* A busy machine stretches every call, so it is blamed only for those with little else to show. */
static bool is_preempted(const struct compared_call *compared, uint64_t grown_ns)
{
    const struct compared_path *whole = &compared->paths[0];
    const uint64_t preempted_ns = compared->call.parts_ns[PART_PREEMPTED];
    if (preempted_ns <= MAX(grown_ns, whole->total_ns / USUAL_MARGIN))
        return false;
    return grown_ns < whole->usual_total_ns / 2 || grown_ns < preempted_ns / PREEMPTED_FACTOR;
}

struct slow_cause slow_cause_of(const struct compared_call *compared,
                                const struct snapshot *snapshot)
{
    const struct compared_path *paths = compared->paths;
    const uint64_t grown_ns = excess(paths[0].total_ns, paths[0].usual_total_ns);
    const struct cause_search search = { paths, snapshot->functions, compared->call.node_count,
                                         grown_ns > paths[0].usual_total_ns / USUAL_MARGIN };
    uint32_t path = descend(&search);
    if (paths[path].suspended_ns > paths[path].total_ns / 2)
        path = leave_scheduler(&search, path);
    return (struct slow_cause){ path, paths[path].function, is_preempted(compared, grown_ns) };
}

bool slow_cause_find(struct slow_cause *out, const struct usual_index *index,
                     const struct slow_call *call)
{
    struct compared_call compared;
    if (!usual_call_compare(&compared, index, call))
        return false;
    *out = slow_cause_of(&compared, index->snapshot);
    usual_call_free(&compared);
    return true;
}

const char *slow_cause_name(struct slow_cause cause, const struct snapshot *snapshot)
{
    return cause.is_preempted ? "(preempted)" : snapshot->functions[cause.function].name;
}

const struct suspended_frame *slow_cause_of_suspension(const struct snapshot *snapshot,
                                                       const struct suspension *suspension)
{
    const struct suspended_frame *frames = &snapshot->suspended_frames[suspension->first_frame];
    const struct suspended_frame *innermost = NULL;
    for (uint32_t i = suspension->depth; i-- > 0;) {
        const struct function *function = &snapshot->functions[frames[i].function];
        if (!innermost && function->kind == FUNCTION_LUA)
            innermost = &frames[i];
        if (innermost && !is_library(function, snapshot->functions[innermost->function].source))
            return &frames[i];
    }
    return innermost ? innermost : &frames[suspension->depth - 1];
}
