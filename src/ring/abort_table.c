#include "ring/abort_table.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "os/shared_memory.h"
#include "ring/reader_link.h"

enum {
    SLOTS = 4096,
    MOST_PROBES = 32,
};

struct abort_slot {
    _Atomic uint64_t key; /* a hash of the place; 0 while the slot is free */
    _Atomic uint32_t count;
    atomic_uint has_place; /* set by the writer that took the slot, once it has copied the place */
};

/* The places lie apart, so that only the pages of those in use take up memory. */
struct abort_table {
    struct abort_slot slots[SLOTS];
    struct abort_place places[SLOTS];
};

struct abort_table *abort_table_map(int fd)
{
    return shared_memory_map(fd, sizeof(struct abort_table), sizeof(struct abort_table),
                             SHARED_PAGE_SIZE);
}

struct abort_table *abort_table_create(int *fd)
{
    *fd = shared_memory_create("luatop-aborts", sizeof(struct abort_table));
    struct abort_table *table = *fd >= 0 ? abort_table_map(*fd) : NULL;
    if (!table && *fd >= 0)
        close(*fd);
    return table;
}

void abort_table_unmap(struct abort_table *table)
{
    munmap(table, sizeof *table);
}

static uint64_t key_of(const struct abort_place *place)
{
    const uint64_t lines = hash_word(place->function_line, place->line);
    return hash_bytes(hash_bytes(lines, place->reason, strlen(place->reason)), place->chunk,
                      strlen(place->chunk));
}

void abort_table_add(struct abort_table *table, const struct abort_place *place, uint32_t count)
{
    const uint64_t key = key_of(place);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        const size_t index = (key + probe) % SLOTS;
        struct abort_slot *slot = &table->slots[index];
        uint64_t there = 0;
        if (atomic_compare_exchange_strong(&slot->key, &there, key)) {
            table->places[index] = *place;
            slot->has_place = true;
        } else if (there != key) {
            continue;
        }
        slot->count += count;
        return;
    }
}

void abort_table_take(struct abort_table *table, abort_visitor *visit, void *context)
{
    for (size_t index = 0; index < SLOTS; index++) {
        struct abort_slot *slot = &table->slots[index];
        const uint32_t count =
            slot->count && slot->has_place ? atomic_exchange(&slot->count, 0) : 0;
        if (!count)
            continue;
        struct abort_place place = table->places[index];
        place.reason[ABORT_REASON_SIZE - 1] = place.chunk[ABORT_CHUNK_SIZE - 1] = '\0';
        visit(context, &place, count);
    }
}
