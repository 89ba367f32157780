#include "sample/line_cache.h"

#include "vm/lines.h"

enum {
    MOST_SITES = 1 << 17
};

bool line_cache_init(struct line_cache *lines)
{
    return map_init(&lines->by_site);
}

void line_cache_free(struct line_cache *lines)
{
    map_free(&lines->by_site);
}

uint32_t line_cache_find(struct line_cache *lines, struct memory_cache *memory,
                         const struct walk_frame *frame)
{
    if (!frame->proto)
        return 0;
    const uint64_t key = hash_word(frame->key, frame->next_instruction);
    const uint32_t known = map_get(&lines->by_site, key);
    if (known)
        return known - 1;
    const uint32_t line =
        vm_line_before((struct vm){ frame->layout, memory }, frame->proto, frame->next_instruction);
    if (!walk_code_has_lasted(memory, frame))
        return 0;
    if (lines->by_site.count == MOST_SITES)
        map_clear(&lines->by_site);
    map_put(&lines->by_site, key, line + 1); /* without memory, it is merely looked up again */
    return line;
}
