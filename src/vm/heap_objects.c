#include "vm/heap_objects.h"

#include "vm/code.h"
#include "vm/running.h"

enum {
    LONGEST_SHORT_STRING = 40
};

size_t vm_string_size(const void *string)
{
    const __typeof__(vm_facts.layout.string) *at = &vm_facts.layout.string;
    const bool is_long = vm_byte(string, VM_OBJECT_TYPE) == VM_LONG_STRING;
    if (!is_long && at->short_length)
        return at->bytes + (size_t)vm_byte(string, at->short_length) + 1;
    const size_t with_bytes = at->bytes + vm_word(string, at->length) + 1;
    if (!at->long_is_apart)
        return with_bytes;
    switch (vm_byte(string, at->short_length)) {
    case VM_STRING_WITH_BYTES:
        return with_bytes + sizeof(void *);
    case VM_STRING_EXTERNAL:
        return VM_STRING_ALLOCATOR + sizeof(struct allocator);
    default:
        return VM_STRING_ALLOCATOR;
    }
}

/* The package library makes short external strings of a constant text, which is no block. */
static void visit_string(struct walker *walker, const char *string)
{
    const __typeof__(walker->layout->string) *at = &walker->layout->string;
    walker_describe(walker, WALK_STRING, string, vm_string_size(string));
    if (at->long_is_apart && vm_byte(string, at->short_length) == VM_STRING_EXTERNAL &&
        vm_word(string, at->length) > LONGEST_SHORT_STRING)
        walker_add_block(walker, vm_word(string, at->bytes), vm_word(string, at->length) + 1);
}

static bool is_c_closure(const void *closure)
{
    const size_t flag = vm_facts.layout.closure.is_c;
    return flag ? vm_byte(closure, flag) : vm_byte(closure, VM_OBJECT_TYPE) != VM_LUA_CLOSURE;
}

size_t vm_closure_size(const void *closure)
{
    const __typeof__(vm_facts.layout.closure) *at = &vm_facts.layout.closure;
    return at->code + sizeof(void *) +
           vm_byte(closure, at->upvalue_count) *
               (is_c_closure(closure) ? VM_VALUE_SIZE : sizeof(void *));
}

/* The function of coroutine.wrap stands for its coroutine, so that step is not shown. */
static void refer_to_c_upvalues(struct walker *walker, const char *upvalues, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const walk_object value = walker_value(walker, upvalues + i * VM_VALUE_SIZE);
        const bool is_wrapped = count == 1 && walker_type(value) == WALK_THREAD;
        walker_refer(walker, value, is_wrapped ? STEP_CONTENT : STEP_UNNAMED_UPVALUE);
    }
}

/* A closure that is being loaded may still lack its prototype and its upvalues. */
static void refer_to_lua_upvalues(struct walker *walker, uintptr_t code, const char *upvalues,
                                  size_t count)
{
    const __typeof__(walker->layout->proto) *at = &walker->layout->proto;
    struct vm_proto names = { 0 };
    if (code && walker->request.wants_references) {
        names.upvalue_count = vm_int((const void *)code, at->counts);
        names.upvalues = vm_word((const void *)code, at->upvalues);
    }
    for (unsigned i = 0; i < count; i++) {
        const walk_object upvalue =
            walker_object(vm_word(upvalues, i * sizeof(void *)), WALK_UPVALUE);
        const uintptr_t name = names.upvalues ? vm_upvalue_name(vm_own(), &names, i) : 0;
        if (upvalue)
            walker_add_reference(walker, upvalue, name ? STEP_UPVALUE : STEP_UNNAMED_UPVALUE, name);
    }
}

static void visit_closure(struct walker *walker, const char *closure)
{
    const struct vm_layout *layout = walker->layout;
    const uintptr_t code = vm_word(closure, layout->closure.code);
    const char *upvalues = closure + layout->closure.code + sizeof code;
    const size_t count = vm_byte(closure, layout->closure.upvalue_count);
    walker_describe(walker, WALK_FUNCTION, closure, vm_closure_size(closure));
    if (layout->heap.environment)
        walker_refer(walker, walker_object(vm_word(closure, layout->heap.environment), WALK_TABLE),
                     STEP_ENVIRONMENT);
    if (is_c_closure(closure)) {
        refer_to_c_upvalues(walker, upvalues, count);
    } else {
        walker_refer(walker, walker_object(code, WALK_PROTO), STEP_PART);
        refer_to_lua_upvalues(walker, code, upvalues, count);
    }
}

static void visit_upvalue(struct walker *walker, const char *upvalue)
{
    walker_describe(walker, WALK_UPVALUE, upvalue, vm_facts.heap.upvalue_size);
    walker_refer(walker,
                 walker_value(walker, vm_pointer(upvalue, walker->layout->heap.upvalue.value)),
                 STEP_CONTENT);
}

static size_t count_user_values(const void *userdata)
{
    const size_t offset = vm_facts.layout.heap.userdata.value_count;
    return offset ? (uint16_t)vm_int(userdata, offset) : 0;
}

size_t vm_user_value_offset(size_t index)
{
    return vm_facts.heap.userdata_headers[1] + index * VM_VALUE_SIZE;
}

