/*
 * naming.h - the identity and the name of a function, by the same rules for tracing and sampling.
 *
 * A Lua function is known by its definition: its chunk's name, its place in the enclosing function,
 * its name there and its code. So closures and reloads share a key, and two definitions on one line
 * do not.
 */
#ifndef LUATOP_VM_NAMING_H
#define LUATOP_VM_NAMING_H

#include "vm/libraries.h"

enum {
    VM_LONGEST_CHUNK_NAME = 256 * 1024
};

/* What a prototype and the source text both show of a function, and so what matches them. */
struct vm_extent {
    uint32_t line, last_line; /* a chunk's are 0 */
    uint32_t parameters, children;
};

/* One frame's function, and where it was called. All are addresses in the Lua's process. */
struct vm_call {
    uintptr_t global;
    uintptr_t function; /* the C function, or the Lua closure if that is known */
    uintptr_t proto;    /* 0 for a C function */
    uintptr_t caller_proto, caller_instruction; /* 0 unless Lua code of that frame made the call */
    uintptr_t caller_closure, caller_base;      /* for LuaJIT; 0 if they are not known */
    /* Only for naming a C function. */
    bool has_upvalues;
    bool is_foreign; /* LuaJIT calls it through the FFI */
    uintptr_t image; /* the header of the program or library that has its code; 0 if unknown */
};

struct vm_chunk {
    uint64_t key; /* a hash of the name; it stands in for the definition of a chunk's function */
    size_t length;
    bool is_cut;                          /* the name was longer than VM_LONGEST_CHUNK_NAME */
    char name[VM_LONGEST_CHUNK_NAME + 1]; /* as Lua has it: "@file", "=label" or the code itself */
};

void vm_read_chunk(struct vm vm, uintptr_t proto, struct vm_chunk *chunk);

struct vm_extent vm_function_extent(struct vm vm, uintptr_t proto);

/* Of the first function that is defined in this one; zeros if there is none. */
struct vm_extent vm_first_child_extent(struct vm vm, uintptr_t proto);

/*
 * A hash of a function's code. The function's key is hash_word(parent, this hash), where `parent`
 * is the key of its definition, or of its chunk if the definition is not known.
 */
uint64_t vm_function_hash(struct vm vm, uintptr_t proto);

/* The same in every process that has loaded the function's file. `call` has its `image` set. */
uint64_t vm_c_function_key(struct memory_cache *memory, const struct vm_call *call);

/*
 * Most of LuaJIT's standard functions are written in assembly or in Lua. They are shown as C
 * functions, and known by their names alone. False for any other function.
 */
bool vm_name_built_in(const struct vm_libraries *libraries, struct vm vm,
                      const struct vm_call *call, char name[VM_NAME_SIZE]);

enum name_origin {
    NAME_FROM_DEFINITION, /* may say t:f for `t.f = function(self)`; the source text can tell */
    NAME_FINAL,           /* nothing better can be had */
    NAME_STOPGAP,         /* no definition gave the name, so the source text may know better */
};

/*
 * A Lua function goes by the name at its definition, which the caller passes as `defined`, or NULL
 * if it is not known. If it has neither that nor a text, it goes by its place in package.loaded. A
 * C function goes by its library, its metatable or its maker. Failing these the call site names a
 * function, then its exported symbol, then the closure that holds it, or it gets "".
 */
enum name_origin vm_name_function(const struct vm_libraries *libraries, struct vm vm,
                                  const struct vm_call *call, const char *defined, bool has_text,
                                  char name[VM_NAME_SIZE]);

#endif
