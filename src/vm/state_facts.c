#include "vm/state_facts.h"

#include <stdio.h>

#include "vm/states.h"

enum {
    /* Closing leaves the count at the size of the state's own block. An open state has more. */
    LARGEST_CLOSED_HEAP = 2048,
    CONFIRMING_READS = 16, /* a state that is running may be caught between two writes */
    FARTHEST_CONSTANT = 32 << 20,
    PIECE_BYTES = 4096,
    LONGEST_IDENTITY = 64,
};

bool vm_state_is_open(struct memory_cache *memory, uintptr_t main_thread)
{
    for (int reads = 0; reads < CONFIRMING_READS; reads++) {
        struct lua_thread thread;
        memory_cache_forget(memory);
        if (vm_read_thread(memory, main_thread, &thread) && thread.main_thread == main_thread &&
            vm_read_heap(memory, thread.global).bytes > LARGEST_CLOSED_HEAP)
            return true;
    }
    return false;
}

/* Searches for lua_ident, until the range or the readable memory ends. */
static bool find_identity(pid_t tid, struct range range, char *out, size_t size)
{
    static const char label[] = "$LuaVersion: ", version[] = "Lua 5.4.";
    char bytes[LONGEST_IDENTITY + PIECE_BYTES + 1] = "";
    char *const piece = bytes + LONGEST_IDENTITY;
    for (uintptr_t at = range.low; at < range.high && remote_read(tid, at, piece, PIECE_BYTES);
         at += PIECE_BYTES) {
        const char *found = memmem(bytes, sizeof bytes, label, strlen(label));
        const char *name = found ? found + strlen(label) : "";
        if (strncmp(name, version, strlen(version)) == 0) {
            const size_t length = strlen(version) + strspn(name + strlen(version), "0123456789");
            if (name[length] == ' ')
                return snprintf(out, size, "%.*s", (int)length, name) > 0;
        }
        memcpy(bytes, bytes + PIECE_BYTES, LONGEST_IDENTITY);
    }
    return false;
}

/* Linkers put the constants just after the code, or else in the same mapping. */
bool vm_find_release(pid_t tid, struct range code, char *out, size_t size)
{
    const struct range constants = { code.high, code.high + FARTHEST_CONSTANT };
    return find_identity(tid, constants, out, size) || find_identity(tid, code, out, size);
}
