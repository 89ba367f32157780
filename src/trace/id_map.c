#include "trace/id_map.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"

_Static_assert((int)FUNCTION_ID_EXCESS == FUNCTION_OTHER_FUNCTIONS &&
                   (int)FUNCTION_ID_FIRST == FUNCTION_FIRST_REAL && SOURCE_ID_C == PROFILE_C_SOURCE,
               "a reserved id is its own index");

static bool append(struct id_list *list, uint32_t index)
{
    if (!array_reserve(list->indexes, list->capacity, list->count + 1))
        return false;
    list->indexes[list->count++] = index;
    return true;
}

bool id_map_begin(struct id_map *ids)
{
    ids->functions.count = ids->sources.count = 0;
    ids->latest_code = 0;
    for (uint32_t id = 0; id < FUNCTION_ID_FIRST; id++)
        if (!append(&ids->functions, id))
            return false;
    return append(&ids->sources, PROFILE_C_SOURCE);
}

void id_map_free(struct id_map *ids)
{
    free(ids->functions.indexes);
    free(ids->sources.indexes);
}

/* Copies a message's fixed part out of shared memory, and leaves `message` at the rest. */
static bool take(struct bytes *message, void *fixed, size_t size)
{
    if (message->length < size)
        return false;
    memcpy(fixed, message->start, size);
    *message = (struct bytes){ message->start + size, message->length - size };
    return true;
}

static unsigned add_source(struct id_map *ids, struct profile *profile, struct bytes rest)
{
    struct source_message message;
    if (!take(&rest, &message, sizeof message) || message.name_length > rest.length ||
        ids->sources.count == SOURCE_ID_LIMIT)
        return NOTICE_DAMAGED;
    const struct bytes name = { rest.start, message.name_length };
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(rest.length - name.length), name.start + name.length);
    const uint32_t index = profile_add_source(
        profile, &(struct source_description){ message.key, name, message.name_is_cut,
                                               *path ? path : NULL, message.version });
    return append(&ids->sources, index) ? profile->notices & NOTICE_NO_MEMORY : NOTICE_NO_MEMORY;
}

static unsigned add_function(struct id_map *ids, struct profile *profile, struct bytes rest)
{
    struct function_message message;
    char name[SNAPSHOT_NAME_SIZE];
    if (!take(&rest, &message, sizeof message) || message.source >= ids->sources.count ||
        message.id < FUNCTION_ID_FIRST || message.id >= FUNCTION_ID_LIMIT ||
        message.version >= VM_VERSION_COUNT || rest.length > sizeof name)
        return NOTICE_DAMAGED;
    const struct function_description function = {
        .key = message.key,
        .version = (enum vm_version)message.version,
        .source = ids->sources.indexes[message.source],
        .extent = { message.line, message.last_line, message.parameters, message.children },
        .name_origin = (enum name_origin)message.name_origin,
        .name = { memcpy(name, rest.start, rest.length), rest.length },
    };
    const uint32_t index = profile_add_function(profile, &function);
    ids->latest_code = index >= FUNCTION_FIRST_REAL ? code_number(index, function.version) : 0;
    while (ids->functions.count <= message.id)
        if (!append(&ids->functions, 0))
            return NOTICE_NO_MEMORY;
    ids->functions.indexes[message.id] = index;
    return profile->notices & NOTICE_NO_MEMORY;
}

static unsigned add_call_sites(const struct id_map *ids, struct profile *profile, struct bytes rest)
{
    struct code_message message;
    if (!take(&rest, &message, sizeof message))
        return NOTICE_DAMAGED;
    return !ids->latest_code || call_sites_add(&profile->accumulator.call_sites, ids->latest_code,
                                               rest.start, rest.length / sizeof(struct call_site))
               ? 0
               : NOTICE_NO_MEMORY;
}

unsigned id_map_add(struct id_map *ids, struct profile *profile, enum message_type type,
                    struct bytes message)
{
    switch (type) {
    case MESSAGE_SOURCE:
        return add_source(ids, profile, message);
    case MESSAGE_FUNCTION:
        return add_function(ids, profile, message);
    case MESSAGE_CALL_SITES:
        return add_call_sites(ids, profile, message);
    default:
        return NOTICE_DAMAGED;
    }
}
