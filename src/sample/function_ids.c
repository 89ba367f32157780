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

bool roster_init(struct roster *roster, struct profile *profile, bool is_attached)
{
    *roster = (struct roster){ .profile = profile, .is_attached = is_attached };
    roster->chunk_name = malloc(MESSAGE_LONGEST_CHUNK_NAME + 1);
    return roster->chunk_name && map_init(&roster->by_frame) && map_init(&roster->by_definition) &&
           map_init(&roster->sources);
}

void roster_free(struct roster *roster)
{
    map_free(&roster->by_frame);
    map_free(&roster->by_definition);
    map_free(&roster->sources);
    free(roster->code);
    free(roster->chunk_name);
}

void roster_begin_process(struct roster *roster, pid_t pid)
{
    roster->started_ns = clock_system_ns(CLOCK_REALTIME) - clock_system_ns(CLOCK_BOOTTIME) +
                         procfs_status_of(pid).started_ns;
    map_clear(&roster->by_frame);
    roster->code_count = 0;
}

static uint32_t out_of_memory(struct roster *roster)
{
    roster->profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_OTHER_FUNCTIONS;
}

static bool is_full(const struct roster *roster)
{
    return roster->profile->catalog.function_count >= FUNCTION_ID_LIMIT ||
           roster->profile->catalog.source_count >= SOURCE_ID_LIMIT;
}

static uint32_t add_function(struct roster *roster, const struct function_message *message,
                             const char *name)
{
    struct profile *profile = roster->profile;
    if (is_full(roster) || profile_has_stopped(profile))
        return FUNCTION_OTHER_FUNCTIONS;
    if (!ledger_add_account(&profile->ledger, 0) ||
        !catalog_add_function(&profile->catalog, message, (struct bytes){ name, strlen(name) }))
        return out_of_memory(roster);
    return (uint32_t)profile->catalog.function_count - 1;
}

static bool describe_file(const struct roster *roster, pid_t tid, const char *folder,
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
        clock_timespec_ns(file.st_ctim) <= roster->started_ns + START_SLACK_MS * NS_PER_MS;
    return true;
}

/* A script that luatop started was loaded from luatop's folder, wherever it has gone since. */
static void find_file(const struct roster *roster, pid_t tid, const char *name, char *folder,
                      size_t size, struct source_message *message)
{
    message->folder_is_root = *name == '/';
    snprintf(folder, size, "/proc/%d/%s", tid, *name == '/' ? "root" : "cwd");
    if (describe_file(roster, tid, folder, name, message) || roster->is_attached || *name == '/')
        return;
    snprintf(folder, size, ".");
    describe_file(roster, tid, folder, name, message);
}

/* False when memory runs out. */
static bool find_source(struct roster *roster, struct mirror *mirror, const struct vm_proto *proto,
                        struct source_entry *entry)
{
    char *name = roster->chunk_name, folder[64] = "";
    size_t length =
        mirror_string(mirror, (uintptr_t)proto->source, name, MESSAGE_LONGEST_CHUNK_NAME + 1);
    struct source_message message = { .name_is_cut = length > MESSAGE_LONGEST_CHUNK_NAME };
    if (message.name_is_cut)
        length = PATH_MAX;
    if (!proto->source)
        length = (size_t)sprintf(name, "=?");
    if (*name == '@')
        find_file(roster, mirror->tid, name + 1, folder, sizeof folder, &message);

    struct catalog *catalog = &roster->profile->catalog;
    *entry = (struct source_entry){
        .key = hash_bytes(0, name, length),
        .has_text = message.file_found || (*name != '@' && *name != '='),
    };
    /* A file is a new source whenever it has changed, since its text is then another. */
    const uint64_t version =
        hash_word(hash_word(entry->key, message.file_size), message.file_modified_ns);
    entry->id = map_get(&roster->sources, version);
    if (entry->id || is_full(roster))
        return true;
    entry->id = (uint32_t)catalog->source_count;
    return catalog_add_source(catalog, &message, (struct bytes){ name, length },
                              (struct bytes){ folder, strlen(folder) }) &&
           map_put(&roster->sources, version, entry->id);
}

static uint64_t hash_definition(struct mirror *mirror, const struct vm_proto *proto, uint64_t key)
{
    key = hash_word(hash_word(key, (uint64_t)proto->line), (uint64_t)proto->last_line);
    uint32_t instruction;
    const size_t count = MIN((size_t)proto->code_count, KEY_INSTRUCTIONS);
    mirror_expect(mirror, (uintptr_t)proto->code, count * sizeof instruction);
    for (size_t pc = 0; pc < count && mirror_item(mirror, proto->code, pc, &instruction); pc++)
        key = hash_word(key, instruction);
    struct vm_value constant;
    for (int i = 0; i < MIN(proto->constant_count, KEY_CONSTANTS) &&
                    mirror_item(mirror, proto->constants, i, &constant);
         i++) {
        char text[KEY_STRING_BYTES];
        mirror_string(mirror, (uintptr_t)vm_value_string(&constant), text, sizeof text);
        const bool is_number = constant.tag == VM_TAG_INTEGER || constant.tag == VM_TAG_FLOAT;
        key = hash_bytes(hash_word(key, is_number ? constant.bits : 0), text, strlen(text));
    }
    return key;
}

