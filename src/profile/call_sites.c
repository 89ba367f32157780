#include "profile/call_sites.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    MOST_ENTRIES = 1 << 23
};

void call_sites_free(struct call_sites *sites)
{
    free(sites->ranges);
    free(sites->entries);
}

bool call_sites_add(struct call_sites *sites, uint32_t function, const void *list, size_t count)
{
    if (sites->count + count > MOST_ENTRIES ||
        (function < sites->range_count && sites->ranges[function].count))
        return true;
    if (!array_reserve(sites->ranges, sites->range_capacity, (size_t)function + 1) ||
        !array_reserve(sites->entries, sites->capacity, sites->count + count + 1))
        return false;
    while (sites->range_count <= function)
        sites->ranges[sites->range_count++] = (struct call_site_range){ 0 };
    sites->ranges[function] = (struct call_site_range){ (uint32_t)sites->count, (uint32_t)count };
    for (size_t i = 0; i < count; i++) {
        struct call_site_entry *entry = &sites->entries[sites->count++];
        memcpy(&entry->site, (const char *)list + i * sizeof entry->site, sizeof entry->site);
        entry->row = 0;
    }
    return true;
}

static struct call_site_entry *find_entry(const struct call_sites *sites, uint32_t function,
                                          uint32_t position)
{
    if (function >= sites->range_count)
        return NULL;
    struct call_site_entry *entries = &sites->entries[sites->ranges[function].first];
    for (size_t low = 0, high = sites->ranges[function].count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entries[middle].site.position == position)
            return &entries[middle];
        if (entries[middle].site.position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

uint32_t call_sites_find_row(struct call_sites *sites, struct steps *steps, uint32_t caller,
                             uint32_t site)
{
    if (site & SITE_IS_LINE)
        return steps_find_row(steps, caller, site & ~SITE_IS_LINE, false);
    struct call_site_entry *entry = site ? find_entry(sites, caller, site) : NULL;
    if (entry && !entry->row)
        entry->row = steps_find_row(steps, caller, entry->site.line, false);
    return entry ? entry->row : 0;
}
