#include "profile/aborts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

/* The counts come from the profiled process. They stop here, so that no sum of them overflows. */
static const uint64_t largest_count = UINT32_MAX;

void aborts_free(struct aborts *aborts)
{
    for (size_t i = 0; i < aborts->count; i++) {
        free((char *)aborts->items[i].file);
        free((char *)aborts->items[i].reason);
    }
    free(aborts->items);
    map_free(&aborts->by_key);
}

uint64_t aborts_key(const struct trace_abort *item)
{
    const uint64_t lines = (uint64_t)item->function_line << 32 | item->line;
    return hash_word(hash_word(hash_text(item->file), lines), hash_text(item->reason));
}

static bool append(struct aborts *aborts, const struct trace_abort *item, uint64_t key)
{
    char *file = strdup(item->file), *reason = strdup(item->reason);
    if (!file || !reason || !array_reserve(aborts->items, aborts->capacity, aborts->count + 1) ||
        !map_put(&aborts->by_key, key, (uint32_t)aborts->count + 1)) {
        free(file);
        free(reason);
        return false;
    }
    aborts->items[aborts->count++] = (struct trace_abort){
        .file = file, .reason = reason, .function_line = item->function_line, .line = item->line
    };
    return true;
}

bool aborts_add(struct aborts *aborts, const struct trace_abort *item)
{
    if (!aborts->by_key.entries && !map_init(&aborts->by_key))
        return false;
    const uint64_t key = aborts_key(item);
    const size_t known = map_get(&aborts->by_key, key);
    if (!known && aborts->count == ABORTS_LIMIT) {
        aborts->is_full = true;
        return true;
    }
    if (!known && !append(aborts, item, key))
        return false;
    uint64_t *count = &aborts->items[(known ? known : aborts->count) - 1].count;
    *count += MIN(item->count, largest_count - *count);
    return true;
}

void aborts_clear_counts(struct aborts *aborts)
{
    for (size_t i = 0; i < aborts->count; i++)
        aborts->items[i].count = 0;
}

bool aborts_read(const struct aborts *aborts, struct snapshot *snapshot)
{
    snapshot->notices |= aborts->is_full ? NOTICE_ABORTS_FULL : 0;
    if (aborts->count == 0)
        return true;
    snapshot->aborts = calloc(aborts->count, sizeof *snapshot->aborts);
    for (size_t i = 0; snapshot->aborts && i < aborts->count; i++)
        if (aborts->items[i].count)
            snapshot->aborts[snapshot->abort_count++] = aborts->items[i];
    return snapshot->aborts != NULL;
}
