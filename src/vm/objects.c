#include "vm/objects.h"

#include <sys/param.h>

#include "vm/versions/luajit.h"

enum {
    LARGEST_FRAME = 72,
    LARGEST_PROTO = 128,
    LARGEST_STRING_HEADER = 64,
    LONGEST_PLAIN_NAME = 4096,
};

static struct vm_value make_luajit_value(struct vm vm, uint64_t bits)
{
    static const uint8_t tags[LUAJIT_NUMBER] = {
        [LUAJIT_LIGHT_USERDATA] = VM_TAG_LIGHT_USERDATA,
        [LUAJIT_STRING] = VM_TAG_SHORT_STRING,
        [LUAJIT_THREAD] = VM_TAG_THREAD,
        [LUAJIT_TABLE] = VM_TAG_TABLE,
        [LUAJIT_USERDATA] = VM_TAG_USERDATA,
    };
    const enum luajit_type type = luajit_type_of(bits);
    if (type == LUAJIT_NUMBER)
        return (struct vm_value){ bits, VM_TAG_NUMBER };
    struct vm_value value = { luajit_address_of(bits), tags[type] };
    uint8_t is_c;
    if (type == LUAJIT_FUNCTION && vm_get(vm.memory, value.bits + vm.layout->closure.is_c, &is_c))
        value.tag = is_c ? VM_TAG_C_CLOSURE : VM_TAG_LUA_CLOSURE;
    return value;
}

struct vm_value vm_make_value(struct vm vm, uint64_t bits, uint8_t stored_tag)
{
    if (vm_is_luajit(vm.layout))
        return make_luajit_value(vm, bits);
    if (!vm.layout->has_bare_tags || stored_tag < VM_SHORT_STRING)
        return (struct vm_value){ bits, stored_tag };
    uint8_t is_c = false;
    if (stored_tag == VM_LUA_CLOSURE && !vm_get(vm.memory, bits + vm.layout->closure.is_c, &is_c))
        return (struct vm_value){ bits, 0 };
    return (struct vm_value){ bits, is_c ? VM_TAG_C_CLOSURE : stored_tag | VM_TAG_COLLECTABLE };
}

bool vm_read_value(struct vm vm, uintptr_t address, struct vm_value *value)
{
    uint8_t bytes[VM_VALUE_TAG + 1] = { 0 };
    if (!vm_read(vm.memory, address, bytes, sizeof bytes - vm_is_luajit(vm.layout)))
        return false;
    *value = vm_make_value(vm, vm_word(bytes, 0), bytes[VM_VALUE_TAG]);
    return true;
}

static struct range bytes_of_plain_name(struct memory_cache *memory, uintptr_t start)
{
    uintptr_t end = start;
    for (char byte; end - start < LONGEST_PLAIN_NAME && vm_get(memory, end, &byte) && byte;)
        end++;
    return (struct range){ start, end };
}

struct range vm_string_bytes(struct vm vm, uintptr_t string)
{
    const struct vm_layout *layout = vm.layout;
    uint8_t header[LARGEST_STRING_HEADER];
    if (vm_is_luajit(layout) && (string & LUAJIT_NO_OBJECT))
        return bytes_of_plain_name(vm.memory, string - LUAJIT_NO_OBJECT);
    if (!vm_read(vm.memory, string, header, layout->string.bytes))
        return (struct range){ 0 };
    if (vm_is_luajit(layout)) {
        const uintptr_t start = string + layout->string.bytes;
        const bool is_string = header[LUAJIT_OBJECT_TYPE] == LUAJIT_STRING;
        return (struct range){
            start, start + (is_string ? (uint32_t)vm_int(header, layout->string.length) : 0)
        };
    }
    const bool is_long = header[VM_OBJECT_TYPE] == VM_LONG_STRING;
    uintptr_t start = string + layout->string.bytes;
    if (is_long ? layout->string.long_is_apart && !vm_get(vm.memory, start, &start)
                : header[VM_OBJECT_TYPE] != VM_SHORT_STRING)
        return (struct range){ 0 };
    return (struct range){ start, start + (is_long || !layout->string.short_length
                                               ? vm_word(header, layout->string.length)
                                               : header[layout->string.short_length]) };
}

