#include "sample/function_ids.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "sample/code.h"
#include "sample/naming.h"

enum {
    MOST_FRAME_KEYS = 1 << 19,
    /* Enough to tell two definitions with the same first and last line apart. */
    KEY_INSTRUCTIONS = 1024,
    KEY_CONSTANTS = 32,
    KEY_STRING_BYTES = 64,
    START_SLACK_MS = 100, /* the kernel keeps a process's start in coarse ticks */
};

struct source_entry {
    uint64_t key;
    uint32_t id; /* SOURCE_ID_C when there is no room for it */
    bool has_text;
};

bool function_ids_init(struct function_ids *ids, struct profile *profile, bool is_attached)
{
    *ids = (struct function_ids){ .profile = profile, .is_attached = is_attached };
    ids->chunk_name = malloc(MESSAGE_LONGEST_CHUNK_NAME + 1);
    return ids->chunk_name && map_init(&ids->by_frame) && map_init(&ids->by_definition) &&
           map_init(&ids->sources);
}

void function_ids_free(struct function_ids *ids)
{
    map_free(&ids->by_frame);
    map_free(&ids->by_definition);
    map_free(&ids->sources);
    free(ids->code);
    free(ids->chunk_name);
}

void function_ids_begin_process(struct function_ids *ids, pid_t pid)
{
    ids->started_ns = clock_system_ns(CLOCK_REALTIME) - clock_system_ns(CLOCK_BOOTTIME) +
                      procfs_status_of(pid).started_ns;
    map_clear(&ids->by_frame);
    ids->code_count = 0;
}

static uint32_t out_of_memory(struct function_ids *ids)
{
    ids->profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_OTHER_FUNCTIONS;
}

static bool is_full(const struct function_ids *ids)
{
    return ids->profile->catalog.function_count >= FUNCTION_ID_LIMIT ||
           ids->profile->catalog.source_count >= SOURCE_ID_LIMIT;
}

static uint32_t add_function(struct function_ids *ids, const struct function_message *message,
                             const char *name)
{
    struct profile *profile = ids->profile;
    if (is_full(ids) || profile_has_stopped(profile))
        return FUNCTION_OTHER_FUNCTIONS;
    if (!accumulator_add_function(&profile->accumulator, 0) ||
        !catalog_add_function(&profile->catalog, message, (struct bytes){ name, strlen(name) }))
        return out_of_memory(ids);
    return (uint32_t)profile->catalog.function_count - 1;
}

static bool describe_file(const struct function_ids *ids, pid_t tid, const char *folder,
                          const char *name, struct source_message *message)
{
    char path[2 * PATH_MAX];
    struct stat file;
    snprintf(path, sizeof path, "%s/%.*s", folder, PATH_MAX, name);
    if (stat(path, &file) != 0)
        return false;
    message->file_size = (uint64_t)file.st_size;
    message->file_modified_ns = clock_timespec_ns(file.st_mtim);
    /* The process chooses the name, and luatop may have more rights than it has. */
    message->file_found =
        procfs_may_read(tid, &file) &&
        clock_timespec_ns(file.st_ctim) <= ids->started_ns + START_SLACK_MS * NS_PER_MS;
    return true;
}

/* A script that luatop started was loaded from luatop's folder, wherever it has gone since. */
static void find_file(const struct function_ids *ids, pid_t tid, const char *name, char *folder,
                      size_t size, struct source_message *message)
{
    message->folder_is_root = *name == '/';
    snprintf(folder, size, "/proc/%d/%s", tid, *name == '/' ? "root" : "cwd");
    if (describe_file(ids, tid, folder, name, message) || ids->is_attached || *name == '/')
        return;
    snprintf(folder, size, ".");
    describe_file(ids, tid, folder, name, message);
}

/* False when memory runs out. */
static bool find_source(struct function_ids *ids, struct memory_cache *cache,
                        const struct vm_proto *proto, struct source_entry *entry)
{
    char *name = ids->chunk_name, folder[64] = "";
    size_t length =
        memory_cache_string(cache, (uintptr_t)proto->source, name, MESSAGE_LONGEST_CHUNK_NAME + 1);
    struct source_message message = { .name_is_cut = length > MESSAGE_LONGEST_CHUNK_NAME };
    if (message.name_is_cut)
        length = PATH_MAX;
    if (!proto->source)
        length = (size_t)sprintf(name, "=?");
    if (*name == '@')
        find_file(ids, cache->tid, name + 1, folder, sizeof folder, &message);

    struct catalog *catalog = &ids->profile->catalog;
    *entry = (struct source_entry){
        .key = hash_bytes(0, name, length),
        .has_text = message.file_found || (*name != '@' && *name != '='),
    };
    /* A file is a new source whenever it has changed, since its text is then another. */
    const uint64_t version =
        hash_word(hash_word(entry->key, message.file_size), message.file_modified_ns);
    entry->id = map_get(&ids->sources, version);
    if (entry->id || is_full(ids))
        return true;
    entry->id = (uint32_t)catalog->source_count;
    return catalog_add_source(catalog, &message, (struct bytes){ name, length },
                              (struct bytes){ folder, strlen(folder) }) &&
           map_put(&ids->sources, version, entry->id);
}

