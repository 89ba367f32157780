#include "profile/timeline.h"

void timeline_clear(struct timeline *timeline)
{
    timeline->period_mask = timeline->end_ns = 0;
    timeline->count = 0;
}

static void extend(struct timeline *timeline, uint32_t node, uint64_t now_ns)
{
    const uint64_t end_ns = now_ns & ~timeline->period_mask;
    if (end_ns <= timeline->end_ns)
        return;
    if (timeline->count == 0 || timeline->spans[timeline->count - 1].node != node)
        timeline->count++;
    timeline->spans[timeline->count - 1] = (struct span){ end_ns, node };
    timeline->end_ns = end_ns;
}

static void thin(struct timeline *timeline)
{
    const size_t count = timeline->count;
    timeline->period_mask = timeline->period_mask * 2 + 1;
    timeline->end_ns = 0;
    timeline->count = 0;
    for (size_t i = 0; i < count; i++)
        extend(timeline, timeline->spans[i].node, timeline->spans[i].end_ns);
}

void timeline_append(struct timeline *timeline, uint32_t node, uint64_t now_ns)
{
    extend(timeline, node, now_ns);
    if (timeline->count == TIMELINE_SPANS)
        while (timeline->count > TIMELINE_SPANS * 3 / 4)
            thin(timeline);
}
