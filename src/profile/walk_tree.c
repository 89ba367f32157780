#include "profile/walk_tree.h"

#include <stdlib.h>

struct walk_tree *walk_tree_new(struct holders *holders)
{
    static _Atomic uint64_t trees;
    struct walk_tree *tree = malloc(sizeof *tree);
    if (!tree) {
        holders_free(holders);
        return NULL;
    }
    *tree = (struct walk_tree){ .references = 1, .serial = ++trees, .holders = *holders };
    *holders = (struct holders){ 0 };
    return tree;
}

struct walk_tree *walk_tree_retain(struct walk_tree *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

void walk_tree_release(struct walk_tree *tree)
{
    if (!tree || --tree->references > 0)
        return;
    holders_free(&tree->holders);
    free(tree);
}

static uint64_t if_it_fits(uint32_t part, uint32_t largest)
{
    return part <= largest ? part : 0;
}

uint64_t origin_pack(struct block_origin origin)
{
    const uint64_t functions = if_it_fits(origin.function, ORIGIN_LARGEST_FUNCTION)
                                   << ORIGIN_FUNCTION_BITS |
                               if_it_fits(origin.lua_function, ORIGIN_LARGEST_FUNCTION);
    return functions << ORIGIN_LINE_BITS | if_it_fits(origin.line, ORIGIN_LARGEST_LINE);
}

struct block_origin origin_unpack(uint64_t packed)
{
    return (struct block_origin){
        .function = (uint32_t)(packed >> (ORIGIN_LINE_BITS + ORIGIN_FUNCTION_BITS)),
        .lua_function = (uint32_t)(packed >> ORIGIN_LINE_BITS & ORIGIN_LARGEST_FUNCTION),
        .line = (uint32_t)(packed & ORIGIN_LARGEST_LINE),
    };
}

uint64_t origin_mask(struct block_origin parts)
{
    return origin_pack((struct block_origin){
        .function = parts.function ? ORIGIN_LARGEST_FUNCTION : 0,
        .lua_function = parts.lua_function ? ORIGIN_LARGEST_FUNCTION : 0,
        .line = parts.line ? ORIGIN_LARGEST_LINE : 0,
    });
}
