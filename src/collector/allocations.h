/*
 * allocations.h - reports each block that Lua allocates, resizes or frees.
 *
 * The reader knows which function is on top, so a record adds only the place in that. Frees are
 * reported during a pause too, or the blocks that they end would stay live for ever.
 */
#ifndef LUATOP_COLLECTOR_ALLOCATIONS_H
#define LUATOP_COLLECTOR_ALLOCATIONS_H

#include "collector/collector.h"

void allocations_watch(struct collector *collector);

/* Removes the allocator's wrapper. False if it has to stay, as for allocator_unwrap. */
bool allocations_unwatch(struct collector *collector);

/* Writes a record from within an allocator. The state is current, and the collector not busy. */
void allocations_put_record(struct collector *collector, enum record_kind kind, uint32_t operand);

/*
 * Tells the reader if a sweep has ended, as the next allocation would. Call it outside an event,
 * once the gc may have run.
 */
void allocations_check_sweep(struct collector *collector);

/* The wrapper, whose context is the collector. */
void *allocations_allocate(void *context, void *block, size_t old_size, size_t size);

#endif
