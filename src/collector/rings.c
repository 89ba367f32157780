#include "collector/rings.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/injection_names.h"
#include "os/channel.h"
#include "os/futex.h"
#include "os/procfs.h"

enum {
    OFFER_POLL_US = 100,
    OFFER_TIMEOUT_SECONDS = 10,
};

static char address[CHANNEL_ADDRESS_SIZE];
static struct reader_link *reader;
static bool needs_offers; /* the socket cannot be used */
static _Thread_local unsigned refusals;

struct reader_link *rings_connect(const char *channel_address)
{
    snprintf(address, sizeof address, "%s", channel_address);
    bool is_answered;
    int fd = channel_ask(address, INJECTION_CLAIM_LINK, "", &is_answered);
    needs_offers = !is_answered;
    if (needs_offers)
        fd = channel_open_file(address);
    if (fd < 0)
        return NULL;
    reader = reader_link_map(fd);
    close(fd);
    return reader;
}

static struct ring *map_and_close(int fd)
{
    struct ring *ring = fd >= 0 ? ring_map(fd) : NULL;
    if (fd >= 0)
        close(fd);
    return ring;
}

/* Another process may take an offer first, and the reader then makes another. */
static struct ring *take_offer(void)
{
    const unsigned refused = reader->refusals;
    const uint64_t deadline_ns = clock_monotonic_ns() + OFFER_TIMEOUT_SECONDS * NS_PER_SECOND;
    while (reader->refusals == refused && reader_link_is_alive(reader) &&
           clock_monotonic_ns() < deadline_ns) {
        const uint64_t inode = reader->offered_inode;
        const int fd = inode ? channel_open_descriptor(address, reader->offered_fd, inode) : -1;
        if (inode && fd < 0 && reader->offered_inode == inode)
            return NULL; /* this process may not open luatop's descriptors */
        struct ring *ring = map_and_close(fd);
        if (ring && ring_take(ring, reader))
            return ring;
        const bool is_closed = ring && ring->closed;
        if (ring)
            ring_unmap(ring);
        if (is_closed)
            return NULL;
        if (!atomic_exchange(&reader->wants_ring, true))
            reader_link_wake(reader);
        futex_wait(&reader->refusals, refused, OFFER_POLL_US * NS_PER_US);
    }
    return NULL;
}

struct ring *rings_claim(void)
{
    struct ring *ring = NULL;
    if (reader_link_is_alive(reader) && !reader->is_closed) {
        bool is_answered = false;
        if (!needs_offers)
            ring = map_and_close(channel_ask(address, INJECTION_CLAIM_RING, "", &is_answered));
        /* An offer is taken by pid, which is luatop's too only in its own namespace. */
        if (!is_answered && procfs_is_own())
            ring = take_offer();
        else if (!is_answered)
            reader->cut_off++;
    }
    refusals += !ring;
    return ring;
}

unsigned rings_count_refusals(void)
{
    return refusals;
}
