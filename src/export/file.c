#include "export/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path, struct error *error)
{
    const int reason = errno;
    error_describe(error, EXIT_LUATOP_FAILED, "cannot write %s: %s", path, strerror(reason));
    errno = reason;
    return false;
}

/* /dev/stdout may lead to a regular file, which the script has written to and must stay. */
static bool is_written_in_place(const char *path, const struct stat *status)
{
    return !S_ISREG(status->st_mode) || strncmp(path, "/dev/std", 8) == 0 ||
           strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/", 6) == 0;
}

static bool open_draft(struct file *file)
{
    static atomic_uint drafts;
    const char *slash = strrchr(file->target, '/');
    const int folder_length = slash ? (int)(slash + 1 - file->target) : 0;
    do {
        if (snprintf(file->draft, sizeof file->draft, "%.*s.luatop-%d-%u", folder_length,
                     file->target, (int)getpid(), drafts++) >= (int)sizeof file->draft) {
            errno = ENAMETOOLONG;
            return false;
        }
        file->stream = fopen(file->draft, "wxe");
    } while (!file->stream && errno == EEXIST);
    return file->stream != NULL;
}

bool file_replace(struct file *file, const char *path, struct error *error)
{
    *file = (struct file){ .path = path };
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno != ENOENT || !*path)
            return cannot_write(path, error);
        snprintf(file->target, sizeof file->target, "%s", path);
        return open_draft(file) || cannot_write(path, error);
    }
    if (is_written_in_place(path, &status)) {
        file->stream = fopen(path, "ae");
        return file->stream || cannot_write(path, error);
    }
    if (access(path, W_OK) != 0 || !realpath(path, file->target) || !open_draft(file))
        return cannot_write(path, error);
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
