#include "collector/calibration.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/sort.h"
#include "collector/allocations.h"
#include "collector/hooks.h"
#include "collector/switches.h"
#include "vm/check.h"

enum {
    ROUNDS_KEPT = 7,
    FIRST_ROUNDS = 3,
    WARM_UP_REPEATS = 40,
    REPEATS = 160,
    PERIOD_MS = 16,
    PERIOD_WORDS = 16 * 1024, /* a script with fewer events has little to subtract */
};

enum loop {
    LOOP_LUA_CALLS = 1,
    LOOP_C_CALLS,
    LOOP_SWITCHES,
    LOOP_SHORT_LINES, /* SHORT_LINES lines of one instruction */
    LOOP_LONG_LINE,   /* one line of LONG_LINE instructions */
    LOOP_LATE_LINES,  /* the short lines again, LATENESS instructions further into a function */
};

enum {
    INSTRUCTIONS_PER_CALL = 4,     /* in LOOP_LUA_CALLS, besides the call and its return */
    SWITCH_PARTS_PER_LUA_PART = 3, /* as sampling shows */
    SHORT_LINES = 5,
    SHORT_LINE_SEARCH = 8, /* their average `search`, as in struct instruction */
    LONG_LINE = 10,
    LATENESS = 50,
};

#define SHORT_LINES_LOOP "for i = 1, n do\n x = i + 1\n n = x\n x = i * 2\n n = i\n end"
#define EIGHT_MOVES "x = n x = n x = n x = n x = n x = n x = n x = n "

/*
 * This chunk returns one function for each value of enum loop, in that order. Lua calls are nested,
 * since a processor hides part of the hook's cost in a loop that only calls one empty function.
 */
static const char loops[] =
    "local c_function, wrap, yield = ...\n"
    "local function five_calls(n) if n < 2 then return n end\n"
    "  return five_calls(n - 1) + five_calls(n - 2) end\n"
    "local step = wrap(function() while true do yield() end end)\n"
    "return function(n) for _ = 1, n, 5 do five_calls(3) end end,\n"
    "function(n) for i = 1, n do n = c_function(i) end end,\n"
    "function(n) for _ = 1, n do step() end end,\n"
    "function(n, x) " SHORT_LINES_LOOP " end,\n"
    "function(n, x) for i = 1, n do x = i + 1 n = x x = i * 2 n = i"
    " x = i + 1 n = x x = i * 2 n = i x = i end end,\n"
    "function(n, x) if x then " EIGHT_MOVES EIGHT_MOVES EIGHT_MOVES EIGHT_MOVES EIGHT_MOVES
        EIGHT_MOVES "end " SHORT_LINES_LOOP " end\n";

struct calibration {
    lua_State *state;
    lua_State *plain, *hooked; /* each holds its own copy of the loops */
    struct ring *ring;         /* read by nobody */
    struct collector_group *group;
    struct collector *collector;
    uint32_t rounds[COST_COUNT][ROUNDS_KEPT];
    size_t round_count;
};

static int c_function(lua_State *L)
{
    lua_pushinteger(L, luaL_checkinteger(L, 1) + 1);
    return 1;
}

static bool load_loops(lua_State *L, int coroutine_library, lua_State *thread)
{
    if (luaL_loadstring(thread, loops) != LUA_OK)
        return false;
    api_push_function(L, c_function);
    lua_getfield(L, coroutine_library, "wrap");
    lua_getfield(L, coroutine_library, "yield");
    lua_xmove(L, thread, 3);
    return api_pcall(thread, 3, LUA_MULTRET, 0) == LUA_OK;
}

/* The registry keeps it alive. */
static lua_State *new_thread(lua_State *L)
{
    lua_State *thread = lua_newthread(L);
    api_register(L, thread);
    return thread;
}

/* Runs protected. */
static int set_up(lua_State *L)
{
    struct calibration *calibration = lua_touserdata(L, 1);
    api_open_coroutines(L);
    const int library = lua_gettop(L);
    calibration->plain = new_thread(L);
    calibration->hooked = new_thread(L);
    vm_facts.set_hook(calibration->hooked, hooks_own(HOOK_CALLS), hooks_mask(0), 0);
    if (!load_loops(L, library, calibration->plain) || !load_loops(L, library, calibration->hooked))
        lua_error(L);
    return 0;
}

