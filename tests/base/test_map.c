/* The hash table, against a plain array. */
#include "base/array.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    MOST_KEYS = 5000
};

/* Keys as they occur: counts, aligned addresses, and ones that differ only in their high bits. */
static const uint64_t strides[] = { 1, 208, 4096, UINT64_C(1) << 32 };

START_TEST(map_agrees_with_an_array)
{
    /* Few keys keep the table small, so that runs of entries wrap around its end. */
    const size_t keys = _i % 2 ? MOST_KEYS : 180;
    const uint64_t stride = strides[_i / 2];
    static uint32_t values[MOST_KEYS];
    struct map map;
    ck_assert(map_init(&map));
    uint64_t random = (uint64_t)_i;
    for (uint32_t step = 1; step <= 100000; step++) {
        const uint32_t index = random_below(&random, keys);
        values[index] = random_below(&random, 3) ? step : 0;
        if (!values[index])
            map_remove(&map, (index + 1) * stride);
        else if (!map_put(&map, (index + 1) * stride, step))
            ck_abort_msg("out of memory");
        if (step % 500 != 0)
            continue;
        size_t count = 0, wrong = 0;
        for (size_t i = 0; i < keys; i++) {
            count += values[i] != 0;
            wrong += map_get(&map, (i + 1) * stride) != values[i];
        }
        ck_assert_uint_eq(wrong, 0);
        ck_assert_uint_eq(map.count, count);
    }
    ck_assert_uint_lt(map.mask, 4 * keys);
    map_clear(&map);
    ck_assert_uint_eq(map.count, 0);
    ck_assert_uint_eq(map_get(&map, stride), 0);
    map_free(&map);
}
END_TEST

/* Functions are known by such hashes alone, so a collision would merge two rows. */
START_TEST(similar_inputs_have_different_hashes)
{
    struct map seen;
    ck_assert(map_init(&seen));
    size_t made = 0;
    unsigned char bytes[40] = { 0 };
    for (size_t length = 0; length <= sizeof bytes; length++) {
        made += map_put(&seen, hash_bytes(0, bytes, length), 1);
        for (size_t bit = 0; bit < 8 * length; bit++) {
            bytes[bit / 8] = (unsigned char)(1U << bit % 8);
            made += map_put(&seen, hash_bytes(0, bytes, length), 1);
            bytes[bit / 8] = 0;
        }
    }
    const uint64_t source = hash_bytes(0, "@a.lua", 6);
    for (uint64_t line = 0; line < 500; line++)
        for (uint64_t place = 0; place < 500; place++)
            made += map_put(&seen, hash_word(hash_word(source, line), place), 1);
    ck_assert_uint_gt(made, 250000);
    ck_assert_uint_eq(seen.count, made);
    map_free(&seen);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, map_agrees_with_an_array, 0, 2 * ARRAY_LENGTH(strides));
    tcase_add_test(tests, similar_inputs_have_different_hashes);
}
