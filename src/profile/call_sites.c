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

bool call_sites_add(struct call_sites *sites, uint32_t code, const void *list, size_t count)
{
    if (sites->count + count > MOST_ENTRIES ||
        (code < sites->range_count && sites->ranges[code].count))
        return true;
    if (!array_reserve(sites->ranges, sites->range_capacity, (size_t)code + 1) ||
        !array_reserve(sites->entries, sites->capacity, sites->count + count + 1))
        return false;
    while (sites->range_count <= code)
        sites->ranges[sites->range_count++] = (struct call_site_range){ 0 };
    sites->ranges[code] = (struct call_site_range){ (uint32_t)sites->count, (uint32_t)count };
    for (size_t i = 0; i < count; i++) {
        struct call_site_entry *entry = &sites->entries[sites->count++];
        memcpy(&entry->site, (const char *)list + i * sizeof entry->site, sizeof entry->site);
        entry->row = 0;
    }
    return true;
}

static struct call_site_entry *find_entry(const struct call_sites *sites, uint32_t code,
                                          uint32_t position)
{
    if (code >= sites->range_count)
        return NULL;
    struct call_site_entry *entries = &sites->entries[sites->ranges[code].first];
    for (size_t low = 0, high = sites->ranges[code].count; low < high;) {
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

uint32_t call_sites_find_line(const struct call_sites *sites, uint32_t caller,
                              enum vm_version version, uint32_t site)
{
    if (site & SITE_IS_LINE)
        return site & ~SITE_IS_LINE;
    const struct call_site_entry *entry =
        site ? find_entry(sites, code_number(caller, version), site) : NULL;
    return entry ? entry->site.line : 0;
}

uint32_t call_sites_find_row(struct call_sites *sites, struct steps *steps, uint32_t caller,
                             enum vm_version version, uint32_t site)
{
    if (site & SITE_IS_LINE)
        return steps_find_row(steps, caller, site & ~SITE_IS_LINE, false);
    struct call_site_entry *entry =
        site ? find_entry(sites, code_number(caller, version), site) : NULL;
    if (entry && !entry->row)
        entry->row = steps_find_row(steps, caller, entry->site.line, false);
    return entry ? entry->row : 0;
}
