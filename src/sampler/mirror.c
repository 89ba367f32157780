#include "sampler/mirror.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "util/map.h"
#include "vm/layout.h"

void mirror_refresh(struct mirror *mirror)
{
    struct iovec local[MIRROR_SLOTS], remote[MIRROR_SLOTS];
    const size_t count = mirror->used_count;
    for (size_t i = 0; i < count; i++) {
        const size_t slot = mirror->used[i];
        local[i] = (struct iovec){ mirror->blocks[slot], MIRROR_BLOCK_BYTES };
        remote[i] = (struct iovec){ (void *)mirror->slots[slot].address, MIRROR_BLOCK_BYTES };
    }
    mirror->round++;
    mirror->used_count = 0;
    mirror->is_cut_off = false;
    mirror->is_noting = true;
    /* It stops at a block that is no longer mapped; the rest are fetched when they are needed. */
    const ssize_t got = count ? process_vm_readv(mirror->tid, local, count, remote, count, 0) : 0;
    for (ssize_t i = 0; i < got / MIRROR_BLOCK_BYTES; i++)
        mirror->slots[mirror->used[i]].fetched = mirror->round;
}

void mirror_stop_noting(struct mirror *mirror)
{
    mirror->is_noting = false;
}

static const unsigned char *block_at(struct mirror *mirror, uintptr_t address)
{
    if (!remote_is_plausible(address))
        return NULL;
    const size_t index = address / MIRROR_BLOCK_BYTES * MAP_MULTIPLIER >> (64 - MIRROR_SLOT_BITS);
    struct mirror_slot *slot = &mirror->slots[index];
    if (slot->address != address || slot->fetched != mirror->round) {
        /* A block lies within one page, so a failure leaves the slot as it was. */
        if (!remote_read(mirror->tid, address, mirror->blocks[index], MIRROR_BLOCK_BYTES)) {
            mirror->is_cut_off |= errno != EFAULT;
            return NULL;
        }
        slot->address = address;
        slot->fetched = mirror->round;
    }
    if (slot->used != mirror->round && mirror->is_noting)
        mirror->used[mirror->used_count++] = (uint16_t)index;
    slot->used = mirror->round;
    return mirror->blocks[index];
}

bool mirror_read(struct mirror *mirror, uintptr_t address, void *out, size_t size)
{
    size_t done = 0;
    do {
        const size_t offset = (address + done) % MIRROR_BLOCK_BYTES;
        const size_t part = MIN(size - done, MIRROR_BLOCK_BYTES - offset);
        const unsigned char *block = block_at(mirror, address + done - offset);
        if (!block)
            return false;
        memcpy((char *)out + done, block + offset, part);
        done += part;
    } while (done < size);
    return true;
}

size_t mirror_string(struct mirror *mirror, uintptr_t string, char *out, size_t size)
{
    struct vm_string header;
    size_t length = 0;
    if (mirror_get(mirror, string, &header) &&
        (header.type == VM_SHORT_STRING || header.type == VM_LONG_STRING))
        length = vm_string_length(&header);
    if (length > 0 && !mirror_read(mirror, string + sizeof header, out, MIN(length, size - 1)))
        length = 0;
    out[MIN(length, size - 1)] = '\0';
    return length;
}
