#include "sample/function_ids.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collector/injection_names.h"
#include "vm/elf_image.h"

enum {
    MOST_FRAME_KEYS = 1 << 19,
    START_SLACK_MS = 100, /* the kernel keeps a process's start in coarse ticks */
};

bool function_ids_init(struct function_ids *ids, struct profile *profile, bool is_attached)
{
    *ids = (struct function_ids){ profile, is_attached, .chunk = malloc(sizeof *ids->chunk) };
    return ids->chunk && map_init(&ids->by_frame) && vm_libraries_init(&ids->libraries);
}

void function_ids_free(struct function_ids *ids)
{
    map_free(&ids->by_frame);
    vm_libraries_free(&ids->libraries);
    free(ids->code);
    free(ids->chunk);
}

void function_ids_begin_process(struct function_ids *ids, pid_t pid)
{
    ids->started_ns = procfs_started_ns(pid, 0) + START_SLACK_MS * NS_PER_MS;
    map_clear(&ids->by_frame);
    vm_libraries_clear(&ids->libraries);
    ids->code_count = 0;
}

/* Whether the file exists and may be shown as the chunk's text. Sets `version` if it exists. */
static bool find_file(const struct function_ids *ids, pid_t tid, const char *name,
                      char path[PATH_MAX], struct file_version *version)
{
    struct stat file;
    size_t folder_length = procfs_file_path(tid, name, path);
    if (stat(path, &file) != 0) {
        /*
         * A script that luatop started was loaded from luatop's working directory, not its present
         * one.
         */
        folder_length = 0;
        snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, name);
        if (ids->is_attached || *name == '/' || stat(path, &file) != 0)
            return false;
    }
    *version = source_file_version(&file);
    /* The process chooses the name, and luatop may have more rights than it has. */
    return procfs_may_read(tid, &file) &&
           source_file_is_unchanged(path, folder_length, &file, ids->started_ns);
}

uint32_t function_ids_source(struct function_ids *ids, pid_t tid)
{
    const struct vm_chunk *chunk = ids->chunk;
    struct source_description source = { .name = { chunk->name, chunk->length },
                                         .name_is_cut = chunk->is_cut };
    char path[PATH_MAX];
    if (*chunk->name == '@' && find_file(ids, tid, chunk->name + 1, path, &source.version))
        source.path = path;
    source.key = source_file_hash(chunk->key, source.version);
    return profile_add_source(ids->profile, &source);
}

struct found_definition {
    uintptr_t proto;
    bool is_found;
    uint64_t key;
    char name[VM_NAME_SIZE];
};

static void take_definition(void *context, const struct vm_definition *child)
{
    struct found_definition *definition = context;
    if (child->proto != definition->proto)
        return;
    definition->is_found = true;
    definition->key = child->key;
    snprintf(definition->name, sizeof definition->name, "%s", child->name);
}

/* The text and the parent's bytecode give the same name, and the text costs no remote reads. */
static struct found_definition find_definition(struct function_ids *ids, struct vm vm,
                                               const struct function_description *function,
                                               uintptr_t proto)
{
    struct found_definition definition = { .proto = proto, .key = ids->chunk->key };
    definition.is_found =
        function->extent.line == 0 ||
        catalog_name_by_text(&ids->profile->catalog, function->source, function->extent,
                             vm_first_child_extent(vm, proto), definition.name);
    const uintptr_t parent = definition.is_found ? 0 : vm_find_parent(vm, proto);
    if (parent)
        vm_visit_definitions(vm, parent, hash_word(ids->chunk->key, vm_function_hash(vm, parent)),
                             take_definition, &definition);
    return definition;
}