static bool prepare(struct calibration *calibration, bool tsc)
{
    calibration->ring = ring_map_private();
    calibration->state = vm_private_state();
    if (!calibration->ring || !calibration->state)
        return false;
    calibration->ring->tsc = tsc;
    calibration->ring->collecting = true;
    calibration->group = group_create_with_ring(NULL, calibration->ring);
    if (calibration->group)
        calibration->collector = collector_create(calibration->state, calibration->group);
    if (!calibration->collector)
        return false;
    calibration->collector->state = COLLECTOR_COLLECTING;
    struct stream *stream = collector_stream(calibration->collector);
    stream->touched = RING_WORDS;
    stream->window = 0;
    stream->stride = RING_LONGEST_STRIDE;

    return api_protect(calibration->state, set_up, calibration);
}

/* NULL when memory runs out. */
static struct calibration *calibration_create(bool tsc)
{
    struct calibration *calibration = calloc(1, sizeof *calibration);
    if (calibration && prepare(calibration, tsc))
        return calibration;
    calibration_destroy(calibration);
    return NULL;
}

void calibration_destroy(struct calibration *calibration)
{
    if (!calibration)
        return;
    if (calibration->collector)
        collector_detach(calibration->collector);
    if (calibration->state)
        lua_close(calibration->state);
    free(calibration->collector);
    group_destroy(calibration->group);
    if (calibration->ring)
        ring_unmap(calibration->ring);
    free(calibration);
}

static int64_t time_loop(const struct calibration *calibration, lua_State *thread, enum loop loop,
                         int repeats)
{
    calibration->ring->head = 0;
    if (vm_runs_luajit()) /* both threads have the same hook */
        vm_facts.set_hook(thread, hooks_own(HOOK_CALLS),
                          thread == calibration->hooked ? hooks_mask(0) : 0, 1);
    lua_pushvalue(thread, (int)loop);
    lua_pushinteger(thread, repeats);
    const uint64_t start = clock_read(calibration->ring->tsc);
    if (api_pcall(thread, 1, 0, 0) != LUA_OK)
        api_pop(thread, 1);
    return (int64_t)(clock_read(calibration->ring->tsc) - start);
}

/*
 * The cost of one repeat, times COST_SCALE. A run of no repeats is subtracted, to leave out the
 * cost of starting the loop.
 */
static int64_t cost_of(const struct calibration *calibration, lua_State *thread, enum loop loop,
                       uint16_t stopwatch_intervals)
{
    /* A function gets a full budget when it first runs, so that must come first. */
    if (calibration->round_count == 0)
        time_loop(calibration, thread, loop, 1);
    functions_set_budgets(collector_functions(calibration->collector), stopwatch_intervals);
    time_loop(calibration, thread, loop, WARM_UP_REPEATS);
    const int64_t starting = time_loop(calibration, thread, loop, 0);
    return (time_loop(calibration, thread, loop, REPEATS) - starting) * COST_SCALE / REPEATS;
}

static int64_t overhead_of(const struct calibration *calibration, enum loop loop)
{
    return cost_of(calibration, calibration->hooked, loop, 0) -
           cost_of(calibration, calibration->plain, loop, 0);
}

static void measure_calls(const struct calibration *calibration, int64_t costs[COST_COUNT])
{
    vm_facts.set_hook(calibration->hooked, hooks_own(HOOK_CALLS), hooks_mask(0), 0);
    costs[COST_LUA_CALL] = overhead_of(calibration, LOOP_LUA_CALLS);
    costs[COST_C_CALL] = overhead_of(calibration, LOOP_C_CALLS);
    costs[COST_SWITCH] = overhead_of(calibration, LOOP_SWITCHES) - 2 * costs[COST_C_CALL];
    costs[COST_STAMP] =
        (cost_of(calibration, calibration->hooked, LOOP_LUA_CALLS, BUDGET_INTERVALS) -
         cost_of(calibration, calibration->hooked, LOOP_LUA_CALLS, 0)) /
        2;
}

