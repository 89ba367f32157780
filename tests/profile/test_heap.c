/* A heap's live, peak and growth bytes, against a list of blocks and a gc that is made up. */
#include <sys/param.h>

#include "base/clock.h"
#include "profile/heap_figures.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    BLOCKS = 300,
    OWNERS = 5,
    FIRST_ADDRESS = 0x7000000,
    SPACING = 208, /* so that the blocks lie in several pages */
};

struct model_block {
    uint64_t size; /* 0 while it is free */
    uint32_t function;
    bool white, is_live;
};

struct model {
    struct heap heap;
    struct model_block blocks[BLOCKS];
    uint64_t random, peak_bytes, peaks[OWNERS + 1];
    bool white;
};

static struct heap_block block_at(const struct model *model, size_t index)
{
    return (struct heap_block){ FIRST_ADDRESS + SPACING * index, model->blocks[index].size };
}

static uint64_t figure_of(const struct heap *heap, uint32_t function, enum metric metric)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < heap->owner_count; i++)
        for (size_t k = 0; k < HEAP_METRIC_COUNT; k++)
            if (heap->owners[i].origin.function == function && heap_metrics[k] == metric)
                sum += heap_figures_of(heap, i, HEAP_PART_LIVE | HEAP_PART_PEAK).values[k];
    return sum;
}

/* Of all functions if `function` is 0. */
static uint64_t live_bytes_of(const struct model *model, uint32_t function)
{
    uint64_t bytes = 0;
    for (const struct model_block *block = model->blocks; block < model->blocks + BLOCKS; block++)
        bytes += block->is_live && (!function || block->function == function) ? block->size : 0;
    return bytes;
}

static void note_peak(struct model *model)
{
    if (live_bytes_of(model, 0) <= model->peak_bytes)
        return;
    model->peak_bytes = live_bytes_of(model, 0);
    for (uint32_t function = 1; function <= OWNERS; function++)
        model->peaks[function] = live_bytes_of(model, function);
}

/* Frees a block, or allocates, grows or shrinks it. */
static void change_block(struct model *model)
{
    const size_t index = random_below(&model->random, BLOCKS);
    struct model_block *block = &model->blocks[index];
    const struct model_block old = *block;
    const uint32_t function = 1 + random_below(&model->random, OWNERS);
    if (old.size > 0)
        heap_release(&model->heap, block_at(model, index));
    if (old.size > 0 && random_below(&model->random, 3)) {
        *block = (struct model_block){ 0 };
        return;
    }
    block->size = 16 + random_below(&model->random, SPACING - 16);
    block->function = block->size > old.size ? function : old.function;
    block->white = old.size > 0 ? old.white : model->white;
    const struct heap_origin origin = { function, function, random_below(&model->random, 3) };
    ck_assert(
        heap_allocate(&model->heap, block_at(model, index), old.size > 0, model->white, origin));
}

/* The program goes on between the swap of the whites and the end of the sweep. */
static void collect(struct model *model)
{
    model->white = !model->white;
    for (uint32_t i = random_below(&model->random, 20); i > 0; i--)
        change_block(model);
    for (struct model_block *block = model->blocks; block < model->blocks + BLOCKS; block++)
        block->is_live |= block->size > 0 && block->white != model->white;
    ck_assert(heap_end_sweep(&model->heap, (struct heap_sweep){ .white = model->white }));
    note_peak(model);
}

static void take_census(struct model *model)
{
    heap_begin_census(&model->heap);
    for (size_t i = 0; i < BLOCKS; i++) {
        struct model_block *block = &model->blocks[i];
        block->is_live = block->size > 0 && random_below(&model->random, 2);
        block->white = model->heap.white;
        if (block->is_live)
            heap_count_block(&model->heap, block_at(model, i));
    }
    ck_assert(heap_end_census(&model->heap, 0));
    note_peak(model);
}

