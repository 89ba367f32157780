#include "collector/sources.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "collector/code.h"
#include "vm/check.h"

enum {
    FILE_CLOCK_LAG_MS = 10, /* files are dated by the kernel's last tick */
    STAT_START_FIELD = 22,
    MOST_COMPILED = 1 << 18,
};

bool sources_init(struct sources *sources)
{
    sources->count = SOURCE_ID_C + 1;
    sources->started_ns = clock_system_ns(CLOCK_REALTIME);
    stat(".", &sources->first_folder);
    return map_init(&sources->by_key) && map_init(&sources->compiled);
}

void sources_free(struct sources *sources)
{
    map_free(&sources->by_key);
    map_free(&sources->compiled);
}

/* Reads at most `size` bytes, and returns how many. */
static size_t read_file(const char *path, char *out, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, out, size);
    close(fd);
    return length > 0 ? (size_t)length : 0;
}

/* When this process began, or a little before; `otherwise` where the system does not tell. */
static uint64_t process_started_ns(uint64_t otherwise)
{
    char status[1024];
    status[read_file("/proc/self/stat", status, sizeof status - 1)] = '\0';
    const char *field = strrchr(status, ')');
    for (int number = 2; field && number < STAT_START_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return otherwise;
    const uint64_t now_ns = clock_system_ns(CLOCK_REALTIME);
    return now_ns - clock_system_ns(CLOCK_BOOTTIME) +
           strtoull(field, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* A folder's two dates move together when its entries change, and part when it is moved itself. */
static bool is_settled(const struct sources *sources, const struct stat *entry)
{
    const uint64_t changed_ns = clock_timespec_ns(entry->st_ctim);
    return changed_ns < sources->settled_ns ||
           (S_ISDIR(entry->st_mode) && changed_ns == clock_timespec_ns(entry->st_mtim));
}

/* Whether the path has led to this file, as it is now, for as long as the process has lived. */
static bool is_beyond_doubt(struct sources *sources, const char *path, const struct stat *file)
{
    if (!sources->settled_ns)
        sources->settled_ns =
            process_started_ns(sources->started_ns) - FILE_CLOCK_LAG_MS * NS_PER_MS;
    struct stat entry;
    if (path[0] != '/' && (stat(".", &entry) != 0 || entry.st_dev != sources->first_folder.st_dev ||
                           entry.st_ino != sources->first_folder.st_ino))
        return false;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (lstat(part, &entry) != 0 || !is_settled(sources, &entry))
            return false;
    }
    return is_settled(sources, file);
}

static uint64_t hash_name(uint64_t hash, const struct vm_string *name)
{
    return name ? hash_bytes(hash, name->bytes, vm_string_length(name)) : hash;
}

/*
 * Of all that the compiler made of a function and of those within it. With `notes`, each of them is
 * noted there under its own digest.
 */
/* NOLINTNEXTLINE(misc-no-recursion): Lua's compiler nests functions at most 200 deep */
static uint64_t digest(const struct vm_proto *proto, uint64_t version, struct map *notes,
                       uint32_t text_hash)
{
    uint64_t hash = code_hash_lines(code_hash(version, proto), proto);
    for (int i = 0; i < proto->local_count; i++)
        hash = hash_name(hash, proto->locals[i].name);
    for (int i = 0; i < proto->child_count; i++)
        hash = hash_word(hash, digest(proto->children[i], version, notes, text_hash));
    if (notes)
        map_put(notes, hash, text_hash);
    return hash;
}

/* As luaL_loadfile does, it skips a byte-order mark and a first line that starts with #. */
static const char *start_of_code(const char *text, const char *end)
{
    static const char mark[] = "\xEF\xBB\xBF";
    if ((size_t)(end - text) >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0)
        text += strlen(mark);
    if (text < end && *text == '#')
        while (text < end && *text != '\n')
            text++;
    return text;
}

/* Whatever fails here costs only the text. */
static void compile(struct sources *sources, const char *path, size_t size, uint64_t version)
{
    if (sources->compiled.count > MOST_COMPILED)
        map_clear(&sources->compiled);
    map_put(&sources->compiled, version, true);
    char *text = malloc(size + 1);
    lua_State *L = text && read_file(path, text, size) == size ? vm_private_state() : NULL;
    if (L) {
        const char *code = start_of_code(text, text + size);
        if (luaL_loadbufferx(L, code, (size_t)(text + size - code), "=", "t") == LUA_OK)
            digest(((const struct vm_closure *)lua_topointer(L, -1))->proto, version,
                   &sources->compiled, source_text_hash(text, size));
        lua_close(L);
    }
    free(text);
}

/* The hash of the file's text if that compiles to this function, or else 0. */
static uint32_t confirm(struct sources *sources, const struct vm_proto *proto, const char *path,
                        const struct stat *file)
{
    uint64_t version = hash_word(hash_word(0, file->st_dev), file->st_ino);
    version = hash_word(version, clock_timespec_ns(file->st_ctim));
    const uint64_t wanted = digest(proto, version, NULL, 0);
    /* Two versions may have one date, and a chunk may be of a version later than that compiled. */
    if (!map_get(&sources->compiled, wanted) &&
        (proto->line == 0 || !map_get(&sources->compiled, version)))
        compile(sources, path, (size_t)file->st_size, version);
    return map_get(&sources->compiled, wanted);
}

/* One function proves little of a file, so one edited during the run takes a whole chunk. */
static void describe_file(struct sources *sources, const struct vm_proto *proto, const char *path,
                          struct source_message *message)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > SOURCE_LARGEST_TEXT ||
        (proto->line != 0 && clock_timespec_ns(file.st_ctim) > sources->started_ns))
        return;
    if (!is_beyond_doubt(sources, path, &file)) {
        message->text_hash = confirm(sources, proto, path, &file);
        if (!message->text_hash)
            return;
    }
    message->file_found = true;
    message->file_size = (uint64_t)file.st_size;
    message->file_modified_ns = clock_timespec_ns(file.st_mtim);
    message->key =
        hash_word(hash_word(message->key, message->file_size), message->file_modified_ns);
    message->key = hash_word(message->key, message->text_hash);
}

