#include "trace/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "os/remote.h"
#include "vm/frames.h"
#include "vm/identify.h"

enum {
    DEEPEST_SEARCH = 512
};

static bool fetch(pid_t pid, uintptr_t address, void *out, size_t size)
{
    return pid == getpid() ? remote_read_self(address, out, size)
                           : pid > 0 && remote_read(pid, address, out, size);
}

/* How many entries of the shadow stack lie above `frame`; 0 if it is not among them. */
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

struct peek peek_at_writer(const struct ring *ring, pid_t pid, uint64_t head)
{
    const struct peek nothing = { 0 };
    const struct ring_peek_addresses addresses = ring->peek_addresses;
    struct ring_position position;
    unsigned char thread[VM_LARGEST_THREAD] = { 0 };
    const struct vm_layout *layout = vm_stock_layout(addresses.version);
    /* In a thread, the hook is the last of the fields that are needed. Its offset is untrusted. */
    const size_t size = vm_is_luajit(layout)
                            ? LUAJIT_THREAD_SIZE
                            : MIN(addresses.hook_offset + sizeof(uintptr_t), sizeof thread);
    errno = 0;
    if (!ring->status.number)
        return nothing;
    if (!fetch(pid, addresses.position, &position, sizeof position))
        return (struct peek){ .gone = errno == ESRCH };
    if (!position.thread || !fetch(pid, (uintptr_t)position.thread, thread, size))
        return nothing;

    uintptr_t hook = vm_word(thread, size - sizeof hook);
    if (vm_is_luajit(layout) &&
        !fetch(pid, addresses.global + addresses.hook_offset, &hook, sizeof hook))
        return nothing;
    struct peek peek = { .hook_lost = true };
    for (size_t i = 0; i < RING_HOOKS; i++)
        if (addresses.hooks[i] && addresses.hooks[i] == hook)
            peek.hook_lost = false;

    const bool running =
        thread[addresses.status_offset % size] == 0 || vm_runs_despite_status(layout, thread);
    peek.frames_gone =
        running ? frames_above(pid, &position,
                               vm_top_frame_of_copy(layout, (uintptr_t)position.thread, thread))
                : PEEK_WHOLE_THREAD;

    /* The collector clears `thread` before it frees it or changes its hook. */
    struct ring_position again;
    const bool unchanged = fetch(pid, addresses.position, &again, sizeof again) &&
                           again.thread == position.thread && atomic_load(&ring->head) == head;
    return unchanged ? peek : nothing;
}

uint64_t peek_heap_bytes(const struct ring *ring, pid_t pid)
{
    uint64_t counters[2];
    const struct vm_layout *layout = vm_stock_layout(ring->peek_addresses.version);
    if (fetch(pid, vm_heap_counters(layout, ring->peek_addresses.global), counters,
              sizeof counters) &&
        !ring->ended_at)
        return vm_heap_size(layout, counters);
    return ring->status.heap_bytes;
}