static uint64_t hash_definition(struct memory_cache *cache, const struct vm_proto *proto,
                                uint64_t key)
{
    key = hash_word(hash_word(key, (uint64_t)proto->line), (uint64_t)proto->last_line);
    uint32_t instruction;
    const size_t count = MIN((size_t)proto->code_count, KEY_INSTRUCTIONS);
    memory_cache_expect(cache, (uintptr_t)proto->code, count * sizeof instruction);
    for (size_t pc = 0; pc < count && memory_cache_item(cache, proto->code, pc, &instruction); pc++)
        key = hash_word(key, instruction);
    struct vm_value constant;
    for (int i = 0; i < MIN(proto->constant_count, KEY_CONSTANTS) &&
                    memory_cache_item(cache, proto->constants, i, &constant);
         i++) {
        char text[KEY_STRING_BYTES];
        memory_cache_string(cache, (uintptr_t)vm_value_string(&constant), text, sizeof text);
        const bool is_number = constant.tag == VM_TAG_INTEGER || constant.tag == VM_TAG_FLOAT;
        key = hash_bytes(hash_word(key, is_number ? constant.bits : 0), text, strlen(text));
    }
    return key;
}

static void find_name(struct memory_cache *cache, const struct walk_frame *frame, bool try_library,
                      char name[VM_NAME_SIZE])
{
    *name = '\0';
    if (try_library)
        naming_by_library(cache, frame, name);
    if (!*name && frame->has_call_site)
        naming_by_call_site(cache, frame - 1, name);
}

/* Whether all that was read of the function and its call site was still theirs. */
static bool code_has_lasted(struct memory_cache *cache, const struct walk_frame *frame)
{
    memory_cache_forget(cache);
    return (!frame->proto || code_stands(cache, frame)) &&
           (!frame->has_call_site || !frame[-1].proto || code_stands(cache, frame - 1));
}

static uint32_t define_lua_function(struct function_ids *ids, struct memory_cache *cache,
                                    const struct walk_frame *frame)
{
    struct vm_proto proto;
    struct source_entry source;
    if (!memory_cache_get(cache, frame->proto, &proto))
        return FUNCTION_VANISHED;
    if (!find_source(ids, cache, &proto, &source))
        return out_of_memory(ids);
    const uint64_t key = hash_definition(cache, &proto, source.key);
    uint32_t id = map_get(&ids->by_definition, key);
    char name[VM_NAME_SIZE] = "";
    if (!id && !is_full(ids))
        find_name(cache, frame, !source.has_text, name);
    if (!code_has_lasted(cache, frame))
        return FUNCTION_VANISHED;
    if (id || is_full(ids))
        return id ? id : FUNCTION_OTHER_FUNCTIONS;

    const struct function_message message = {
        .source = source.id,
        .line = (uint32_t)proto.line,
        .last_line = (uint32_t)proto.last_line,
        .name_origin = NAME_STOPGAP,
    };
    id = add_function(ids, &message, name);
    return map_put(&ids->by_definition, key, id) ? id : out_of_memory(ids);
}

static uint64_t key_in_known_code(const struct function_ids *ids, uintptr_t address)
{
    for (size_t i = 0; i < ids->code_count; i++)
        if (range_holds(ids->code[i].range, address))
            return hash_word(ids->code[i].origin, address - ids->code[i].range.low);
    return 0;
}

/* 0 if no code is at the address. */
static uint64_t key_of_c_function(struct function_ids *ids, pid_t tid, uintptr_t address)
{
    const uint64_t key = key_in_known_code(ids, address);
    if (key)
        return key;
    free(ids->code);
    if (!procfs_mappings(tid, MAPPING_CODE, &ids->code, &ids->code_count))
        out_of_memory(ids);
    return key_in_known_code(ids, address);
}

static uint32_t define_c_function(struct function_ids *ids, struct memory_cache *cache,
                                  const struct walk_frame *frame, bool is_outermost)
{
    const uint64_t key = key_of_c_function(ids, cache->tid, frame->c_function);
    if (!key)
        return ids->code_count > 0 ? FUNCTION_HOST : FUNCTION_VANISHED;
    uint32_t id = map_get(&ids->by_definition, key);
    if (id || is_full(ids))
        return id ? id : FUNCTION_OTHER_FUNCTIONS;
    char name[VM_NAME_SIZE];
    find_name(cache, frame, true, name);
    if (cache->is_cut_off || !code_has_lasted(cache, frame))
        return FUNCTION_VANISHED;
    if (!*name && is_outermost)
        return FUNCTION_HOST;
    const struct function_message message = { .source = SOURCE_ID_C, .name_origin = NAME_FINAL };
    id = add_function(ids, &message, name);
    return map_put(&ids->by_definition, key, id) ? id : out_of_memory(ids);
}

uint32_t function_ids_identify(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk *walk, size_t index)
{
    const struct walk_frame *frame = &walk->frames[index];
    const uint64_t key = index == 0 ? hash_word(frame->key, 0) : frame->key;
    uint32_t id = map_get(&ids->by_frame, key);
    if (id)
        return id;
    ids->look_ups++;
    id = frame->proto ? define_lua_function(ids, cache, frame)
                      : define_c_function(ids, cache, frame, index == 0);
    if (id == FUNCTION_VANISHED)
        return id;
    if (ids->by_frame.count == MOST_FRAME_KEYS)
        map_clear(&ids->by_frame);
    return map_put(&ids->by_frame, key, id) ? id : out_of_memory(ids);
}
