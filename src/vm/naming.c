#include "vm/naming.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "vm/call_site.h"
#include "vm/code.h"
#include "vm/luajit/bindings.h"
#include "vm/luajit/bytecode.h"
#include "vm/makers.h"
#include "vm/versions/luajit.h"

void vm_read_chunk(struct vm vm, uintptr_t proto, struct vm_chunk *chunk)
{
    struct vm_proto raw;
    if (!vm_read_proto(vm, proto, &raw) || !raw.source) {
        /* Stripped code has no name, and this is what Lua calls it. */
        chunk->length = (size_t)sprintf(chunk->name, "=?");
        chunk->key = hash_bytes(0, chunk->name, chunk->length);
    } else {
        const uintptr_t string = raw.source;
        chunk->length = vm_read_string(vm, string, chunk->name, sizeof chunk->name);
        chunk->key = chunk->length < sizeof chunk->name ? hash_bytes(0, chunk->name, chunk->length)
                                                        : vm_hash_string(vm, 0, string);
    }
    chunk->is_cut = chunk->length > VM_LONGEST_CHUNK_NAME;
    if (chunk->is_cut)
        chunk->length = PATH_MAX;
}

struct vm_extent vm_function_extent(struct vm vm, uintptr_t proto)
{
    struct vm_proto raw;
    if (!vm_read_proto(vm, proto, &raw))
        return (struct vm_extent){ 0 };
    if (vm_is_luajit(vm.layout)) {
        const struct vm_children children = vm_list_children(vm, &raw);
        raw.child_count = children.count;
        free(children.items);
    }
    return (struct vm_extent){ (uint32_t)raw.line, (uint32_t)raw.last_line, raw.parameter_count,
                               (uint32_t)raw.child_count };
}

struct vm_extent vm_first_child_extent(struct vm vm, uintptr_t proto)
{
    struct vm_proto raw;
    if (!vm_read_proto(vm, proto, &raw))
        return (struct vm_extent){ 0 };
    const struct vm_children children = vm_list_children(vm, &raw);
    const uintptr_t first = children.count > 0 ? children.items[0] : 0;
    free(children.items);
    return vm_function_extent(vm, first);
}

/* The first page of a file has its headers and its build id, which tell it from all others. */
uint64_t vm_c_function_key(struct memory_cache *memory, const struct vm_call *call)
{
    const size_t first_page = 4096;
    return vm_hash_bytes(memory, hash_word(0, call->function - call->image), call->image,
                         call->image ? first_page : 0);
}

uint64_t vm_function_hash(struct vm vm, uintptr_t proto)
{
    struct vm_proto raw;
    return vm_read_proto(vm, proto, &raw) ? vm_hash_code(vm, 0, &raw) : 0;
}

/* False if no code makes the function, as when a luaL_Reg array has it. */
static bool name_by_maker(const struct vm_libraries *libraries, struct vm vm,
                          const struct elf_image *image, const struct vm_call *call,
                          char name[VM_NAME_SIZE])
{
    struct vm_makers makers = vm_find_makers(image, call->function);
    if (makers.count == 0)
        return false;
    vm_name_by_library(libraries, vm, call->global, makers.functions, makers.count, name);
    if (!*name) {
        makers = vm_find_callers(image, &makers);
        vm_name_by_library(libraries, vm, call->global, makers.functions, makers.count, name);
    }
    if (*name)
        vm_role_of_c_closure(name);
    return true;
}

static void name_by_binding(struct vm vm, const struct vm_call *call, char name[VM_NAME_SIZE])
{
    const struct luajit_caller_frame caller = { call->caller_proto, call->caller_instruction, call->caller_closure, call->caller_base };
    luajit_name_by_binding(vm, call->proto ? call->proto : call->function, &caller, name);
}

static void name_by_call_site(struct vm vm, const struct vm_call *call, bool fields_only, char name[VM_NAME_SIZE])
{
    uint32_t word;
    vm_name_by_call_site(vm, call->caller_proto, call->caller_instruction, fields_only, name);
    if (vm_is_luajit(vm.layout) && (*name || !fields_only) && vm_get(vm.memory, call->caller_instruction - sizeof word, &word) &&
        (luajit_opcode_of(word) == BC_CALL || luajit_opcode_of(word) == BC_CALLM))
        name_by_binding(vm, call, name);
}

