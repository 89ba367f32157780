#include "trace/id_map.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"

enum {
    MOST_SITES = 1 << 23
};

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
    ids->functions.count = ids->sources.count = ids->code_count = ids->site_count = 0;
    ids->awaiting_code = ids->latest_function = 0;
    for (uint32_t id = 0; id < FUNCTION_ID_FIRST; id++)
        if (!append(&ids->functions, id))
            return false;
    return append(&ids->sources, PROFILE_C_SOURCE);
}

void id_map_free(struct id_map *ids)
{
    free(ids->functions.indexes);
    free(ids->sources.indexes);
    free(ids->codes);
    free(ids->sites);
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
        ids->functions.count == FUNCTION_ID_LIMIT || rest.length > sizeof name)
        return NOTICE_DAMAGED;
    const struct function_description function = {
        .key = message.key,
        .source = ids->sources.indexes[message.source],
        .extent = { message.line, message.last_line, message.parameters, message.children },
        .name_origin = (enum name_origin)message.name_origin,
        .name = { memcpy(name, rest.start, rest.length), rest.length },
    };
    const uint32_t index = profile_add_function(profile, &function);
    ids->latest_function = index;
    ids->awaiting_code = index >= FUNCTION_FIRST_REAL && !id_map_site(ids, index, 0) ? index : 0;
    return append(&ids->functions, index) ? profile->notices & NOTICE_NO_MEMORY : NOTICE_NO_MEMORY;
}

static unsigned add_code(struct id_map *ids, struct bytes rest)
{
    struct code_message message;
    struct instruction instruction;
    if (!take(&rest, &message, sizeof message))
        return NOTICE_DAMAGED;
    const size_t function = ids->awaiting_code;
    const size_t end = ids->site_count + rest.length / sizeof instruction;
    /* Once one piece of a function's code is dropped, later pieces would get wrong positions. */
    if (!function || end > MOST_SITES) {
        ids->awaiting_code = 0;
        return 0;
    }
    if (!array_reserve(ids->codes, ids->code_capacity, function + 1) ||
        !array_reserve(ids->sites, ids->site_capacity, end))
        return NOTICE_NO_MEMORY;
    while (ids->code_count <= function)
        ids->codes[ids->code_count++] = (struct site_range){ 0 };
    struct site_range *code = &ids->codes[function];
    code->first = (uint32_t)ids->site_count - code->count;
    for (; take(&rest, &instruction, sizeof instruction); code->count++)
        ids->sites[ids->site_count++] = (struct step_site){ .key = instruction.key,
                                                            .search = (uint8_t)instruction.search,
                                                            .length = instruction.length };
    return 0;
}

static unsigned add_call_sites(const struct id_map *ids, struct profile *profile, struct bytes rest)
{
    struct code_message message;
    if (!take(&rest, &message, sizeof message))
        return NOTICE_DAMAGED;
    return ids->latest_function < FUNCTION_FIRST_REAL ||
                   call_sites_add(&profile->accumulator.call_sites, ids->latest_function,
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
    case MESSAGE_CODE:
        return add_code(ids, message);
    case MESSAGE_CALL_SITES:
        return add_call_sites(ids, profile, message);
    default:
        return NOTICE_DAMAGED;
    }
}
