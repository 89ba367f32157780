#include "export/numbering.h"

#include <stdlib.h>

enum {
    SMALLEST_CAPACITY = 64
};

struct numbering_slot {
    uint64_t key;
    uint32_t number;
    bool taken;
};

static uint64_t scramble(uint64_t key)
{
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    key = (key ^ key >> 32) * golden_ratio;
    key = (key ^ key >> 32) * golden_ratio;
    return key ^ key >> 32;
}

static struct numbering_slot *slot_of(const struct numbering *numbering, uint64_t key)
{
    for (size_t i = scramble(key);; i++) {
        struct numbering_slot *slot = &numbering->slots[i & (numbering->capacity - 1)];
        if (!slot->taken || slot->key == key)
            return slot;
    }
}

static bool grow(struct numbering *numbering)
{
    struct numbering grown = *numbering;
    grown.capacity = numbering->capacity ? numbering->capacity * 2 : SMALLEST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < numbering->capacity; i++)
        if (numbering->slots[i].taken)
            *slot_of(&grown, numbering->slots[i].key) = numbering->slots[i];
    free(numbering->slots);
    *numbering = grown;
    return true;
}

bool numbering_get(struct numbering *numbering, uint64_t key, uint32_t *number)
{
    if (numbering->count >= numbering->capacity / 2 && !grow(numbering))
        return false;
    struct numbering_slot *slot = slot_of(numbering, key);
    if (!slot->taken)
        *slot = (struct numbering_slot){ key, numbering->count++, true };
    *number = slot->number;
    return true;
}

void numbering_free(struct numbering *numbering)
{
    free(numbering->slots);
    *numbering = (struct numbering){ 0 };
}

uint64_t numbering_text_key(const char *text)
{
    uint64_t key = 0;
    for (; *text; text++)
        key = scramble(key + (unsigned char)*text);
    return key;
}
