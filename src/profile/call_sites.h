/*
 * call_sites.h - finds the line from which a function was called.
 *
 * A frame says where it was called from by a *site*. A sampler gives the caller's line. The hook
 * has room for only the low bits of the caller's position in its code, so it announces the
 * instructions that can call, once for each function, and a site is looked up among those.
 */
#ifndef LUATOP_PROFILE_CALL_SITES_H
#define LUATOP_PROFILE_CALL_SITES_H

#include "profile/steps.h"
#include "vm/instruction.h"
#include "vm/version.h"

/* A function has other code in each version of Lua. This numbers them all. */
static inline uint32_t code_number(uint32_t function, enum vm_version version)
{
    return function * VM_VERSION_COUNT + version;
}

/* A site is 0 if it is unknown, a line with this bit set, or a position as in struct call_site. */
#define SITE_IS_LINE (UINT32_C(1) << 31)

struct call_site_entry {
    struct call_site site;
    uint32_t row; /* in the profile's steps; 0 until a call from here has been charged */
};

struct call_site_range {
    uint32_t first, count;
};

/* Zeroed, it is empty. */
struct call_sites {
    struct call_site_range *ranges; /* by code_number */
    size_t range_count, range_capacity;
    struct call_site_entry *entries;
    size_t count, capacity;
};

void call_sites_free(struct call_sites *sites);

/*
 * Adds the `count` sites of a code_number, in the order of vm_list_call_sites, unless it has some.
 * They need not be aligned, and are untrusted. False when memory runs out.
 */
bool call_sites_add(struct call_sites *sites, uint32_t code, const void *list, size_t count);

/* The line at a site in `caller`; 0 if it is not known. */
uint32_t call_sites_find_line(const struct call_sites *sites, uint32_t caller,
                              enum vm_version version, uint32_t site);

/* The row in `steps` of the line at a site in `caller`; 0 if that line is not known. */
uint32_t call_sites_find_row(struct call_sites *sites, struct steps *steps, uint32_t caller,
                             enum vm_version version, uint32_t site);

#endif