static void measure_steps(const struct calibration *calibration, unsigned extras,
                          int64_t costs[COST_COUNT])
{
    vm_facts.set_hook(calibration->hooked, hooks_for_steps(extras), hooks_mask(extras), 1);
    const int64_t plain_line = cost_of(calibration, calibration->plain, LOOP_LONG_LINE, 0);
    const int64_t long_line =
        cost_of(calibration, calibration->hooked, LOOP_LONG_LINE, 0) - plain_line;
    costs[COST_SIMPLE] = plain_line / LONG_LINE;
    costs[COST_PLAIN_CALL] = cost_of(calibration, calibration->plain, LOOP_LUA_CALLS, 0) -
                             INSTRUCTIONS_PER_CALL * costs[COST_SIMPLE];
    /* A yield is a long jump, after which the processor mispredicts the way back into Lua code. */
    costs[COST_PLAIN_SWITCH] =
        cost_of(calibration, calibration->plain, LOOP_SWITCHES, 0) / SWITCH_PARTS_PER_LUA_PART;
    vm_allow_hook(calibration->hooked, false);
    costs[COST_TRAP] = overhead_of(calibration, LOOP_SHORT_LINES) / SHORT_LINES;
    vm_allow_hook(calibration->hooked, true);
    if (extras & EXTRA_OPCODES) { /* a step is one instruction, so one cost covers both */
        costs[COST_STEP] = long_line / LONG_LINE;
        return;
    }
    const int64_t short_line = overhead_of(calibration, LOOP_SHORT_LINES) / SHORT_LINES;
    costs[COST_INSTRUCTION] = (long_line - short_line) / (LONG_LINE - 1);
    costs[COST_SEARCH] =
        (overhead_of(calibration, LOOP_LATE_LINES) / SHORT_LINES - short_line) / LATENESS;
    costs[COST_STEP] =
        short_line - costs[COST_INSTRUCTION] - SHORT_LINE_SEARCH * costs[COST_SEARCH];
}

static void *allocate_nothing(void *context, void *block, size_t old_size, size_t size)
{
    (void)block, (void)old_size, (void)size;
    return context;
}

static int64_t measure_block(const struct calibration *calibration)
{
    struct collector *collector = calibration->collector;
    collector->inner_for_allocations = (struct allocator){ allocate_nothing, collector };
    calibration->ring->head = 0;
    const uint64_t start = clock_read(calibration->ring->tsc);
    for (int i = 0; i < REPEATS; i++)
        allocations_allocate(collector, NULL, LUA_TTABLE, sizeof(void *));
    return (int64_t)(clock_read(calibration->ring->tsc) - start) * COST_SCALE / REPEATS;
}

static void measure_round(struct calibration *calibration, unsigned extras)
{
    /* Its one writer stays the same, so no reader need hear that the thread has changed. */
    calibration->collector->writer->thread = thread_identity();
    switches_take_turn(calibration->collector);
    int64_t costs[COST_COUNT] = { 0 };
    measure_calls(calibration, costs);
    if (extras & (EXTRA_LINES | EXTRA_OPCODES))
        measure_steps(calibration, extras, costs);
    if (extras & EXTRA_MEMORY)
        costs[COST_BLOCK] = measure_block(calibration);

    const size_t slot = calibration->round_count++ % ROUNDS_KEPT;
    for (size_t i = 0; i < COST_COUNT; i++)
        calibration->rounds[i][slot] = (uint32_t)MIN(MAX(costs[i], 0), INT32_MAX);
}

static int compare_costs(const void *left, const void *right)
{
    return sort_compare(*(const uint32_t *)left, *(const uint32_t *)right);
}

static uint32_t median(const uint32_t rounds[ROUNDS_KEPT], size_t round_count)
{
    const size_t count = MIN(round_count, ROUNDS_KEPT);
    uint32_t sorted[ROUNDS_KEPT];
    memcpy(sorted, rounds, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_costs);
    return sorted[(count - 1) / 2];
}

/* Whether there has been enough to subtract since the last time. */
static bool is_due(struct stream *stream)
{
    if (!stream->has_costs)
        return true;
    if (stream->head - stream->calibrated_head < PERIOD_WORDS)
        return false;
    stream->calibrated_head = stream->head;
    return clock_monotonic_ns() - stream->calibrated_ns >= PERIOD_MS * NS_PER_MS;
}

void calibration_keep_current(struct collector_group *group, struct stream *stream)
{
    if (!is_due(stream) || pthread_mutex_trylock(&group->calibration_lock) != 0)
        return;
    stream->has_costs = true;
    stream->calibrated_ns = clock_monotonic_ns();
    if (!group->calibration)
        group->calibration = calibration_create(stream->tsc);
    struct calibration *calibration = group->calibration;
    struct costs_message message = { .type = MESSAGE_COSTS };
    if (calibration) {
        do
            measure_round(calibration, stream->extras);
        while (calibration->round_count < FIRST_ROUNDS);
        for (size_t i = 0; i < COST_COUNT; i++)
            message.costs[i] = median(calibration->rounds[i], calibration->round_count);
    }
    pthread_mutex_unlock(&group->calibration_lock);
    if (calibration)
        stream_send(stream, &(struct message_part){ &message, sizeof message }, 1);
    else
        stream_out_of_memory(stream);
}
