#include "ring/reader_link.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "os/futex.h"
#include "os/shared_memory.h"

static struct reader_link *map(int fd)
{
    return shared_memory_map(fd, sizeof(struct reader_link), sizeof(struct reader_link),
                             SHARED_PAGE_SIZE);
}

struct reader_link *reader_link_map(int fd)
{
    struct reader_link *link = map(fd);
    if (link)
        mprotect(link, SHARED_PAGE_SIZE, PROT_READ);
    return link;
}

/* The mutex is locked only here. A writer just reads the word that has its owner's id. */
static void hold_mutex(struct reader_link *link)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&link->alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(&link->alive);
    while (link->owner_word + 1 < ARRAY_LENGTH(link->alive_words) &&
           !futex_is_own(link->alive_words[link->owner_word]))
        link->owner_word++;
}

struct reader_link *reader_link_create(int *fd)
{
    const int file =
        shared_memory_create(fd ? READER_LINK_NAME : "luatop-own-link", sizeof(struct reader_link));
    struct reader_link *link = file >= 0 ? map(file) : NULL;
    if (file >= 0 && !(link && fd))
        close(file);
    if (link && fd) {
        *fd = file;
        hold_mutex(link);
    } else if (link) {
        link->is_in_process = true;
    }
    return link;
}

void reader_link_destroy(struct reader_link *link)
{
    if (!link->is_in_process)
        pthread_mutex_unlock(&link->alive);
    munmap(link, sizeof *link);
}

void reader_link_offer_ring(struct reader_link *link, int fd)
{
    struct stat file;
    link->offered_fd = fd;
    link->offered_inode = fd >= 0 && fstat(fd, &file) == 0 ? file.st_ino : 0;
}

bool reader_link_is_alive(const struct reader_link *link)
{
    return link->is_in_process || futex_has_owner(link->alive_words[link->owner_word]);
}

void reader_link_wake(struct reader_link *link)
{
    link->wake_ups++;
    futex_wake(&link->wake_ups);
}

void reader_link_sleep(struct reader_link *link, unsigned wake_ups, uint64_t ns)
{
    futex_wait(&link->wake_ups, wake_ups, ns);
}