/* Those that are written in Lua have their field's name in place of a chunk's. */
bool vm_name_built_in(const struct vm_libraries *libraries, struct vm vm,
                      const struct vm_call *call, char name[VM_NAME_SIZE])
{
    struct vm_proto proto;
    char field[VM_NAME_SIZE / 2];
    if (!vm_is_luajit(vm.layout))
        return false;
    if (call->proto) {
        if (!vm_read_proto(vm, call->proto, &proto) || !proto.is_built_in)
            return false;
        vm_read_string(vm, proto.source, field, sizeof field);
        const bool is_math = strcmp(field, "deg") == 0 || strcmp(field, "rad") == 0;
        snprintf(name, VM_NAME_SIZE, "%s.%s",
                 is_math                     ? "math"
                 : strcmp(field, "len") == 0 ? "string"
                                             : "table",
                 field);
        return true;
    }
    if (!(call->function & LUAJIT_NO_OBJECT))
        return false;
    vm_name_by_library(libraries, vm, call->global, &call->function, 1, name);
    if (!*name && call->has_upvalues) { /* the only one that is made later */
        snprintf(name, VM_NAME_SIZE, "coroutine.wrap");
        vm_role_of_c_closure(name);
    } else if (!*name && call->caller_proto) {
        name_by_call_site(vm, call, false, name);
    }
    return true;
}

/* A function that is called through the FFI is in no library of Lua's. */
static void name_foreign_function(struct vm vm, const struct vm_call *call, char name[VM_NAME_SIZE])
{
    struct elf_image image;
    if (elf_image_open(&image, vm.memory, call->image, call->function))
        elf_image_symbol(&image, call->function, name, VM_NAME_SIZE);
    if (!*name && call->caller_proto)
        name_by_binding(vm, call, name);
}

/*
 * All closures of a C function share one row. So for a closure the maker comes first, since a table
 * or a variable may hold just one of many, as with the results of coroutine.wrap.
 */
static void name_c_function(const struct vm_libraries *libraries, struct vm vm,
                            const struct vm_call *call, char name[VM_NAME_SIZE])
{
    const bool may_be_many = call->has_upvalues && !vm_is_standard(libraries, call->function);
    if (!may_be_many)
        vm_name_by_library(libraries, vm, call->global, &call->function, 1, name);
    struct elf_image image;
    const bool has_image = !*name && elf_image_open(&image, vm.memory, call->image, call->function);
    const bool is_made = has_image && name_by_maker(libraries, vm, &image, call, name);
    if (!*name && may_be_many)
        vm_name_by_library(libraries, vm, call->global, &call->function, 1, name);
    if (!*name && call->caller_proto)
        name_by_call_site(vm, call, may_be_many && is_made, name);
    if (!*name && has_image)
        elf_image_symbol(&image, call->function, name, VM_NAME_SIZE);
    if (!*name)
        vm_name_by_holder(vm, call->global, call->function, name);
}

enum name_origin vm_name_function(const struct vm_libraries *libraries, struct vm vm,
                                  const struct vm_call *call, const char *defined, bool has_text,
                                  char name[VM_NAME_SIZE])
{
    snprintf(name, VM_NAME_SIZE, "%s", defined ? defined : "");
    if (*name)
        return NAME_FROM_DEFINITION;
    if (!call->proto) {
        if (call->is_foreign)
            name_foreign_function(vm, call, name);
        else
            name_c_function(libraries, vm, call, name);
        return NAME_FINAL;
    }
    if (vm_function_extent(vm, call->proto).line == 0)
        return NAME_FINAL; /* a chunk, which needs no name */
    if (!has_text && call->function)
        vm_name_by_library(libraries, vm, call->global, &call->function, 1, name);
    if (!*name && call->caller_proto)
        name_by_call_site(vm, call, false, name);
    return NAME_STOPGAP;
}
