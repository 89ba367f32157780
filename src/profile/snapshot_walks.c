#include "profile/snapshot_walks.h"

#include <stdlib.h>

#include "base/array.h"
#include "holders/compare.h"

/* All trees together stay below this, so that their sums and differences cannot overflow. */
static const uint64_t largest_sum = INT64_MAX / 4;

bool snapshot_copy_walks(struct snapshot *copy, const struct snapshot *snapshot)
{
    const size_t count = snapshot->walk_count;
    copy->walks = count ? array_copy(snapshot->walks, count, sizeof *copy->walks) : NULL;
    copy->walk_count = copy->walks ? count : 0;
    for (size_t i = 0; i < copy->walk_count; i++) {
        walk_tree_retain(copy->walks[i].latest);
        walk_tree_retain(copy->walks[i].earlier);
    }
    return copy->walk_count == count;
}

void snapshot_move_walks(struct snapshot *snapshot, const uint32_t *places)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->walk_count; i++) {
        struct track_walk walk = snapshot->walks[i];
        walk.track = places[walk.track];
        if (walk.track != TRACK_UNKNOWN) {
            snapshot->walks[kept++] = walk;
        } else {
            walk_tree_release(walk.latest);
            walk_tree_release(walk.earlier);
        }
    }
    snapshot->walk_count = kept;
}

/* NULL for NULL, and when memory runs out. */
static struct walk_tree *renumber(const struct walk_tree *tree, const uint32_t *functions)
{
    struct holders copy;
    if (!tree || !holders_copy(&copy, &tree->holders))
        return NULL;
    for (size_t i = 0; i < copy.share_count; i++) {
        struct block_origin origin = origin_unpack(copy.shares[i].origin);
        origin.function = functions[origin.function];
        origin.lua_function = functions[origin.lua_function];
        copy.shares[i].origin = origin_pack(origin);
    }
    return walk_tree_new(&copy);
}

bool snapshot_import_walk(struct snapshot *snapshot, struct track_walk walk,
                          const uint32_t *functions)
{
    struct track_walk *walks = realloc(snapshot->walks, (snapshot->walk_count + 1) * sizeof *walks);
    if (!walks)
        return false;
    snapshot->walks = walks;
    struct track_walk *own = &walks[snapshot->walk_count++];
    *own = walk;
    own->latest = renumber(walk.latest, functions);
    own->earlier = renumber(walk.earlier, functions);
    return own->latest && !own->earlier == !walk.earlier;
}

static const char *figures_fault(const struct snapshot *snapshot, const struct holders *holders,
                                 uint64_t *sum)
{
    const struct holder *all = &holders->rows[0];
    if (all->bytes > largest_sum || all->objects > largest_sum ||
        (*sum += all->bytes + all->objects) > largest_sum)
        return "a figure is too large";
    for (size_t i = 0; i < holders->share_count; i++) {
        const struct block_origin origin = origin_unpack(holders->shares[i].origin);
        if (origin.function >= snapshot->function_count ||
            origin.lua_function >= snapshot->function_count)
            return "a holder's bytes are from an unknown function";
    }
    return NULL;
}

static bool check_tree(const struct snapshot *snapshot, const struct walk_tree *tree, uint64_t *sum,
                       const char **fault)
{
    if (*fault || !tree)
        return true;
    bool is_valid;
    if (!holders_verify(&tree->holders, &is_valid))
        return false;
    *fault =
        is_valid ? figures_fault(snapshot, &tree->holders, sum) : "a tree of holders is impossible";
    return true;
}

bool snapshot_check_walks(const struct snapshot *snapshot, const char **fault)
{
    uint64_t sum = 0;
    for (size_t i = 0; !*fault && i < snapshot->walk_count; i++) {
        const struct track_walk *walk = &snapshot->walks[i];
        if (walk->track >= snapshot->track_count || !walk->latest ||
            !(snapshot->contents & CONTENT_MEMORY))
            *fault = "a tree of holders belongs nowhere";
        if (!check_tree(snapshot, walk->latest, &sum, fault) ||
            !check_tree(snapshot, walk->earlier, &sum, fault))
            return false;
    }
    return true;
}

bool snapshot_sum_holders(const struct snapshot *snapshot, bool is_earlier, struct holders *sum)
{
    *sum = (struct holders){ 0 };
    for (size_t i = 0; i < snapshot->walk_count; i++) {
        const struct track_walk *walk = &snapshot->walks[i];
        const struct walk_tree *tree = is_earlier && walk->earlier ? walk->earlier : walk->latest;
        if (!(i == 0 ? holders_copy : holders_add)(sum, &tree->holders)) {
            holders_free(sum);
            return false;
        }
    }
    return true;
}
