#include "trace/peek.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/remote.h"
#include "os/seccomp.h"

enum {
    THREAD_BYTES = 192,
    DEEPEST_SEARCH = 512
};

static bool fetch(pid_t pid, uintptr_t address, void *out, size_t size)
{
    return pid == getpid() ? seccomp_read_own_memory(address, out, size)
                           : pid > 0 && remote_read(pid, address, out, size);
}

static uintptr_t word_at(const unsigned char thread[THREAD_BYTES], uint32_t offset)
{
    uintptr_t word = 0;
    if (offset <= THREAD_BYTES - sizeof word)
        memcpy(&word, thread + offset, sizeof word);
    return word;
}

/* How far beneath the top that the reader knows the real top frame lies; 0 if it is not there. */
static uint32_t frames_above(pid_t pid, const struct ring_position *position, uintptr_t frame)
{
    uintptr_t entries[DEEPEST_SEARCH];
    size_t count = ((uintptr_t)position->top - (uintptr_t)position->floor) / sizeof *entries + 1;
    if (count > DEEPEST_SEARCH)
        count = DEEPEST_SEARCH;
    const uintptr_t first = (uintptr_t)position->top - (count - 1) * sizeof *entries;
    if (!fetch(pid, first, entries, count * sizeof *entries))
        return 0;
    for (uint32_t above = 0; above < count; above++)
        if ((entries[count - 1 - above] & ~RING_FRAME_MARK) == frame)
            return above;
    return 0;
}

struct peek peek_at_writer(const struct ring *ring, struct writer_process *writer, uint64_t head)
{
    const struct peek nothing = { 0 };
    const struct ring_landmarks landmarks = ring->landmarks;
    struct ring_position position;
    unsigned char thread[THREAD_BYTES];
    const pid_t pid = writer_find(writer, ring);
    if (pid)
        errno = 0;
    if (!fetch(pid, landmarks.position, &position, sizeof position))
        return (struct peek){ .gone = errno == ESRCH };
    if (!position.thread || !fetch(pid, (uintptr_t)position.thread, thread, sizeof thread))
        return nothing;

    struct peek peek = { .hook_lost = true };
    for (size_t i = 0; i < RING_HOOKS; i++)
        if (landmarks.hooks[i] && landmarks.hooks[i] == word_at(thread, landmarks.hook_offset))
            peek.hook_lost = false;

    const bool running = thread[landmarks.status_offset % THREAD_BYTES] == 0;
    peek.frames_gone = running
                           ? frames_above(pid, &position, word_at(thread, landmarks.frame_offset))
                           : PEEK_WHOLE_THREAD;

    /* The collector clears `thread` before it frees it or changes its hook. */
    struct ring_position again;
    const bool unchanged = fetch(pid, landmarks.position, &again, sizeof again) &&
                           again.thread == position.thread && atomic_load(&ring->head) == head;
    return unchanged ? peek : nothing;
}

uint64_t peek_heap_bytes(const struct ring *ring, struct writer_process *writer)
{
    uint64_t counters[2];
    if (fetch(writer_find(writer, ring), ring->landmarks.heap, counters, sizeof counters) &&
        !ring->ended_at)
        return counters[0] + counters[1];
    return ring->heap_bytes;
}