static uint32_t define_lua_function(struct function_ids *ids, struct memory_cache *cache,
                                    const struct walk_frame *frame, size_t index)
{
    const struct vm vm = { frame->layout, cache };
    const struct vm_call call = walk_call(frame);
    vm_read_chunk(vm, call.proto, ids->chunk);
    /* The interpreter's own main function calls it. The user's chunk of this name runs deeper. */
    if (index == 1 && !ids->is_attached &&
        strncmp(ids->chunk->name, "=" INJECTION_INIT, strlen("=" INJECTION_INIT)) == 0)
        return FUNCTION_START_UP;
    struct function_description function = {
        .version = frame->layout->version,
        .source = function_ids_source(ids, cache->tid),
        .extent = vm_function_extent(vm, call.proto),
    };
    if (function.source == PROFILE_NO_SOURCE)
        return FUNCTION_OTHER_FUNCTIONS;
    const struct found_definition definition = find_definition(ids, vm, &function, call.proto);
    function.key = hash_word(definition.key, vm_function_hash(vm, call.proto));
    char name[VM_NAME_SIZE] = "";
    if (!profile_find_function(ids->profile, function.key))
        function.name_origin = vm_name_function(
            &ids->libraries, vm, &call, definition.is_found ? definition.name : NULL,
            catalog_has_text(&ids->profile->catalog, function.source), name);
    function.name = (struct bytes){ name, strlen(name) };
    return walk_code_has_lasted(cache, frame) ? profile_add_function(ids->profile, &function)
                                              : FUNCTION_VANISHED;
}

static const struct mapping *known_mapping(const struct function_ids *ids, uintptr_t address)
{
    for (size_t i = 0; i < ids->code_count; i++)
        if (range_holds(ids->code[i].range, address))
            return &ids->code[i];
    return NULL;
}

/* NULL if no code is at the address. */
static const struct mapping *find_mapping(struct function_ids *ids, pid_t tid, uintptr_t address)
{
    const struct mapping *mapping = known_mapping(ids, address);
    if (mapping)
        return mapping;
    free(ids->code);
    if (!procfs_mappings(tid, MAPPING_CODE, &ids->code, &ids->code_count))
        ids->code_count = 0;
    return known_mapping(ids, address);
}

uint32_t function_ids_define_c(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk_frame *frame, bool is_outermost)
{
    struct vm_call call = walk_call(frame);
    const struct mapping *mapping = find_mapping(ids, cache->tid, call.function);
    if (!mapping)
        return ids->code_count > 0 ? FUNCTION_NO_CODE : FUNCTION_VANISHED;
    call.image = elf_image_find_header(cache, mapping->range.low);
    struct function_description function = { vm_c_function_key(cache, &call),
                                             frame->layout->version, .source = PROFILE_C_SOURCE };
    const uint32_t known = profile_find_function(ids->profile, function.key);
    if (known)
        return known;
    char name[VM_NAME_SIZE];
    function.name_origin = vm_name_function(&ids->libraries, (struct vm){ frame->layout, cache },
                                            &call, NULL, false, name);
    function.name = (struct bytes){ name, strlen(name) };
    if (cache->is_cut_off || !walk_code_has_lasted(cache, frame))
        return FUNCTION_VANISHED;
    return !*name && is_outermost ? FUNCTION_HOST : profile_add_function(ids->profile, &function);
}

static uint32_t define_function(struct function_ids *ids, struct memory_cache *cache,
                                const struct walk_frame *frame, size_t index)
{
    const struct vm_call call = walk_call(frame);
    char name[VM_NAME_SIZE];
    if (!vm_name_built_in(&ids->libraries, (struct vm){ frame->layout, cache }, &call, name))
        return frame->proto ? define_lua_function(ids, cache, frame, index)
                            : function_ids_define_c(ids, cache, frame, index == 0);
    const struct function_description function = {
        hash_text(name),
        frame->layout->version,
        .source = PROFILE_C_SOURCE,
        .name = { name, strlen(name) },
        .name_origin = NAME_FINAL,
    };
    return cache->is_cut_off ? FUNCTION_VANISHED : profile_add_function(ids->profile, &function);
}

uint32_t function_ids_identify(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk *walk, size_t index)
{
    const struct walk_frame *frame = &walk->frames[index];
    /* The outermost frame has its own key: a C function is left out there, but not deeper down. */
    const uint64_t key = index == 0 ? hash_word(frame->key, 0) : frame->key;
    uint32_t id = map_get(&ids->by_frame, key);
    if (id)
        return id;
    ids->look_ups++;
    if (frame->proto && ids->libraries.count == 0)
        vm_libraries_note(&ids->libraries, (struct vm){ frame->layout, cache }, frame->global);
    id = define_function(ids, cache, frame, index);
    if (id == FUNCTION_NO_CODE)
        id = FUNCTION_HOST;
    if (ids->by_frame.count == MOST_FRAME_KEYS)
        map_clear(&ids->by_frame);
    if (id != FUNCTION_VANISHED)
        map_put(&ids->by_frame, key, id); /* without memory, it is merely looked up again */
    return id;
}
