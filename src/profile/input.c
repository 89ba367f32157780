#include "profile/input.h"

uint32_t profile_add_source(struct profile *profile, const struct source_description *source)
{
    struct catalog *catalog = &profile->catalog;
    const uint32_t known = map_get(&catalog->sources_by_key, source->key);
    if (known || catalog->source_count == SOURCE_ID_LIMIT)
        return known ? known : PROFILE_NO_SOURCE;
    if (catalog_add_source(catalog, source))
        return (uint32_t)catalog->source_count - 1;
    profile->notices |= NOTICE_NO_MEMORY;
    return PROFILE_NO_SOURCE;
}

uint32_t profile_find_function(const struct profile *profile, uint64_t key)
{
    return map_get(&profile->catalog.functions_by_key, key);
}

uint32_t profile_add_function(struct profile *profile, const struct function_description *function)
{
    struct catalog *catalog = &profile->catalog;
    const uint32_t known = profile_find_function(profile, function->key);
    if (known || catalog->function_count == FUNCTION_ID_LIMIT ||
        function->source == PROFILE_NO_SOURCE || profile_has_stopped(profile))
        return known ? known : FUNCTION_OTHER_FUNCTIONS;
    if (accumulator_add_function(&profile->accumulator,
                                 function->source == SOURCE_ID_C ? COST_C_CALL : COST_LUA_CALL) &&
        catalog_add_function(catalog, function))
        return (uint32_t)catalog->function_count - 1;
    profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_OTHER_FUNCTIONS;
}
