#include "os/shared_memory.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int shared_memory_create(const char *name, size_t size)
{
    const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0))
        return fd;
    close(fd);
    return -1;
}

void *shared_memory_map(int fd, size_t size, size_t reserved, size_t alignment)
{
    const int access = PROT_READ | PROT_WRITE;
    char *area = mmap(NULL, reserved + alignment, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    const size_t lead = -(uintptr_t)area % alignment;
    char *start = area + lead;
    if (lead)
        munmap(area, lead);
    munmap(start + reserved, alignment - lead);
    if (fd < 0 || mmap(start, size, access, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED)
        return start;
    munmap(start, reserved);
    return NULL;
}

FILE *shared_memory_read(void *mapping, size_t offset, size_t size)
{
    /* With an old size of 0, this maps the same file once more. */
    char *file = mremap(mapping, 0, offset + size, MREMAP_MAYMOVE);
    if (file == MAP_FAILED)
        return NULL;
    FILE *copy = fmemopen(NULL, size + 1, "w+"); /* it keeps a byte for a terminator */
    if (copy) {
        fwrite(file + offset, 1, size, copy);
        rewind(copy);
    }
    munmap(file, offset + size);
    return copy;
}