size_t vm_read_string(struct vm vm, uintptr_t string, char *out, size_t size)
{
    const struct range bytes = vm_string_bytes(vm, string);
    size_t length = bytes.high - bytes.low;
    if (length > 0 && !vm_read(vm.memory, bytes.low, out, MIN(length, size - 1)))
        length = 0;
    out[MIN(length, size - 1)] = '\0';
    return length;
}

uint64_t vm_hash_string(struct vm vm, uint64_t hash, uintptr_t string)
{
    const struct range bytes = vm_string_bytes(vm, string);
    return vm_hash_bytes(vm.memory, hash, bytes.low, bytes.high - bytes.low);
}

size_t vm_string_length(struct vm vm, uintptr_t string)
{
    const struct range bytes = vm_string_bytes(vm, string);
    return bytes.high - bytes.low;
}

/* A call starts with an instruction whose operand is the frame's size, which is 0 in assembly. */
static bool read_luajit_closure(struct vm vm, uintptr_t address, struct vm_closure *closure)
{
    const __typeof__(vm.layout->closure) *at = &vm.layout->closure;
    uint8_t bytes[LUAJIT_CLOSURE_HEADER + sizeof(void *)], frame_size = 1;
    if (!vm_get(vm.memory, address, &bytes) || bytes[LUAJIT_OBJECT_TYPE] != LUAJIT_FUNCTION)
        return false;
    const uintptr_t header = vm_word(bytes, LUAJIT_CLOSURE_HEADER);
    const uint8_t number = bytes[at->is_c];
    *closure = (struct vm_closure){ .code = header - vm.layout->proto.size };
    if (number == 0)
        return true;
    closure->first_upvalue = bytes[at->upvalue_count] ? address + at->code + sizeof(void *) : 0;
    closure->code = LUAJIT_NO_OBJECT | number;
    if (number != LUAJIT_C_FUNCTION && !vm_get(vm.memory, header + 1, &frame_size))
        return false;
    return frame_size == 0 || vm_get(vm.memory, address + at->code, &closure->code);
}

bool vm_read_closure(struct vm vm, struct vm_value function, struct vm_closure *closure)
{
    *closure = (struct vm_closure){ .code = function.bits };
    if (function.tag != VM_TAG_LUA_CLOSURE && function.tag != VM_TAG_C_CLOSURE)
        return function.tag == VM_TAG_LIGHT_C_FUNCTION;
    if (vm_is_luajit(vm.layout))
        return read_luajit_closure(vm, function.bits, closure);
    uint8_t bytes[5 * sizeof(void *)];
    const size_t size = vm.layout->closure.code + sizeof(void *);
    if (!vm_read(vm.memory, function.bits, bytes, size))
        return false;
    closure->code = vm_word(bytes, vm.layout->closure.code);
    if (function.tag == VM_TAG_LUA_CLOSURE)
        return bytes[VM_OBJECT_TYPE] == VM_LUA_CLOSURE;
    closure->first_upvalue = bytes[vm.layout->closure.upvalue_count] ? function.bits + size : 0;
    return true;
}

/* The code and then the constants follow the prototype, in one block. */
static bool take_luajit_proto(const struct vm_layout *layout, uintptr_t address,
                              const uint8_t *bytes, struct vm_proto *proto)
{
    const __typeof__(layout->proto) *at = &layout->proto;
    const uint32_t words = (uint32_t)vm_int(bytes, LUAJIT_PROTO_CODE_COUNT);
    const uint32_t objects = (uint32_t)vm_int(bytes, LUAJIT_PROTO_OBJECT_COUNT);
    const uintptr_t constants = vm_word(bytes, at->constants);
    const size_t before_constants =
        at->size + (size_t)words * sizeof words + (size_t)objects * sizeof address;
    if (bytes[LUAJIT_OBJECT_TYPE] != at->type || words < 2 || words > INT32_MAX ||
        objects > INT32_MAX || constants - address - before_constants >= sizeof address)
        return false;
    /* Stripping sets every function's line to 0, which marks a chunk. Most cannot be one. */
    const bool may_be_chunk = (bytes[LUAJIT_PROTO_FLAGS] & LUAJIT_TAKES_VARARGS) &&
                              !bytes[at->parameter_count] && !bytes[LUAJIT_PROTO_UPVALUE_COUNT];
    const int line = vm_int(bytes, at->line) || vm_word(bytes, at->lines) ? vm_int(bytes, at->line)
                                                                          : !may_be_chunk;
    const uint32_t last_line = (uint32_t)line + (uint32_t)vm_int(bytes, at->line + sizeof line);
    *proto = (struct vm_proto){
        .upvalue_count = bytes[LUAJIT_PROTO_UPVALUE_COUNT],
        .constant_count = (int)objects,
        .code_count = (int)words - 1,
        .line_count = vm_word(bytes, at->lines) ? (int)words - 1 : 0,
        .child_count = bytes[LUAJIT_PROTO_FLAGS] & LUAJIT_HAS_CHILDREN,
        .line = MAX(line, 0),
        .last_line = line > 0 ? (int)last_line : 0,
        .parameter_count = bytes[at->parameter_count],
        .is_built_in = line < 0,
        .line_size = last_line - (uint32_t)line <= UINT8_MAX    ? 1
                     : last_line - (uint32_t)line <= UINT16_MAX ? 2
                                                                : 4,
        .constants = constants,
        .code = address + at->size + sizeof words,
        .upvalues = vm_word(bytes, at->upvalues),
        .locals = vm_word(bytes, at->locals),
        .lines = vm_word(bytes, at->lines),
        .source = vm_word(bytes, at->source),
    };
    return proto->last_line >= 0;
}

