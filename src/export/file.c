#include "export/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DESCRIPTOR_PATH_SIZE = 32
};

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

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static const char *path_of_descriptor(int fd, char out[DESCRIPTOR_PATH_SIZE])
{
    snprintf(out, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
    return out;
}

/* Takes a free name beside the target, for the open stream or else for a new one. */
static bool name_draft(struct file *file)
{
    static atomic_uint drafts;
    char open_file[DESCRIPTOR_PATH_SIZE];
    do {
        if (snprintf(file->draft, sizeof file->draft, "%.*s.luatop-%d-%u",
                     folder_length(file->target), file->target, (int)getpid(),
                     drafts++) >= (int)sizeof file->draft) {
            errno = ENAMETOOLONG;
        } else if (file->stream) {
            if (linkat(AT_FDCWD, path_of_descriptor(fileno(file->stream), open_file), AT_FDCWD,
                       file->draft, AT_SYMLINK_FOLLOW) == 0)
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
    char folder[PATH_MAX + 1], open_file[DESCRIPTOR_PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(file->target), file->target);
    const int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    if (fd >= 0 && access(path_of_descriptor(fd, open_file), F_OK) == 0)
        file->stream = fdopen(fd, "w");
    if (fd >= 0 && !file->stream)
        close(fd);
    return file->stream || name_draft(file);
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
