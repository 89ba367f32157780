#include "ring/ring.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/channel.h"
#include "os/futex.h"
#include "os/procfs.h"
#include "os/seccomp.h"
#include "os/shared_memory.h"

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
    /* Room to align the start, as the type demands; the rest of it is given back. */
    const size_t reserved = sizeof(struct ring) + RING_HEADER_SIZE;
    char *area = mmap(NULL, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    const size_t lead = -(uintptr_t)area % RING_HEADER_SIZE;
    char *start = area + lead;
    if (lead)
        munmap(area, lead);
    munmap(start + sizeof(struct ring), RING_HEADER_SIZE - lead);
    return (struct ring *)start;
}

struct ring *ring_map(int fd)
{
    char *start = (char *)ring_map_private();
    if (!start)
        return NULL;
    const int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED;
    if (mmap(start, SHARED_SIZE, access, flags, fd, 0) != MAP_FAILED &&
        mmap(start + SHARED_SIZE, WORDS_SIZE, access, flags, fd, RING_HEADER_SIZE) != MAP_FAILED)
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

static struct ring *create(int *fd)
{
    *fd = shared_memory_create("luatop-ring", SHARED_SIZE);
    if (*fd < 0)
        return NULL;
    struct ring *ring = ring_map(*fd);
    if (!ring) {
        close(*fd);
        return NULL;
    }
    ring->tsc = procfs_has_steady_tsc();
    char account[2];
    ring->has_accounts = procfs_read(PROCFS_SELF, "schedstat", account, sizeof account) > 0;
    ring->created_ns = clock_monotonic_ns();
    ring->collecting = true;
    ring->writer_mapping = (uintptr_t)ring;
    return ring;
}

/* A process asks only while it is not writing, so an owner that asks again has called exec. */
bool ring_take(struct ring *ring, pid_t pid)
{
    int owner = ring->owner;
    const bool is_free = owner <= 0 || owner == pid || (kill(owner, 0) != 0 && errno == ESRCH);
    if (pid > 0 && is_free && atomic_compare_exchange_strong(&ring->owner, &owner, pid))
        return true;
    atomic_fetch_or(&ring->troubles, TROUBLE_UNCOVERED);
    return false;
}

struct ring *ring_create_local(void)
{
    seccomp_assume_host();
    int fd;
    struct ring *ring = create(&fd);
    if (ring)
        close(fd);
    return ring;
}

struct ring *ring_create(int *fd)
{
    struct ring *ring = create(fd);
    if (!ring)
        return NULL;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ring->reader_alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    /* Never unlocked: the kernel marks it when this thread ends, however that happens. */
    pthread_mutex_lock(&ring->reader_alive);
    return ring;
}

/*
 * A robust mutex tells of its owner's death only once: glibc's later answers include EBUSY, as if
 * the owner lived. So the first to learn of it closes the ring, for every later writer to see.
 */
static bool reader_is_gone(struct ring *ring)
{
    if (atomic_load(&ring->closed))
        return true;
    const int result = pthread_mutex_trylock(&ring->reader_alive);
    if (result == EOWNERDEAD || result == ENOTRECOVERABLE)
        atomic_store(&ring->closed, true);
    if (result == 0 || result == EOWNERDEAD)
        pthread_mutex_unlock(&ring->reader_alive);
    return atomic_load(&ring->closed);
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

void ring_reader_sleep(struct ring *ring, uint64_t tail, uint64_t ns, bool until_event)
{
    atomic_store(&ring->reader_asleep, 1);
    if (until_event)
        ring_request(ring, REQUEST_WAKE);
    if (!atomic_load(&ring->closed) && (!until_event || atomic_load(&ring->head) == tail))
        futex_wait(&ring->reader_asleep, 1, ns);
    atomic_store(&ring->reader_asleep, 0);
}

void ring_close(struct ring *ring)
{
    atomic_store(&ring->closed, true);
    ring_request(ring, REQUEST_ATTENTION);
    wake_sleeper(&ring->writer_asleep);
    wake_sleeper(&ring->reader_asleep);
}

void ring_wake_reader(struct ring *ring)
{
    wake_sleeper(&ring->reader_asleep);
}

static bool wait_for_room(struct ring *ring, size_t words)
{
    while (!atomic_load(&ring->closed)) {
        if (backlog(ring) <= RING_WORDS - words)
            return true;
        if (reader_is_gone(ring))
            return false;
        ring_wake_reader(ring);
        atomic_store(&ring->writer_asleep, 1);
        if (backlog(ring) > WAKING_BACKLOG)
            futex_wait(&ring->writer_asleep, 1, LIVENESS_CHECK_MS * NS_PER_MS);
        atomic_store(&ring->writer_asleep, 0);
    }
    return false;
}

int ring_reserve(struct ring *ring, size_t words, size_t stride)
{
    if (!wait_for_room(ring, words + RING_LONGEST_STRIDE + RING_SLACK_WORDS))
        return -1;
    /* In this order, so that a request made meanwhile is either returned or lowers the limit. */
    atomic_store(&ring->limit, atomic_load(&ring->head) + words + stride);
    const unsigned requests = atomic_exchange(&ring->requests, 0);
    if (requests & REQUEST_WAKE)
        ring_wake_reader(ring);
    return (int)(requests & INT32_MAX);
}

void ring_identify_writer(struct ring *ring)
{
    const struct channel_client self = channel_identity();
    ring->writer_mapping = (uintptr_t)ring;
    ring->writer_pid = self.pid;
    ring->writer_tid = self.tid;
}

FILE *ring_ask_for_snapshot(struct ring *ring)
{
    const unsigned asked = atomic_fetch_add(&ring->snapshots_asked, 1) + 1;
    while (atomic_load(&ring->snapshots_served) != asked) {
        if (reader_is_gone(ring))
            return NULL;
        atomic_store(&ring->writer_asleep, 1);
        ring_wake_reader(ring);
        futex_wait(&ring->writer_asleep, 1, NS_PER_MS);
        atomic_store(&ring->writer_asleep, 0);
    }
    return shared_memory_read(ring, SHARED_SIZE, ring->snapshot_size);
}

void ring_put_snapshot(struct ring *ring, int fd, const void *bytes, size_t size)
{
    const ssize_t written = pwrite(fd, bytes, size, SHARED_SIZE);
    ring->snapshot_size = written > 0 ? (uint64_t)written : 0;
}

void ring_serve(struct ring *ring, unsigned asked)
{
    atomic_store(&ring->snapshots_served, asked);
    wake_sleeper(&ring->writer_asleep);
}