static void find_name(struct mirror *mirror, const struct walk_frame *frame, bool try_library,
                      char name[VM_NAME_SIZE])
{
    *name = '\0';
    if (try_library)
        naming_by_library(mirror, frame, name);
    if (!*name && frame->has_call_site)
        naming_by_call_site(mirror, frame - 1, name);
}

/* Whether all that was read of the function and its call site was still theirs. */
static bool code_has_lasted(struct mirror *mirror, const struct walk_frame *frame)
{
    mirror_forget(mirror);
    return (!frame->proto || code_stands(mirror, frame)) &&
           (!frame->has_call_site || !frame[-1].proto || code_stands(mirror, frame - 1));
}

static uint32_t define_lua_function(struct roster *roster, struct mirror *mirror,
                                    const struct walk_frame *frame)
{
    struct vm_proto proto;
    struct source_entry source;
    if (!mirror_get(mirror, frame->proto, &proto))
        return ROSTER_VANISHED;
    if (!find_source(roster, mirror, &proto, &source))
        return out_of_memory(roster);
    const uint64_t key = hash_definition(mirror, &proto, source.key);
    uint32_t id = map_get(&roster->by_definition, key);
    char name[VM_NAME_SIZE] = "";
    if (!id && !is_full(roster))
        find_name(mirror, frame, !source.has_text, name);
    if (!code_has_lasted(mirror, frame))
        return ROSTER_VANISHED;
    if (id || is_full(roster))
        return id ? id : FUNCTION_OTHER_FUNCTIONS;

    const struct function_message message = {
        .source = source.id,
        .line = (uint32_t)proto.line,
        .last_line = (uint32_t)proto.last_line,
        .name_origin = NAME_STOPGAP,
    };
    id = add_function(roster, &message, name);
    return map_put(&roster->by_definition, key, id) ? id : out_of_memory(roster);
}

static uint64_t key_in_known_code(const struct roster *roster, uintptr_t address)
{
    for (size_t i = 0; i < roster->code_count; i++)
        if (range_holds(roster->code[i].range, address))
            return hash_word(roster->code[i].origin, address - roster->code[i].range.low);
    return 0;
}

/* 0 if no code is at the address. */
static uint64_t key_of_c_function(struct roster *roster, pid_t tid, uintptr_t address)
{
    const uint64_t key = key_in_known_code(roster, address);
    if (key)
        return key;
    free(roster->code);
    if (!procfs_mappings(tid, MAPPING_CODE, &roster->code, &roster->code_count))
        out_of_memory(roster);
    return key_in_known_code(roster, address);
}

static uint32_t define_c_function(struct roster *roster, struct mirror *mirror,
                                  const struct walk_frame *frame, bool is_outermost)
{
    const uint64_t key = key_of_c_function(roster, mirror->tid, frame->c_function);
    if (!key)
        return roster->code_count > 0 ? FUNCTION_HOST : ROSTER_VANISHED;
    uint32_t id = map_get(&roster->by_definition, key);
    if (id || is_full(roster))
        return id ? id : FUNCTION_OTHER_FUNCTIONS;
    char name[VM_NAME_SIZE];
    find_name(mirror, frame, true, name);
    if (mirror->is_cut_off || !code_has_lasted(mirror, frame))
        return ROSTER_VANISHED;
    if (!*name && is_outermost)
        return FUNCTION_HOST;
    const struct function_message message = { .source = SOURCE_ID_C, .name_origin = NAME_FINAL };
    id = add_function(roster, &message, name);
    return map_put(&roster->by_definition, key, id) ? id : out_of_memory(roster);
}

uint32_t roster_identify(struct roster *roster, struct mirror *mirror, const struct walk *walk,
                         size_t index)
{
    const struct walk_frame *frame = &walk->frames[index];
    const uint64_t key = index == 0 ? hash_word(frame->key, 0) : frame->key;
    uint32_t id = map_get(&roster->by_frame, key);
    if (id)
        return id;
    roster->look_ups++;
    id = frame->proto ? define_lua_function(roster, mirror, frame)
                      : define_c_function(roster, mirror, frame, index == 0);
    if (id == ROSTER_VANISHED)
        return id;
    if (roster->by_frame.count == MOST_FRAME_KEYS)
        map_clear(&roster->by_frame);
    return map_put(&roster->by_frame, key, id) ? id : out_of_memory(roster);
}