size_t vm_userdata_size(const void *userdata)
{
    const size_t count = count_user_values(userdata);
    return (count ? vm_user_value_offset(count) : vm_facts.heap.userdata_headers[0]) +
           vm_word(userdata, vm_facts.layout.heap.userdata.length);
}

static void visit_userdata(struct walker *walker, const char *userdata)
{
    const __typeof__(walker->layout->heap.userdata) *at = &walker->layout->heap.userdata;
    walker_describe(walker, WALK_USERDATA, userdata, vm_userdata_size(userdata));
    walker_refer(walker, walker_object(vm_word(userdata, at->metatable), WALK_TABLE),
                 STEP_METATABLE);
    if (at->value) {
        const uintptr_t bits = vm_word(userdata, at->value);
        walker_refer(walker,
                     at->value_tag ? walker_tagged(walker, bits, vm_byte(userdata, at->value_tag))
                                   : walker_object(bits, WALK_TABLE),
                     STEP_USER_VALUE);
    }
    for (size_t i = 0, count = count_user_values(userdata); i < count; i++)
        walker_refer(walker, walker_value(walker, userdata + vm_user_value_offset(i)),
                     STEP_USER_VALUE);
}

static struct range array_of(uintptr_t items, int count, size_t item_size)
{
    return (struct range){ items, items + (size_t)count * item_size };
}

/* vm_read_proto fills in a prototype that is still being compiled too, though it gives false. */
static struct vm_proto read_proto(const void *address)
{
    struct vm_proto proto = { 0 };
    vm_read_proto(vm_own(), (uintptr_t)address, &proto);
    return proto;
}

void vm_proto_blocks(const void *proto, struct range blocks[VM_PROTO_ARRAYS])
{
    const struct vm_layout *layout = &vm_facts.layout;
    struct vm_proto copy = read_proto(proto);
    if (vm_byte(proto, layout->heap.register_count - 1U) & layout->heap.fixed_code_bit)
        copy.code_count = copy.line_count = copy.absolute_line_count = 0;
    const struct range arrays[VM_PROTO_ARRAYS] = {
        array_of(copy.code, copy.code_count, sizeof(uint32_t)),
        array_of(copy.lines, copy.line_count, copy.line_size),
        array_of(copy.absolute_lines, copy.absolute_line_count, sizeof(struct vm_absolute_line)),
        array_of(copy.constants, copy.constant_count, VM_VALUE_SIZE),
        array_of(copy.children, copy.child_count, sizeof(void *)),
        array_of(copy.upvalues, copy.upvalue_count, layout->proto.upvalue_size),
        array_of(copy.locals, copy.local_count, sizeof(struct vm_local)),
    };
    memcpy(blocks, arrays, sizeof arrays);
}

/* Each item begins with the address of an object of this type, or with NULL. */
static void refer_to_parts(struct walker *walker, uintptr_t items, int count, size_t item_size,
                           enum walk_type type)
{
    for (size_t i = 0; i < (size_t)count; i++)
        walker_refer(walker, walker_object(vm_word((const void *)items, i * item_size), type),
                     STEP_PART);
}

/* The closure that 5.2 and 5.3 cache in a prototype is a weak reference. */
static void visit_proto(struct walker *walker, const char *address)
{
    const struct vm_proto proto = read_proto(address);
    struct range blocks[VM_PROTO_ARRAYS];
    vm_proto_blocks(address, blocks);
    walker_describe(walker, WALK_PROTO, address, walker->layout->proto.size);
    for (size_t i = 0; i < VM_PROTO_ARRAYS; i++)
        walker_add_block(walker, blocks[i].low, blocks[i].high - blocks[i].low);

    walker_refer(walker, walker_object(proto.source, WALK_STRING), STEP_PART);
    for (size_t i = 0; i < (size_t)proto.constant_count; i++)
        walker_refer(walker,
                     walker_value(walker, (const char *)proto.constants + i * VM_VALUE_SIZE),
                     STEP_PART);
    refer_to_parts(walker, proto.children, proto.child_count, sizeof(void *), WALK_PROTO);
    refer_to_parts(walker, proto.upvalues, proto.upvalue_count, walker->layout->proto.upvalue_size,
                   WALK_STRING);
    refer_to_parts(walker, proto.locals, proto.local_count, sizeof(struct vm_local), WALK_STRING);
}

struct range vm_string_table_block(const void *record)
{
    return array_of(vm_word(record, 0), vm_int(record, VM_STRING_TABLE_SIZE), sizeof(void *));
}

static void visit_string_table(struct walker *walker, const char *record)
{
    const struct range block = vm_string_table_block(record);
    walker_describe(walker, WALK_STRING_TABLE, (const void *)block.low, block.high - block.low);
}

void walker_visit_object(struct walker *walker, walk_object object)
{
    static void (*const visitors[WALK_TYPE_COUNT])(struct walker *, const char *) = {
        [WALK_STRING] = visit_string,     [WALK_FUNCTION] = visit_closure,
        [WALK_USERDATA] = visit_userdata, [WALK_PROTO] = visit_proto,
        [WALK_UPVALUE] = visit_upvalue,   [WALK_STRING_TABLE] = visit_string_table,
    };
    visitors[walker_type(object)](walker, walker_fields(object));
}
