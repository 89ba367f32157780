#include "trace/finalizer_ids.h"

#include <sys/param.h>

#include "collector/functions.h"

enum {
    DEEPEST_NESTING = 16
};

struct known_definition {
    uintptr_t proto;
    uint64_t key;
    uint32_t source; /* in the profile; PROFILE_NO_SOURCE if the collector has not said */
    bool has_name;   /* which may be "" */
    char name[VM_NAME_SIZE];
};

#define read_member(ids, memory, member, out) \
    vm_get(memory, (ids)->functions + offsetof(struct function_table, member), out)

/* 0 if the collector has noted none. */
static uint32_t definition_number(const struct finalizer_ids *ids, struct memory_cache *memory,
                                  const struct vm_proto *proto)
{
    const uint32_t id = vm_marked_id(proto->header);
    uintptr_t by_id;
    struct known_function known;
    if (id < FUNCTION_ID_FIRST)
        return vm_marked_definition(proto->header);
    return read_member(ids, memory, by_id, &by_id) && vm_item(memory, by_id, id, &known)
               ? known.definition
               : 0;
}

static bool read_noted(const struct finalizer_ids *ids, struct memory_cache *memory,
                       uint32_t number, struct known_definition *known)
{
    uintptr_t definitions, names;
    size_t count, names_length;
    struct definition noted;
    if (!read_member(ids, memory, definitions, &definitions) ||
        !read_member(ids, memory, definition_count, &count) ||
        !read_member(ids, memory, names, &names) ||
        !read_member(ids, memory, names_length, &names_length) || number > count ||
        !vm_item(memory, definitions, number - 1, &noted) || noted.name >= names_length)
        return false;
    known->source = map_get(&ids->sampled.profile->catalog.sources_by_key, noted.source.key);
    if (known->source == PROFILE_C_SOURCE)
        return false; /* its message has yet to be decoded */
    const size_t length = MIN(names_length - noted.name, sizeof known->name - 1);
    known->key = noted.key;
    known->has_name = true;
    known->name[length] = '\0';
    if (!vm_read(memory, names + noted.name, known->name, length))
        return false;
    /* The collector moves its arrays when they grow. */
    uintptr_t definitions_now, names_now;
    memory_cache_forget(memory);
    return read_member(ids, memory, definitions, &definitions_now) &&
           definitions_now == definitions && read_member(ids, memory, names, &names_now) &&
           names_now == names;
}

static void take_child(void *context, const struct vm_definition *child)
{
    struct known_definition *known = context;
    if (child->proto != known->proto)
        return;
    known->key = child->key;
    known->has_name = true;
    snprintf(known->name, sizeof known->name, "%s", child->name);
}

/*
 * The collector notes a function's definition when the parent first runs. If that too has run only
 * in finalizers, the definition follows from the nearest ancestor that has one, or from the chunk.
 */
static bool find_definition(const struct finalizer_ids *ids, struct vm vm, uintptr_t proto,
                            struct known_definition *known)
{
    uintptr_t lineage[DEEPEST_NESTING] = { proto };
    size_t eldest = 0;
    *known =
        (struct known_definition){ .key = ids->sampled.chunk->key, .source = PROFILE_NO_SOURCE };
    for (struct vm_proto raw;; eldest++) {
        if (!vm_read_proto(vm, lineage[eldest], &raw))
            return false;
        const uint32_t number = definition_number(ids, vm.memory, &raw);
        if (number && !read_noted(ids, vm.memory, number, known))
            return false;
        if (vm_is_marked(raw.header) || eldest + 1 == DEEPEST_NESTING)
            break;
        lineage[eldest + 1] = vm_find_parent(vm, lineage[eldest]);
        if (!lineage[eldest + 1])
            break;
    }
    for (; eldest > 0; eldest--) {
        known->proto = lineage[eldest - 1];
        known->has_name = false;
        if (!vm_visit_definitions(vm, lineage[eldest], known->key, take_child, known) ||
            !known->has_name)
            return false;
    }
    return true;
}

static uint32_t define_lua_function(struct finalizer_ids *ids, struct memory_cache *memory,
                                    const struct walk_frame *frame, bool is_noted)
{
    struct profile *profile = ids->sampled.profile;
    const struct vm vm = { frame->layout, memory };
    const struct vm_call call = walk_call(frame);
    struct known_definition definition;
    vm_read_chunk(vm, call.proto, ids->sampled.chunk);
    if (!find_definition(ids, vm, call.proto, &definition))
        return FUNCTION_ROOT;
    const uint64_t code = vm_function_hash(vm, call.proto);
    /* The collector gives this key to a function that it meets before the parent. */
    const uint64_t parentless_key = hash_word(ids->sampled.chunk->key, code);
    struct function_description function = {
        .key = hash_word(definition.key, code),
        .version = frame->layout->version,
        .source = definition.source,
        .extent = vm_function_extent(vm, call.proto),
    };
    uint32_t index = profile_find_function(profile, function.key);
    if (!index && !is_noted)
        index = profile_find_function(profile, parentless_key);
    if (index)
        return index;

    if (function.source == PROFILE_NO_SOURCE)
        function.source = function_ids_source(&ids->sampled, memory->tid);
    if (function.source == PROFILE_NO_SOURCE)
        return FUNCTION_OTHER_FUNCTIONS;
    char name[VM_NAME_SIZE];
    function.name_origin = vm_name_function(
        &ids->sampled.libraries, vm, &call, definition.has_name ? definition.name : NULL,
        catalog_has_text(&profile->catalog, function.source), name);
    function.name = (struct bytes){ name, strlen(name) };
    if (memory->is_cut_off || !walk_code_has_lasted(memory, frame))
        return FUNCTION_ROOT;
    index = profile_add_function(profile, &function);
    if (!is_noted && index != FUNCTION_OTHER_FUNCTIONS)
        map_put(&profile->catalog.functions_by_key, parentless_key, index);
    return index;
}

uint32_t finalizer_ids_identify(struct finalizer_ids *ids, struct memory_cache *memory,
                                const struct walk_frame *frame)
{
    const struct vm vm = { frame->layout, memory };
    memory_cache_forget(memory);
    if (ids->sampled.libraries.count == 0)
        vm_libraries_note(&ids->sampled.libraries, vm, frame->global);
    if (!frame->proto) {
        const uint32_t index = function_ids_define_c(&ids->sampled, memory, frame, false);
        return index == FUNCTION_VANISHED || index == FUNCTION_NO_CODE ? FUNCTION_ROOT : index;
    }
    struct vm_proto raw;
    if (!vm_read_proto(vm, frame->proto, &raw))
        return FUNCTION_ROOT;
    const struct id_list *announced = &ids->announced->functions;
    const uint32_t id = vm_marked_id(raw.header);
    /* Another thread, or the parent of this process, may have given it its id. */
    if (id < FUNCTION_ID_EXCESS || id >= announced->count || !announced->indexes[id])
        return define_lua_function(ids, memory, frame, definition_number(ids, memory, &raw) != 0);
    return walk_code_has_lasted(memory, frame) ? announced->indexes[id] : FUNCTION_ROOT;
}
