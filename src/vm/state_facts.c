#include "vm/state_facts.h"

#include <stdio.h>

#include "vm/gc.h"
#include "vm/identify.h"
#include "vm/states.h"

enum {
    /* Closing leaves the count at the size of the state's own block. An open state has more. */
    LARGEST_CLOSED_HEAP = 2048,
    LARGEST_CLOSED_LUAJIT_HEAP = 7168,
    CONFIRMING_READS = 16, /* a state that is running may be caught between two writes */
    FARTHEST_CONSTANT = 32 << 20,
    PIECE_BYTES = 4096,
    LONGEST_IDENTITY = 64,
};

bool vm_state_is_open(struct vm vm, uintptr_t main_thread)
{
    for (int reads = 0; reads < CONFIRMING_READS; reads++) {
        struct lua_thread thread;
        memory_cache_forget(vm.memory);
        if (vm_read_thread(vm, main_thread, &thread) && thread.main_thread == main_thread &&
            vm_read_heap_bytes(vm, thread.global) >
                (vm_is_luajit(vm.layout) ? LARGEST_CLOSED_LUAJIT_HEAP : LARGEST_CLOSED_HEAP))
            return true;
    }
    return false;
}

static const char *label_of(enum vm_version version)
{
    return version == VM_LUAJIT ? "" : version == VM_LUA_5_1 ? "$Lua: " : "$LuaVersion: ";
}

bool vm_name_release(const char *identity, enum vm_version version, char *out, size_t size)
{
    const char *label = label_of(version), *start = vm_version_name(version);
    if (!identity || strncmp(identity, label, strlen(label)) != 0)
        return false;
    const char *name = identity + strlen(label);
    if (strncmp(name, start, strlen(start)) != 0)
        return false;
    const size_t length = strlen(start) + strspn(name + strlen(start), ".0123456789-beta");
    return (name[length] == ' ' || (!*label && !name[length])) &&
           snprintf(out, size, "%.*s", (int)length, name) > 0;
}

/* Searches for lua_ident, until the range or the readable memory ends. */
static bool find_identity(pid_t tid, struct range range, enum vm_version version, char *out,
                          size_t size)
{
    const char *label = *label_of(version) ? label_of(version) : vm_version_name(version);
    char bytes[LONGEST_IDENTITY + PIECE_BYTES + 1] = "";
    char *const piece = bytes + LONGEST_IDENTITY;
    for (uintptr_t at = range.low; at < range.high && remote_read(tid, at, piece, PIECE_BYTES);
         at += PIECE_BYTES) {
        if (vm_name_release(memmem(bytes, sizeof bytes, label, strlen(label)), version, out, size))
            return true;
        memcpy(bytes, bytes + PIECE_BYTES, LONGEST_IDENTITY);
    }
    return false;
}

/* Linkers put the constants just after the code, or else in the same mapping. */
bool vm_find_release(pid_t tid, struct range code, enum vm_version version, char *out, size_t size)
{
    const struct range constants = { code.high, code.high + FARTHEST_CONSTANT };
    return find_identity(tid, constants, version, out, size) ||
           find_identity(tid, code, version, out, size);
}
