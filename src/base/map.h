/* map.h - an open-addressed table from nonzero 64-bit keys to 32-bit values, and a hash. */
#ifndef LUATOP_BASE_MAP_H
#define LUATOP_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key; /* 0 in an empty slot, whose value is 0 too */
    uint32_t value;
};

/* At most half full, so every search ends. */
struct map {
    struct map_entry *entries;
    size_t mask; /* slots - 1 */
    size_t count;
};

bool map_init(struct map *map);
void map_free(struct map *map);

/* Adds or replaces. False, with the map unchanged, when memory runs out. */
bool map_put(struct map *map, uint64_t key, uint32_t value);

/*
 * Numbers keys 0, 1, 2... in the order in which they are first seen, so a new key gets the `count`
 * that the map had. The map may start as all zeros. False when memory runs out.
 */
bool map_number(struct map *map, uint64_t key, uint32_t *number);

void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);

#define MAP_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)((key * MAP_MULTIPLIER) >> 32) & map->mask;
}

/* The key's slot, or the empty one where it would go. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
    size_t slot = map_home(map, key);
    while (__builtin_expect(map->entries[slot].key != key, 0) && map->entries[slot].key != 0)
        slot = (slot + 1) & map->mask;
    return &map->entries[slot];
}

/* 0 for a key that is not there. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map_slot(map, key)->value;
}

/* These add data to a running hash. The result is never 0, so it can be a map's key. */
uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length);

/* Advances a random state, and draws a number from half of `mean` to one and a half times it. */
static inline uint64_t hash_jitter(uint64_t *random, uint64_t mean)
{
    *random = hash_word(*random, 0);
    return mean / 2 + *random % mean;
}

/* Collisions are as rare as between random 64-bit numbers, so the hash can stand for the text. */
uint64_t hash_text(const char *text);

#endif
