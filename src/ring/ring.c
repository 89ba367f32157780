#include "ring/ring.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/channel.h"
#include "os/futex.h"
#include "os/shared_memory.h"
#include "os/thread.h"

enum {
    WORDS_SIZE = RING_WORDS * sizeof(uint32_t),
    SHARED_SIZE = RING_HEADER_SIZE + WORDS_SIZE,
    /* A writer that found the ring full sleeps until this little is left, so it sleeps seldom. */
    WAKING_BACKLOG = RING_WORDS / 2,
    LIVENESS_CHECK_MS = 50,
};

_Static_assert(offsetof(struct ring, words) == RING_HEADER_SIZE, "the words follow the header");

static void wake_sleeper(atomic_uint *asleep)
{
    if (atomic_load(asleep) && atomic_exchange(asleep, 0))
        futex_wake(asleep);
}

struct ring *ring_map_private(void)
{
    return shared_memory_map(-1, 0, sizeof(struct ring), RING_HEADER_SIZE);
}

struct ring *ring_map(int fd)
{
    char *start = shared_memory_map(fd, SHARED_SIZE, sizeof(struct ring), RING_HEADER_SIZE);
    if (!start || mmap(start + SHARED_SIZE, WORDS_SIZE, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED, fd, RING_HEADER_SIZE) != MAP_FAILED)
        return (struct ring *)start;
    munmap(start, sizeof(struct ring));
    return NULL;
}

void ring_unmap(struct ring *ring)
{
    munmap(ring, sizeof *ring);
}

/* The value is not used, so it does not matter that the other side may be writing it. */
__attribute__((no_sanitize("thread"))) static void touch(const volatile uint32_t *word)
{
    (void)*word;
}

void ring_populate(struct ring *ring, uint64_t from, uint64_t to)
{
    /* One read maps the pages around it too, and shared memory is then writable as well. */
    const uint64_t page_words = (uint64_t)getpagesize() / sizeof(uint32_t);
    for (uint64_t word = from - from % page_words; word < to; word += page_words)
        touch(&ring->words[word]);
}

struct ring *ring_create(int *fd)
{
    *fd = shared_memory_create("luatop-ring", SHARED_SIZE);
    struct ring *ring = *fd >= 0 ? ring_map(*fd) : NULL;
    if (!ring && *fd >= 0)
        close(*fd);
    return ring;
}

bool ring_take(struct ring *ring, struct reader_link *link)
{
    int nobody = 0;
    if (ring->closed || !atomic_compare_exchange_strong(&ring->taker, &nobody, getpid()))
        return false;
    ring->writer_mapping = (uintptr_t)ring;
    ring->writer_tid = thread_id();
    ring->is_set_up = true;
    reader_link_wake(link);
    return true;
}

static bool reader_is_gone(const struct ring *ring, const struct reader_link *link)
{
    return atomic_load(&ring->closed) || (link && !reader_link_is_alive(link));
}

static uint64_t backlog(struct ring *ring)
{
    return atomic_load(&ring->head) - atomic_load(&ring->tail);
}

void ring_release(struct ring *ring, uint64_t tail)
{
    atomic_store(&ring->tail, tail);
    if (atomic_load(&ring->writer_asleep) && backlog(ring) <= WAKING_BACKLOG)
        wake_sleeper(&ring->writer_asleep);
}

void ring_request(struct ring *ring, enum ring_request request)
{
    atomic_fetch_or(&ring->requests, request);
    atomic_store(&ring->limit, 0);
}

void ring_close(struct ring *ring)
{
    atomic_store(&ring->closed, true);
    ring_request(ring, REQUEST_ATTENTION);
    wake_sleeper(&ring->writer_asleep);
}

static bool wait_for_room(struct ring *ring, struct reader_link *link, size_t words)
{
    while (!reader_is_gone(ring, link)) {
        if (backlog(ring) <= RING_WORDS - words)
            return true;
        reader_link_wake(link);
        atomic_store(&ring->writer_asleep, 1);
        if (backlog(ring) > WAKING_BACKLOG)
            futex_wait(&ring->writer_asleep, 1, LIVENESS_CHECK_MS * NS_PER_MS);
        atomic_store(&ring->writer_asleep, 0);
    }
    return false;
}

int ring_reserve(struct ring *ring, struct reader_link *link, size_t words, size_t stride)
{
    if (!wait_for_room(ring, link, words + RING_LONGEST_STRIDE + RING_SLACK_WORDS))
        return -1;
    /* In this order, so that a request made meanwhile is either returned or lowers the limit. */
    atomic_store(&ring->limit, atomic_load(&ring->head) + words + stride);
    const unsigned requests = atomic_exchange(&ring->requests, 0);
    if (requests & REQUEST_WAKE)
        reader_link_wake(link);
    return (int)(requests & INT32_MAX);
}

void ring_identify_writer(struct ring *ring)
{
    ring->writer_tid = channel_identity().tid;
}

FILE *ring_ask_for_snapshot(struct ring *ring, struct reader_link *link)
{
    const unsigned asked = atomic_fetch_add(&ring->snapshots_asked, 1) + 1;
    while (atomic_load(&ring->snapshots_served) != asked) {
        if (reader_is_gone(ring, link))
            return NULL;
        atomic_store(&ring->writer_asleep, 1);
        reader_link_wake(link);
        futex_wait(&ring->writer_asleep, 1, NS_PER_MS);
        atomic_store(&ring->writer_asleep, 0);
    }
    return shared_memory_read(ring, SHARED_SIZE, ring->snapshot_size);
}

void ring_serve_snapshot(struct ring *ring, int fd, unsigned asked, const void *bytes, size_t size)
{
    const ssize_t written = pwrite(fd, bytes, size, SHARED_SIZE);
    ring->snapshot_size = written > 0 ? (uint64_t)written : 0;
    atomic_store(&ring->snapshots_served, asked);
    wake_sleeper(&ring->writer_asleep);
}
