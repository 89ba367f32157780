#include "sample/fuzzing.h"

#include <check.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "profile/verify.h"
#include "support/sampled.h"
#include "support/seeded.h"

enum {
    ARENA_BYTES = 1 << 18,
    IMAGES = 1500,
    IMAGES_PER_PROFILE = 3, /* a new one must name every function again */
    MOST_BLOWS = 24,
};

static alignas(MEMORY_CACHE_BLOCK_BYTES) unsigned char arena[ARENA_BYTES];
static unsigned char intact[ARENA_BYTES];
static size_t arena_used;
static uint64_t random_state;

void *fuzzing_allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    if (size == 0 || arena_used + size > ARENA_BYTES)
        return NULL;
    void *fresh = arena + arena_used;
    arena_used += (size + 7) & ~(size_t)7;
    return block ? memcpy(fresh, block, old_size < size ? old_size : size) : fresh;
}

void fuzzing_seed(uint64_t seed)
{
    random_state = seed;
}

static uint64_t *random_word(void)
{
    return (uint64_t *)arena + random_below(&random_state, arena_used / sizeof(uint64_t));
}

static void strike(void)
{
    static const uint64_t extremes[] = { 0,          1,         INT32_MAX,
                                         UINT32_MAX, INT64_MAX, UINT64_MAX - 7,
                                         UINT64_MAX };
    /* The frames and threads were made last. */
    uint64_t *word = random_word(), *other = random_word();
    word = word > other ? word : other;
    switch (random_below(&random_state, 6)) {
    case 0:
        *word ^= UINT64_C(1) << random_below(&random_state, 64);
        break;
    case 1:
        *word = extremes[random_below(&random_state, sizeof extremes / sizeof *extremes)];
        break;
    case 2:
        *word = (uintptr_t)random_word();
        break;
    case 3:
        *word = (uintptr_t)(word - random_below(&random_state, 4)); /* often a cycle */
        break;
    case 4:
        *word = *random_word();
        break;
    default:
        ((unsigned char *)word)[random_below(&random_state, sizeof *word)] =
            (unsigned char)random_below(&random_state, 256);
    }
}

struct reader {
    struct stack_reader *reader;
    struct profile *profile;
    struct function_ids ids;
};

static void open_reader(struct reader *reader, const struct task *task)
{
    reader->reader = stack_reader_create(task);
    reader->profile = calloc(1, sizeof *reader->profile);
    ck_assert(reader->reader && reader->profile && profile_init(reader->profile, CONTENT_SAMPLES) &&
              function_ids_init(&reader->ids, reader->profile, false));
    profile_switch(reader->profile, profile_add_track(reader->profile));
    function_ids_begin_process(&reader->ids, getpid());
}

static bool take_sample(struct reader *reader)
{
    const bool is_split = random_below(&random_state, 2);
    enum walk_result result = stack_reader_read(reader->reader, false, is_split);
    if (result == WALK_WHOLE)
        result = stack_reader_identify(reader->reader, &reader->ids);
    ck_assert_int_ne(result, WALK_NO_MEMORY);
    if (result == WALK_TORN || stack_reader_finish_search(reader->reader))
        return false;
    profile_add_sample(reader->profile, reader->reader->stack, reader->reader->depth,
                       (struct duration){ 1000, 0 }, 1);
    return true;
}

/* Returns how many of its samples found the true stack. */
static uint64_t close_reader(struct reader *reader, const char *true_path)
{
    struct snapshot *snapshot = profile_snapshot(reader->profile, false);
    const char *fault;
    ck_assert(snapshot && snapshot_verify(snapshot, &fault));
    ck_assert_msg(!fault, "%s", fault);
    ck_assert_uint_eq(snapshot->notices, 0);
    const uint64_t right = count_samples(snapshot, true_path);
    snapshot_free(snapshot);
    function_ids_free(&reader->ids);
    profile_free(reader->profile);
    free(reader->profile);
    stack_reader_destroy(reader->reader);
    return right;
}

void fuzzing_run(const char *true_path, fuzzing_extra *extra)
{
    unsigned images_torn = 0, images_right = 0;
    struct tasks tasks = { 0 };
    ck_assert(tasks_update(&tasks, getpid()));
    struct task task = *tasks_find(&tasks, getpid());
    tasks_free(&tasks);
    task.stack.low =
        (uintptr_t)__builtin_frame_address(0); /* the reader's own frames hold copies */

    struct reader reader;
    open_reader(&reader, &task);
    ck_assert(take_sample(&reader));
    ck_assert_uint_eq(close_reader(&reader, true_path), 1);

    memcpy(intact, arena, arena_used);
    for (int image = 0; image < IMAGES; image += IMAGES_PER_PROFILE) {
        open_reader(&reader, &task);
        for (int i = 0; i < IMAGES_PER_PROFILE; i++) {
            for (uint32_t blows = 1 + random_below(&random_state, MOST_BLOWS) *
                                          random_below(&random_state, MOST_BLOWS);
                 blows > 0; blows--)
                strike();
            images_torn += !take_sample(&reader);
            if (extra)
                extra(reader.reader, &reader.ids, &random_state);
            memcpy(arena, intact, arena_used);
        }
        images_right += (unsigned)close_reader(&reader, true_path);
    }
    /* The damage must be neither too light nor too heavy to test anything. */
    ck_assert_uint_gt(images_torn, IMAGES / 20);
    ck_assert_uint_gt(images_right, IMAGES / 20);
}