bool vm_read_proto(struct vm vm, uintptr_t address, struct vm_proto *proto)
{
    const __typeof__(vm.layout->proto) *at = &vm.layout->proto;
    uint8_t bytes[LARGEST_PROTO];
    if (!vm_read(vm.memory, address, bytes, at->size))
        return false;
    if (vm_is_luajit(vm.layout))
        return take_luajit_proto(vm.layout, address, bytes, proto);
    if (bytes[VM_OBJECT_TYPE] != at->type)
        return false;
    int counts[6];
    memcpy(counts, bytes + at->counts, sizeof counts);
    *proto = (struct vm_proto){
        counts[0],
        counts[1],
        counts[2],
        counts[3],
        counts[4],
        counts[5],
        .absolute_line_count = at->absolute_lines ? vm_int(bytes, at->absolute_line_count) : 0,
        .line = vm_int(bytes, at->line),
        .last_line = vm_int(bytes, at->line + sizeof(int)),
        .parameter_count = bytes[at->parameter_count],
        .line_size = at->absolute_lines ? sizeof(int8_t) : sizeof(int),
        .constants = vm_word(bytes, at->constants),
        .code = vm_word(bytes, at->code),
        .children = vm_word(bytes, at->children),
        .upvalues = vm_word(bytes, at->upvalues),
        .locals = vm_word(bytes, at->locals),
        .lines = vm_word(bytes, at->lines),
        .absolute_lines = at->absolute_lines ? vm_word(bytes, at->absolute_lines) : 0,
        .source = vm_word(bytes, at->source),
        .header = vm_word(bytes, VM_OBJECT_TYPE),
    };
    return proto->code_count > 0 && proto->line >= 0 && proto->last_line >= 0;
}

bool vm_read_frame(struct vm vm, uintptr_t address, struct vm_frame_copy *frame)
{
    const __typeof__(vm.layout->frame) *at = &vm.layout->frame;
    uint8_t bytes[LARGEST_FRAME];
    const size_t size = MAX(at->next_instruction + sizeof(void *),
                            MAX(at->flags, at->tail_calls) + sizeof(uint32_t));
    if (!vm_read(vm.memory, address, bytes, size))
        return false;
    *frame = (struct vm_frame_copy){
        .slot = vm_word(bytes, at->function),
        .previous =
            at->size_in_array ? address - at->size_in_array : vm_word(bytes, VM_FRAME_PREVIOUS),
        .next_instruction = vm_word(bytes, at->next_instruction),
        .flags = (uint32_t)vm_int(bytes, at->flags),
    };
    vm_read_value(vm, frame->slot, &frame->function);
    frame->is_lua = at->is_lua | at->is_c ? (frame->flags & (at->is_lua | at->is_c)) == at->is_lua
                                          : frame->function.tag == VM_TAG_LUA_CLOSURE;
    frame->is_tail = frame->is_lua && (at->tail_calls ? vm_int(bytes, at->tail_calls) != 0
                                                      : (frame->flags & at->is_tail) != 0);
    return true;
}
