#include "base/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOTS = 256
};

static bool allocate(struct map *map, size_t slots)
{
    *map = (struct map){ .entries = calloc(slots, sizeof *map->entries), .mask = slots - 1 };
    return map->entries != NULL;
}

bool map_init(struct map *map)
{
    return allocate(map, FIRST_SLOTS);
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){ 0 };
}

static bool grow(struct map *map)
{
    struct map grown;
    if (!allocate(&grown, (map->mask + 1) * 2))
        return false;
    for (size_t slot = 0; slot <= map->mask; slot++)
        if (map->entries[slot].key)
            *map_slot(&grown, map->entries[slot].key) = map->entries[slot];
    grown.count = map->count;
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map->count >= map->mask / 2 && !grow(map))
        return false;
    struct map_entry *entry = map_slot(map, key);
    map->count += entry->key == 0;
    *entry = (struct map_entry){ key, value };
    return true;
}

bool map_number(struct map *map, uint64_t key, uint32_t *number)
{
    if (!map->entries && !map_init(map))
        return false;
    const struct map_entry *entry = map_slot(map, key);
    *number = entry->key ? entry->value : (uint32_t)map->count;
    return entry->key || map_put(map, key, *number);
}

void map_remove(struct map *map, uint64_t key)
{
    size_t hole = (size_t)(map_slot(map, key) - map->entries);
    if (map->entries[hole].key == 0)
        return;
    /*
     * A search stops at an empty slot, so later entries whose search passes the gap move into it.
     */
    for (size_t slot = (hole + 1) & map->mask; map->entries[slot].key;
         slot = (slot + 1) & map->mask) {
        const size_t from_home = (slot - map_home(map, map->entries[slot].key)) & map->mask;
        if (from_home >= ((slot - hole) & map->mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole] = (struct map_entry){ 0 };
    map->count--;
}

void map_clear(struct map *map)
{
    memset(map->entries, 0, (map->mask + 1) * sizeof *map->entries);
    map->count = 0;
}

uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * MAP_MULTIPLIER;
    hash = (hash ^ (hash >> 32)) * MAP_MULTIPLIER + 1;
    hash ^= hash >> 29;
    return hash ? hash : 1;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    hash = hash_word(hash, length);
    while (length > 0) {
        uint64_t word = 0;
        const size_t taken = length < sizeof word ? length : sizeof word;
        memcpy(&word, next, taken);
        hash = hash_word(hash, word);
        next += taken;
        length -= taken;
    }
    return hash;
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}
