#include "trace/messages.h"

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
    struct catalog *catalog = &profile->catalog;
    uint32_t index = id_map_recall(&profile->sources, message.key);
    if (!index && catalog->source_count < SOURCE_ID_LIMIT) {
        const struct bytes name = { rest.start, message.name_length };
        const struct bytes folder = { rest.start + name.length, rest.length - name.length };
        index = (uint32_t)catalog->source_count;
        if (!catalog_add_source(catalog, &message, name, folder))
            return NOTICE_NO_MEMORY;
    }
    return id_map_add(&profile->sources, index ? message.key : 0, index) ? 0 : NOTICE_NO_MEMORY;
}

static unsigned decode_function(struct profile *profile, struct bytes rest)
{
    struct function_message message;
    char name[SNAPSHOT_NAME_SIZE];
    if (!take(&rest, &message, sizeof message) || message.source >= profile->sources.count ||
        profile->functions.count == FUNCTION_ID_LIMIT || rest.length > sizeof name)
        return NOTICE_DAMAGED;
    rest.start = memcpy(name, rest.start, rest.length);
    const bool is_c = message.source == SOURCE_ID_C;
    message.source = profile->sources.indexes[message.source];

    /* Each state keeps within the limits, but all of them together may not. */
    struct catalog *catalog = &profile->catalog;
    uint32_t index = id_map_recall(&profile->functions, message.key);
    profile->takes_code =
        !index && catalog->function_count < FUNCTION_ID_LIMIT && (is_c || message.source);
    if (profile->takes_code) {
        index = (uint32_t)catalog->function_count;
        if (!accumulator_add_function(&profile->accumulator, is_c ? COST_C_CALL : COST_LUA_CALL) ||
            !catalog_add_function(catalog, &message, rest))
            return NOTICE_NO_MEMORY;
    }
    return id_map_add(&profile->functions, index ? message.key : 0,
                      index ? index : FUNCTION_OTHER_FUNCTIONS)
               ? 0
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
