#include "profile/heap_figures.h"

#include <stdlib.h>

const enum metric heap_metrics[HEAP_METRIC_COUNT] = { METRIC_ALLOC, METRIC_ALLOCS, METRIC_LIVE,
                                                      METRIC_PEAK, METRIC_GROWTH };

struct heap_figures heap_figures_of(const struct heap *heap, size_t owner, unsigned parts)
{
    const struct heap_owner *own = &heap->owners[owner];
    return (struct heap_figures){ {
        own->alloc_bytes,
        own->allocs,
        parts & HEAP_PART_LIVE ? heap_owner_live(heap, own) : 0,
        parts & HEAP_PART_PEAK ? heap_owner_peak(heap, own) : 0,
        parts & HEAP_PART_LIVE ? own->growth_bytes : 0,
    } };
}

/* The snapshot's lines are in the order of their rows. */
bool heap_reading_begin(struct heap_reading *reading, struct snapshot *snapshot,
                        const struct steps *steps)
{
    *reading = (struct heap_reading){ snapshot, steps, calloc(steps->row_count, sizeof(uint32_t)) };
    uint32_t next = 0;
    for (size_t i = 1; reading->lines && i < steps->row_count && next < snapshot->line_count; i++) {
        const struct step_row *row = &steps->rows[i];
        const struct line *line = &snapshot->lines[next];
        if (!row->is_opcode && row->function == line->function && row->key == line->line)
            reading->lines[i] = ++next;
    }
    return reading->lines;
}

static struct line *line_of(struct heap_reading *reading, uint32_t row)
{
    struct snapshot *snapshot = reading->snapshot;
    if (!reading->lines[row]) {
        const struct step_row *step = &reading->steps->rows[row];
        snapshot->lines[snapshot->line_count++] =
            (struct line){ .function = step->function, .line = step->key };
        reading->lines[row] = (uint32_t)snapshot->line_count;
    }
    return &snapshot->lines[reading->lines[row] - 1];
}

void heap_reading_add(struct heap_reading *reading, const struct heap *heap, unsigned parts)
{
    struct snapshot *snapshot = reading->snapshot;
    for (size_t i = 0; i < heap->owner_count; i++) {
        const struct heap_origin origin = heap->owners[i].origin;
        const struct heap_figures figures = heap_figures_of(heap, i, parts);
        struct line *line = origin.row ? line_of(reading, origin.row) : NULL;
        for (size_t k = 0; k < HEAP_METRIC_COUNT; k++) {
            snapshot->node_metrics[heap_metrics[k]][origin.node] += figures.values[k];
            if (origin.function != FUNCTION_ROOT)
                snapshot->functions[origin.function].metrics[heap_metrics[k]] += figures.values[k];
            if (line)
                *line_metric(line, heap_metrics[k]) += figures.values[k];
        }
    }
}

void heap_reading_end(struct heap_reading *reading)
{
    free(reading->lines);
}