START_TEST(live_bytes_have_survived_and_the_peak_is_of_one_moment)
{
    static struct model model;
    model.random = (uint64_t)_i;
    ck_assert(heap_init(&model.heap));
    for (int round = 0; round < 200; round++) {
        for (uint32_t i = 20 + random_below(&model.random, 100); i > 0; i--)
            change_block(&model);
        (random_below(&model.random, 5) ? collect : take_census)(&model);
        for (uint32_t i = random_below(&model.random, 20); i > 0; i--)
            change_block(&model);
        for (uint32_t function = 1; function <= OWNERS; function++) {
            ck_assert_uint_eq(figure_of(&model.heap, function, METRIC_LIVE),
                              live_bytes_of(&model, function));
            ck_assert_uint_eq(figure_of(&model.heap, function, METRIC_PEAK), model.peaks[function]);
        }
    }
    heap_free(&model.heap);
}
END_TEST

enum {
    STEADY = 1,
    LEAKING,
    SWINGING,
    EARLY,
};

/* Gives the function one block of this size, in place of the one that it has. */
static void set_size(struct heap *heap, uint32_t function, uint64_t size, bool white)
{
    const uint64_t address = FIRST_ADDRESS + (uint64_t)SPACING * function;
    heap_release(heap, (struct heap_block){ address, figure_of(heap, function, METRIC_LIVE) });
    ck_assert(heap_allocate(heap, (struct heap_block){ address, size }, false, white,
                            (struct heap_origin){ function, function, 0 }));
}

START_TEST(only_a_leak_grows)
{
    const uint64_t interval_ns =
        (const uint64_t[]){ NS_PER_MS, NS_PER_SECOND, 60 * NS_PER_SECOND }[_i];
    struct heap heap = { 0 };
    ck_assert(heap_init(&heap));
    for (uint64_t cycle = 1; cycle <= 400; cycle++) {
        const bool white = cycle % 2;
        set_size(&heap, STEADY, 50000000, white);
        set_size(&heap, LEAKING, 1000 * cycle, white);
        set_size(&heap, SWINGING, 100000 + cycle % 3 * 1000000, white);
        set_size(&heap, EARLY, 100000 * MIN(cycle, 100), white);
        ck_assert(heap_end_sweep(&heap, (struct heap_sweep){ !white, 0, cycle * interval_ns }));
        ck_assert_uint_eq(figure_of(&heap, STEADY, METRIC_GROWTH), 0);
        if (cycle < 250)
            continue;
        ck_assert_uint_ge(figure_of(&heap, LEAKING, METRIC_GROWTH), 4000);
        ck_assert_uint_eq(figure_of(&heap, SWINGING, METRIC_GROWTH), 0);
        ck_assert_uint_eq(figure_of(&heap, EARLY, METRIC_GROWTH), 0);
    }
    heap_free(&heap);
}
END_TEST

START_TEST(held_census_outlasts_a_collection)
{
    struct heap heap = { 0 };
    const struct heap_block block = { FIRST_ADDRESS + SPACING, 100 };
    ck_assert(heap_init(&heap));
    set_size(&heap, STEADY, block.size, false);
    heap_begin_census(&heap);
    heap_count_block(&heap, block);
    ck_assert(heap_end_census(&heap, 1));
    heap_hold_census(&heap, true);
    heap_release(&heap, block);
    ck_assert(heap_end_sweep(&heap, (struct heap_sweep){ true, 0, NS_PER_SECOND }));
    ck_assert_uint_eq(heap_live_bytes(&heap), block.size);
    heap_hold_census(&heap, false);
    ck_assert_uint_eq(heap_live_bytes(&heap), 0);
    heap_free(&heap);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, live_bytes_have_survived_and_the_peak_is_of_one_moment, 0,
                        seed_count(8));
    tcase_add_loop_test(tests, only_a_leak_grows, 0, 3);
    tcase_add_test(tests, held_census_outlasts_a_collection);
}
