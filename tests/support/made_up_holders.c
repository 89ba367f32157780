#include "made_up_holders.h"

#include <stdlib.h>

#include "base/clock.h"
#include "suite.h"

static struct walk_tree *make_tree(const struct made_up_holder *rows, size_t count)
{
    struct holders holders = {
        .rows = calloc(count + 1, sizeof *holders.rows),
        .shares = calloc(count, sizeof *holders.shares),
        .labels = calloc(count + 1, HOLDERS_LABEL_SIZE),
        .row_count = count + 1,
        .share_count = count,
        .labels_size = 1,
    };
    if (!holders.rows || !holders.shares || !holders.labels)
        abort();
    for (uint32_t row = 1; row <= count; row++) {
        const struct made_up_holder *own = &rows[row - 1];
        holders.rows[row] = (struct holder){ own->bytes, own->objects, own->parent,
                                             (uint32_t)holders.labels_size, (uint8_t)own->kind };
        holders.shares[row - 1] =
            (struct holder_share){ origin_pack(own->origin), own->bytes, row };
        const char *end = stpcpy(holders.labels + holders.labels_size, own->label);
        holders.labels_size = (size_t)(end + 1 - holders.labels);
    }
    for (size_t row = count; row > 0; row--) {
        holders.rows[holders.rows[row].parent].bytes += holders.rows[row].bytes;
        holders.rows[holders.rows[row].parent].objects += holders.rows[row].objects;
    }
    return walk_tree_new(&holders);
}

void made_up_walk(struct snapshot *sketch, uint32_t track, const struct made_up_holder *rows,
                  size_t count)
{
    size_t place = 0;
    while (place < sketch->walk_count && sketch->walks[place].track != track)
        place++;
    if (place == sketch->walk_count) {
        struct track_walk *walks = realloc(sketch->walks, ++sketch->walk_count * sizeof *walks);
        if (!walks)
            abort();
        sketch->walks = walks;
        walks[place] = (struct track_walk){ .track = track, .age_ns = 3 * NS_PER_SECOND };
    }
    struct track_walk *walk = &sketch->walks[place];
    walk_tree_release(walk->earlier);
    walk->earlier = walk->latest;
    walk->interval_ns = walk->earlier ? 5 * NS_PER_SECOND : 0;
    walk->latest = make_tree(rows, count);
    ck_assert(walk->latest);
}
