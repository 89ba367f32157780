#include "os/remote.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/seccomp.h"

enum {
    PIECE_BYTES = 65536, /* whole pages on every system */
    FEW_BYTES = 16384,   /* reading so few is faster than asking which pages are in use */
    PAGES_AT_ONCE = 2048,
    PAGE_IN_USE_SHIFT = 62, /* in a pagemap entry, the bits from here up: swapped, present */
};

bool remote_read(pid_t tid, uintptr_t address, void *out, size_t size)
{
    const struct iovec local = { out, size }, remote = { (void *)address, size };
    const ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    if (got >= 0 && (size_t)got != size)
        errno = EFAULT;
    return (size_t)got == size;
}

/* The file is not kept open, since a forked child with fewer rights would inherit it. */
ssize_t remote_gather_self(const struct iovec *out, const struct iovec *from, size_t count)
{
    const int fd = procfs_open(PROCFS_SELF, "mem");
    if (fd < 0) /* as in a process that has changed its user */
        return seccomp_allows_tuning() ? process_vm_readv(getpid(), out, count, from, count, 0)
                                       : -1;
    ssize_t got = 0;
    for (size_t i = 0; i < count && pread(fd, out[i].iov_base, out[i].iov_len,
                                          (off_t)from[i].iov_base) == (ssize_t)out[i].iov_len;
         i++)
        got += (ssize_t)out[i].iov_len;
    close(fd);
    return got;
}

bool remote_read_self(uintptr_t address, void *out, size_t size)
{
    const struct iovec local = { out, size }, remote = { (void *)address, size };
    return remote_gather_self(&local, &remote, 1) == (ssize_t)size;
}

/* The kernel checks permission before it checks the address. */
int remote_try(pid_t tid)
{
    char byte;
    return remote_read(tid, 0, &byte, 1) || errno == EFAULT ? 0 : errno;
}

int remote_try_child(void)
{
    const pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return errno;
    const int failure = remote_try(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return failure;
}

int remote_watch(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static bool visit_run(pid_t tid, struct range run, remote_visitor *visit, void *context)
{
    uintptr_t words[PIECE_BYTES / sizeof(uintptr_t)];
    for (uintptr_t at = run.low; at < run.high; at += PIECE_BYTES) {
        const size_t size = MIN(PIECE_BYTES, run.high - at);
        if (remote_read(tid, at, words, size) && !visit(context, at, words, size / sizeof *words))
            return false;
    }
    return true;
}

bool remote_visit(pid_t tid, struct range range, remote_visitor *visit, void *context)
{
    if (range.high - range.low <= FEW_BYTES)
        return visit_run(tid, range, visit, context);
    const int pagemap = procfs_open(tid, "pagemap");
    if (pagemap < 0)
        return visit_run(tid, range, visit, context);

    const uintptr_t page = (uintptr_t)getpagesize(), end = howmany(range.high, page);
    bool going = true;
    for (uintptr_t first = range.low / page; going && first < end; first += PAGES_AT_ONCE) {
        uint64_t entries[PAGES_AT_ONCE];
        const ssize_t got =
            pread(pagemap, entries, MIN(PAGES_AT_ONCE, end - first) * sizeof *entries,
                  (off_t)(first * sizeof *entries));
        if (got <= 0)
            break;
        const size_t count = (size_t)got / sizeof *entries;
        for (size_t from = 0, to = 0; going && from < count; from = ++to) {
            while (to < count && entries[to] >> PAGE_IN_USE_SHIFT)
                to++;
            const struct range run = { (first + from) * page, (first + to) * page };
            going = from == to || visit_run(tid, run, visit, context);
        }
    }
    close(pagemap);
    return going;
}
