#include "os/memory_cache.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/map.h"
#include "vm/layout.h"

enum {
    BLOCKS_AT_ONCE = 256,
};

static uint16_t slot_of(uintptr_t block)
{
    return (uint16_t)(block / MIRROR_BLOCK_BYTES * MAP_MULTIPLIER >> (64 - MIRROR_SLOT_BITS));
}

/* An expected slot is marked as fetched in round 0, which is before the first. */
static void expect_block(struct mirror *mirror, uintptr_t block)
{
    const uint16_t index = slot_of(block);
    struct mirror_slot *slot = &mirror->slots[index];
    if (slot->address == block && slot->fetched == mirror->round)
        return;
    if (slot->fetched || !slot->address)
        mirror->expected.slots[mirror->expected.count++] = index;
    if (slot->address != block)
        slot->notings = 0;
    slot->address = block;
    slot->fetched = 0;
}

void mirror_expect(struct mirror *mirror, uintptr_t address, size_t size)
{
    for (uintptr_t block = address - address % MIRROR_BLOCK_BYTES;
         block < address + size && remote_is_plausible(block); block += MIRROR_BLOCK_BYTES)
        expect_block(mirror, block);
}

/* Returns how many it has dealt with. The kernel stops at the first that is not mapped. */
static size_t fetch_some(struct mirror *mirror, const uint16_t *indexes, size_t count)
{
    struct iovec local[BLOCKS_AT_ONCE], remote[BLOCKS_AT_ONCE];
    size_t runs = 0;
    for (size_t i = 0; i < count; i++) {
        const uintptr_t block = mirror->slots[indexes[i]].address;
        local[i] = (struct iovec){ mirror->blocks[indexes[i]], MIRROR_BLOCK_BYTES };
        /* The kernel looks up the pages of each run anew. */
        if (i > 0 && block == mirror->slots[indexes[i - 1]].address + MIRROR_BLOCK_BYTES)
            remote[runs - 1].iov_len += MIRROR_BLOCK_BYTES;
        else
            remote[runs++] = (struct iovec){ (void *)block, MIRROR_BLOCK_BYTES };
    }
    const ssize_t got = process_vm_readv(mirror->tid, local, count, remote, runs, 0);
    const size_t whole = got > 0 ? (size_t)got / MIRROR_BLOCK_BYTES : 0;
    mirror->is_cut_off |= got < 0 && errno != EFAULT;
    const size_t settled = mirror->is_cut_off ? count : MIN(whole + 1, count);
    for (size_t i = 0; i < settled; i++) {
        mirror->slots[indexes[i]].fetched = mirror->round;
        mirror->slots[indexes[i]].is_readable = i < whole;
    }
    return settled;
}

static void fetch_expected(struct mirror *mirror)
{
    struct mirror_list *list = &mirror->expected;
    for (size_t done = 0; done < list->count;)
        done += fetch_some(mirror, list->slots + done, MIN(list->count - done, BLOCKS_AT_ONCE));
    list->count = 0;
}

void mirror_forget(struct mirror *mirror)
{
    mirror->round++;
    mirror->is_cut_off = mirror->is_noting = false;
}

/* A block that is missing costs about three that were fetched in vain. */
static bool is_worth_expecting(uint8_t notings)
{
    return notings & 1 || __builtin_popcount(notings) >= 2;
}

/* The list stays in order of address, so that neighbours are fetched as one. */
void mirror_refresh(struct mirror *mirror)
{
    mirror_forget(mirror);
    mirror->is_noting = true;
    uint16_t *usual = mirror->usual.slots;
    size_t kept = 0;
    for (size_t i = 0; i < mirror->usual.count; i++) {
        const uint16_t index = usual[i];
        struct mirror_slot *slot = &mirror->slots[index];
        slot->is_usual = slot->notings != 0;
        if (!slot->is_usual)
            continue;
        size_t place = kept++;
        for (; place > 0 && mirror->slots[usual[place - 1]].address > slot->address; place--)
            usual[place] = usual[place - 1];
        usual[place] = index;
    }
    mirror->usual.count = kept;
    for (size_t i = 0; i < kept; i++) {
        struct mirror_slot *slot = &mirror->slots[usual[i]];
        if (is_worth_expecting(slot->notings))
            expect_block(mirror, slot->address);
        slot->notings = (uint8_t)(slot->notings << 1);
    }
}

static const unsigned char *block_at(struct mirror *mirror, uintptr_t address)
{
    if (!remote_is_plausible(address))
        return NULL;
    const uint16_t index = slot_of(address);
    struct mirror_slot *slot = &mirror->slots[index];
    expect_block(mirror, address);
    if (!slot->fetched)
        fetch_expected(mirror);
    if (!slot->is_readable)
        return NULL;
    if (mirror->is_noting) {
        if (!slot->is_usual)
            mirror->usual.slots[mirror->usual.count++] = index;
        slot->is_usual = true;
        slot->notings |= 1;
    }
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