/* Stripped code has none, and Lua's own word for that stands in. */
static struct message_part name_of(const struct vm_proto *proto)
{
    return proto->source
               ? (struct message_part){ proto->source->bytes, vm_string_length(proto->source) }
               : (struct message_part){ "=?", strlen("=?") };
}

uint64_t sources_name_key(const struct vm_proto *proto)
{
    return hash_bytes(0, name_of(proto).bytes, name_of(proto).length);
}

uint32_t sources_find(struct sources *sources, struct stream *stream, const struct vm_proto *proto,
                      uint64_t name_key, bool may_add)
{
    const char *name = name_of(proto).bytes;
    const size_t length = name_of(proto).length;
    struct source_message message = { .type = MESSAGE_SOURCE, .key = name_key };
    if (name[0] == '@')
        describe_file(sources, proto, name + 1, &message);
    const uint32_t known = map_get(&sources->by_key, message.key);
    if (known || !may_add)
        return known;

    char folder[PATH_MAX];
    if (!message.file_found || !getcwd(folder, sizeof folder))
        folder[0] = '\0';
    message.name_is_cut = length > MESSAGE_LONGEST_CHUNK_NAME;
    message.name_length = message.name_is_cut ? PATH_MAX : (uint32_t)length;
    const struct message_part parts[] = {
        { &message, sizeof message },
        { name, message.name_length },
        { folder, strlen(folder) },
    };
    stream_send(stream, parts, ARRAY_LENGTH(parts));
    if (!map_put(&sources->by_key, message.key, sources->count))
        stream_out_of_memory(stream);
    return sources->count++;
}
