/*
 * If a file may have changed since the process began, its text is used only if it compiles to the
 * code that is running. After any failure here the source has no text, and profiling goes on.
 */
#include "collector/sources.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "os/procfs.h"
#include "vm/check.h"
#include "vm/code.h"

enum {
    FILE_CLOCK_LAG_MS = 10, /* files are dated by the kernel's last tick */
    MOST_COMPILED = 1 << 18,
};

bool sources_init(struct sources *sources)
{
    sources->started_ns = clock_system_ns(CLOCK_REALTIME);
    sources->chunk = malloc(sizeof *sources->chunk);
    stat(".", &sources->first_folder);
    return sources->chunk && map_init(&sources->compiled);
}

void sources_free(struct sources *sources)
{
    free(sources->chunk);
    map_free(&sources->compiled);
}

static bool is_unchanged(struct sources *sources, const char *path, const struct stat *file)
{
    if (!sources->process_started_ns)
        sources->process_started_ns = procfs_started_ns(PROCFS_SELF, sources->started_ns);
    struct stat folder;
    const bool is_same_folder = path[0] == '/' || (stat(".", &folder) == 0 &&
                                                   folder.st_dev == sources->first_folder.st_dev &&
                                                   folder.st_ino == sources->first_folder.st_ino);
    return is_same_folder &&
           source_file_is_unchanged(path, 0, file,
                                    sources->process_started_ns - FILE_CLOCK_LAG_MS * NS_PER_MS);
}

/* As luaL_loadfile does, it skips a byte-order mark and a first line that starts with #. */
static const char *start_of_code(const char *text)
{
    static const char mark[] = "\xEF\xBB\xBF";
    text += strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    return *text == '#' ? strchrnul(text, '\n') : text;
}

struct compilation {
    struct map *digests;
    uint32_t text_hash;
};

static void note_digest(void *context, uint64_t digest)
{
    const struct compilation *compilation = context;
    map_put(compilation->digests, digest, compilation->text_hash);
}

static void compile(struct sources *sources, const char *path, const struct stat *file,
                    uint64_t seed)
{
    if (sources->compiled.count > MOST_COMPILED)
        map_clear(&sources->compiled);
    map_put(&sources->compiled, seed, true);
    char *text = source_file_read(path, source_file_version(file));
    lua_State *L = text ? vm_private_state() : NULL;
    if (L) {
        const size_t size = (size_t)file->st_size;
        const char *code = start_of_code(text);
        struct compilation compilation = { &sources->compiled, source_text_hash(text, size) };
        if (api_compile(L, code, (size_t)(text + size - code)))
            vm_digest(vm_own(), seed, vm_closure_proto(lua_topointer(L, -1)), note_digest,
                      &compilation);
        lua_close(L);
    }
    free(text);
}

/* The hash of the file's text if that compiles to this function, or else 0. */
static uint32_t confirm(struct sources *sources, uintptr_t proto, bool is_chunk, const char *path,
                        const struct stat *file)
{
    uint64_t seed = hash_word(hash_word(0, file->st_dev), file->st_ino);
    seed = hash_word(seed, clock_timespec_ns(file->st_ctim));
    const uint64_t wanted = vm_digest(vm_own(), seed, proto, NULL, NULL);
    /*
     * An entry for `seed` says that the file was compiled before. But two versions of a file may
     * have the same timestamp, so it is compiled again for a whole chunk that does not match.
     */
    if (!map_get(&sources->compiled, wanted) && (is_chunk || !map_get(&sources->compiled, seed)))
        compile(sources, path, file, seed);
    return map_get(&sources->compiled, wanted);
}

/*
 * False if the file's text must not be shown. One matching function says little about the rest of a
 * file, so a file that was edited during the run is accepted only for a whole chunk.
 */
static bool find_version(struct sources *sources, uintptr_t proto, const char *path,
                         struct file_version *version)
{
    const bool is_chunk = vm_function_extent(vm_own(), proto).line == 0;
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > SOURCE_LARGEST_TEXT ||
        (!is_chunk && clock_timespec_ns(file.st_ctim) > sources->started_ns))
        return false;
    *version = source_file_version(&file);
    return is_unchanged(sources, path, &file) ||
           (version->text_hash = confirm(sources, proto, is_chunk, path, &file)) != 0;
}

struct source_entry sources_find(struct sources *sources, struct source_ids *ids,
                                 struct stream *stream, uintptr_t proto, bool may_add)
{
    struct vm_chunk *chunk = sources->chunk;
    vm_read_chunk(vm_own(), proto, chunk);
    const char *file = chunk->name + 1;
    struct source_message message = { .type = MESSAGE_SOURCE,
                                      .name_length = (uint32_t)chunk->length,
                                      .name_is_cut = chunk->is_cut };
    const bool has_file =
        *chunk->name == '@' && find_version(sources, proto, file, &message.version);
    message.key = has_file ? source_file_hash(chunk->key, message.version) : chunk->key;
    const struct source_entry entry = { message.key, chunk->key,
                                        has_file || !strchr("@=", *chunk->name) };
    if (map_get(&ids->by_key, entry.key) || !may_add)
        return entry;

    char folder[PATH_MAX] = "", path[2 * PATH_MAX] = "";
    if (has_file && (*file == '/' || getcwd(folder, sizeof folder)))
        snprintf(path, sizeof path, "%s/%.*s", folder, PATH_MAX - 1, file);
    const struct message_part parts[] = {
        { &message, sizeof message },
        { chunk->name, chunk->length },
        { path, strlen(path) },
    };
    stream_send(stream, parts, ARRAY_LENGTH(parts));
    if (!map_put(&ids->by_key, message.key, ids->count++))
        stream_out_of_memory(stream);
    return entry;
}
