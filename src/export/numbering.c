#include "export/numbering.h"

#include <string.h>

bool numbering_get(struct map *numbers, uint64_t key, uint32_t *number)
{
    if (!numbers->entries && !map_init(numbers))
        return false;
    const struct map_entry *entry = map_slot(numbers, key);
    *number = entry->key ? entry->value : (uint32_t)numbers->count;
    return entry->key || map_put(numbers, key, *number);
}

uint64_t numbering_text_key(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}
