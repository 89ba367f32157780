#include "export/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/open_files.h"

enum {
    MOST_LINKS = 40, /* in a row, as in the kernel */
    HEAD_SIZE = 16,
};

static bool cannot_write(const char *path, struct error *error)
{
    const int reason = errno;
    error_describe(error, EXIT_LUATOP_FAILED, "cannot write %s: %s", path, strerror(reason));
    errno = reason;
    return false;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Gives the draft an unused name in the target's folder, and creates it if it is not open. */
static bool name_draft(struct file *file)
{
    static atomic_uint drafts;
    do {
        if (snprintf(file->draft, sizeof file->draft, "%.*s.luatop-%d-%u",
                     folder_length(file->target), file->target, (int)getpid(),
                     drafts++) >= (int)sizeof file->draft) {
            errno = ENAMETOOLONG;
        } else if (file->stream) {
            if (open_files_name(fileno(file->stream), file->draft))
                return true;
        } else if ((file->stream = fopen(file->draft, "wxe"))) {
            return true;
        }
    } while (errno == EEXIST);
    *file->draft = '\0';
    return false;
}

/* Where the file system allows it, a draft has no name until it is whole, so a kill leaves none. */
static bool open_draft(struct file *file)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(file->target), file->target);
    const int fd = open_files_create_unnamed(folder);
    if (fd >= 0)
        file->stream = fdopen(fd, "w");
    if (fd >= 0 && !file->stream)
        close(fd);
    return file->stream || name_draft(file);
}

/*
 * Follows the symbolic links at the end of `target`, to a file that need not exist. It leaves
 * `target` empty if they lead to a descriptor, as /dev/stdout does. False, with errno, on failure.
 */
static bool follow_links(char target[PATH_MAX])
{
    struct stat status;
    for (int links = 0; lstat(target, &status) == 0 && S_ISLNK(status.st_mode); links++) {
        if (open_files_is_descriptor(&status)) {
            *target = '\0';
            break;
        }
        char link[PATH_MAX];
        const ssize_t length = readlink(target, link, sizeof link);
        if (length <= 0)
            return false;
        const int kept = *link == '/' ? 0 : folder_length(target);
        if (links == MOST_LINKS || kept + length >= PATH_MAX) {
            errno = links == MOST_LINKS ? ELOOP : ENAMETOOLONG;
            return false;
        }
        memcpy(target + kept, link, (size_t)length);
        target[kept + length] = '\0';
    }
    return true;
}

bool file_has_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(int fd, const struct stat *status)
{
    struct stat opened;
    return fstat(fd, &opened) == 0 && file_has_same_inode(&opened, status);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* An executable, a script or a Lua module. A table that was saved as x.lua is none. */
static bool is_program(const struct file *file)
{
    char head[HEAD_SIZE + 1] = "";
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    const bool is_empty = fd >= 0 && read(fd, head, HEAD_SIZE) == 0;
    if (fd >= 0)
        close(fd);
    const char *suffix = strrchr(file->target, '.');
    if (suffix && strcmp(suffix, ".lua") == 0)
        return !is_empty && !starts_with(head, "luatop profile");
    return starts_with(head, "#!") || starts_with(head, "\177ELF") || starts_with(head, "\033Lua");
}

/* Why an existing regular file must be left as it is; NULL if it may be written. */
static const char *reason_to_keep(const struct file *file, const struct stat *status)
{
    if (is_open_as(STDIN_FILENO, status))
        return "it is also standard input";
    if (*file->target && is_open_as(STDOUT_FILENO, status))
        return "standard output already goes there";
    if (*file->target && is_open_as(STDERR_FILENO, status))
        return "standard error already goes there";
    return *file->target && is_program(file) ? "that would replace a program" : NULL;
}

bool file_replace(struct file *file, const char *path, struct error *error)
{
    *file = (struct file){ .path = path };
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return cannot_write(path, error);
    if (!exists || S_ISREG(status.st_mode)) {
        snprintf(file->target, sizeof file->target, "%s", path);
        if (!follow_links(file->target))
            return cannot_write(path, error);
    }
    const char *reason = exists && S_ISREG(status.st_mode) ? reason_to_keep(file, &status) : NULL;
    if (reason)
        return error_set(error, "cannot write %s: %s", path, reason);
    /* A descriptor may lead to a regular file that the script has written to, so it is added to. */
    if (!*file->target)
        return (file->stream = fopen(path, "ae")) || cannot_write(path, error);
    if ((exists && access(path, W_OK) != 0) || !open_draft(file))
        return cannot_write(path, error);
    if (exists)
        fchmod(fileno(file->stream), status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    return true;
}

bool file_create(struct file *file, const char *path, struct error *error)
{
    *file = (struct file){ .path = path, .stream = fopen(path, "wxe") };
    if (!file->stream)
        return cannot_write(path, error);
    snprintf(file->draft, sizeof file->draft, "%s", path);
    return true;
}

bool file_commit(struct file *file, struct error *error)
{
    if (*file->target && !*file->draft && (fflush(file->stream) != 0 || !name_draft(file))) {
        cannot_write(file->path, error);
        file_abandon(file);
        return false;
    }
    if (fclose(file->stream) == 0 && (!*file->target || rename(file->draft, file->target) == 0))
        return true;
    cannot_write(file->path, error);
    if (*file->draft)
        unlink(file->draft);
    return false;
}

void file_abandon(struct file *file)
{
    fclose(file->stream);
    if (*file->draft)
        unlink(file->draft);
}

bool file_check_writable(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return access(path, W_OK) == 0 || cannot_write(path, error);
    struct file file;
    if (!file_replace(&file, path, error))
        return false;
    file_abandon(&file);
    return true;
}

static bool stat_folder(const char *path, struct stat *status)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return stat(folder, status) == 0;
}

bool file_is_same(const char *path, const char *other)
{
    struct stat a, b;
    if (stat(path, &a) == 0)
        return S_ISREG(a.st_mode) && stat(other, &b) == 0 && file_has_same_inode(&a, &b);
    return *path && strcmp(path + folder_length(path), other + folder_length(other)) == 0 &&
           stat_folder(path, &a) && stat_folder(other, &b) && file_has_same_inode(&a, &b);
}

bool file_check_not_source(const char *path, const struct snapshot *snapshot, struct error *error)
{
    struct stat output, other;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    uint32_t *numbers = snapshot_number_sources(snapshot), checked = 0;
    if (!numbers)
        return error_no_memory(error);
    bool is_source = false;
    for (size_t i = 0; !is_source && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (numbers[i] < checked)
            continue;
        checked++;
        is_source = function->kind == FUNCTION_LUA && stat(function->source->file, &other) == 0 &&
                    file_has_same_inode(&output, &other);
    }
    free(numbers);
    return !is_source || error_set(error, "cannot write %s: it holds code that was profiled", path);
}
