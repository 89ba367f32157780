#include "trace/messages.h"

#include <limits.h>
#include <stdio.h>

#include "profile/input.h"

_Static_assert((int)FUNCTION_ID_EXCESS == FUNCTION_OTHER_FUNCTIONS &&
                   (int)FUNCTION_ID_FIRST == FUNCTION_FIRST_REAL,
               "a reserved id in a record is the index of its marker");

/* Copies a message's fixed part out of shared memory, and leaves `message` at the rest. */
static bool take(struct bytes *message, void *fixed, size_t size)
{
    if (message->length < size)
        return false;
    memcpy(fixed, message->start, size);
    *message = (struct bytes){ message->start + size, message->length - size };
    return true;
}

static unsigned decode_source(struct profile *profile, struct bytes rest)
{
    struct source_message message;
    if (!take(&rest, &message, sizeof message) || message.name_length > rest.length ||
        profile->sources.count == SOURCE_ID_LIMIT)
        return NOTICE_DAMAGED;
    const struct bytes name = { rest.start, message.name_length };
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(rest.length - name.length), name.start + name.length);
    const uint32_t index = profile_add_source(
        profile, &(struct source_description){ message.key, name, message.name_is_cut,
                                               *path ? path : NULL, message.version });
    return id_map_add(&profile->sources, index) ? profile->notices & NOTICE_NO_MEMORY
                                                : NOTICE_NO_MEMORY;
}

static unsigned decode_function(struct profile *profile, struct bytes rest)
{
    struct function_message message;
    char name[SNAPSHOT_NAME_SIZE];
    if (!take(&rest, &message, sizeof message) || message.source >= profile->sources.count ||
        profile->functions.count == FUNCTION_ID_LIMIT || rest.length > sizeof name)
        return NOTICE_DAMAGED;
    const struct function_description function = {
        .key = message.key,
        .source = profile->sources.indexes[message.source],
        .extent = { message.line, message.last_line, message.parameters, message.children },
        .name_origin = (enum name_origin)message.name_origin,
        .name = { memcpy(name, rest.start, rest.length), rest.length },
    };
    const size_t count = profile->catalog.function_count;
    const uint32_t index = profile_add_function(profile, &function);
    profile->takes_code = index == count;
    return id_map_add(&profile->functions, index) ? profile->notices & NOTICE_NO_MEMORY
                                                  : NOTICE_NO_MEMORY;
}

static unsigned decode_code(struct profile *profile, struct bytes rest)
{
    struct code_message message;
    if (!take(&rest, &message, sizeof message) ||
        !(profile->contents & (CONTENT_LINES | CONTENT_OPCODES)))
        return NOTICE_DAMAGED;
    if (profile->takes_code &&
        !steps_add_code(&profile->accumulator.steps, (uint32_t)profile->catalog.function_count - 1,
                        rest.start, rest.length / sizeof(struct instruction)))
        return NOTICE_NO_MEMORY;
    return 0;
}

static unsigned decode_costs(struct profile *profile, struct bytes rest)
{
    struct costs_message message;
    if (!take(&rest, &message, sizeof message))
        return NOTICE_DAMAGED;
    time_attribution_set_costs(&profile->attribution, &message);
    return 0;
}

unsigned messages_decode(struct profile *profile, struct bytes message)
{
    uint32_t type = 0;
    take(&(struct bytes){ message.start, message.length }, &type, sizeof type);
    switch (type) {
    case MESSAGE_SOURCE:
        return decode_source(profile, message);
    case MESSAGE_FUNCTION:
        return decode_function(profile, message);
    case MESSAGE_CODE:
        return decode_code(profile, message);
    case MESSAGE_COSTS:
        return decode_costs(profile, message);
    default:
        return NOTICE_DAMAGED;
    }
}
