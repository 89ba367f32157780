/*
 * One pass over the code tracks what each temporary register holds: a new closure, a string
 * constant, or a path such as util.text. A closure is named when it is stored or passed. No jump is
 * followed, since a temporary never outlives its statement.
 */
#include "vm/definitions.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "vm/bytecode.h"
#include "vm/code.h"

enum {
    REGISTERS = 256,
    LONGEST_PATH = 8,
    /* Bounds on the work that another process's memory can cause. */
    LONGEST_REMOTE_CODE = 1 << 20,
    FARTHEST_PARENT = 1 << 14,
};

/* Strings are the addresses of Lua strings, and 0 for none. */
struct register_content {
    int closure; /* a child's index plus 1, or 0 */
    uintptr_t constant;
    int length;
    bool is_method; /* the path was loaded for a call with a colon */
    uintptr_t path[LONGEST_PATH];
};

struct child_state {
    bool is_visited;
    uintptr_t coroutine_maker; /* for a coroutine's body, the string "wrap" or "create" */
};

struct code_scan {
    struct vm vm;
    struct vm_proto proto;
    struct vm_instruction *code;
    uint64_t key;
    vm_definition_visitor *visit;
    void *context;
    struct vm_children protos; /* of the children */
    struct child_state *children;
    struct vm_locals coming; /* the next local variable to begin */
    bool has_coming;
    unsigned active; /* registers below this are local variables */
    unsigned known;  /* `contents` is valid below this register */
    struct vm_local locals[REGISTERS];
    struct register_content contents[REGISTERS];
    int joins[REGISTERS]; /* where the branches of the latest `and` or `or` in a register meet */
};

static struct register_content extended(struct register_content content, uintptr_t key)
{
    if (!key)
        return (struct register_content){ 0 };
    if (content.length == LONGEST_PATH)
        content.length = 0;
    content.path[content.length++] = key;
    content.closure = 0;
    content.constant = 0;
    return content;
}

/* Globals go by their bare names, and the compiler's own variables by none. */
static struct register_content variable(const struct code_scan *scan, uintptr_t name)
{
    char start[sizeof "_ENV" + 1];
    vm_read_string(scan->vm, name, start, sizeof start);
    const bool is_shown = start[0] != '(' && strcmp(start, "_ENV") != 0;
    return extended((struct register_content){ 0 }, is_shown ? name : 0);
}

static struct register_content in_register(const struct code_scan *scan, unsigned index)
{
    if (index < scan->active)
        return variable(scan, scan->locals[index].name);
    return index < scan->known ? scan->contents[index] : (struct register_content){ 0 };
}

static struct register_content in_upvalue(const struct code_scan *scan, unsigned index)
{
    return variable(scan, vm_upvalue_name(scan->vm, &scan->proto, index));
}

static uintptr_t constant(const struct code_scan *scan, unsigned index)
{
    return vm_string_constant(scan->vm, &scan->proto, index);
}

static uintptr_t key_in(const struct code_scan *scan, struct vm_operand key)
{
    return key.is_constant ? constant(scan, key.index) : in_register(scan, key.index).constant;
}

/* Temporaries form a stack, so writing one ends all above it. */
static void set_register(struct code_scan *scan, unsigned index, struct register_content content)
{
    if (index < scan->active || index >= REGISTERS)
        return;
    while (scan->known < index)
        scan->contents[scan->known++] = (struct register_content){ 0 };
    scan->contents[index] = content;
    scan->known = index + 1;
}

/* Reads a child's prototype, and returns its address; 0 if it cannot be read. */
static uintptr_t read_child(const struct code_scan *scan, int child, struct vm_proto *proto)
{
    const uintptr_t address = scan->protos.items[child];
    return vm_read_proto(scan->vm, address, proto) ? address : 0;
}

/* How many earlier children start on the same line. The children are in order of line. */
static int place_on_line(const struct code_scan *scan, int child, int line)
{
    int first = 0;
    for (int last = child; first < last;) {
        const int middle = first + (last - first) / 2;
        struct vm_proto sibling;
        if (read_child(scan, middle, &sibling) && sibling.line < line)
            first = middle + 1;
        else
            last = middle;
    }
    return child - first;
}

static bool takes_self(const struct code_scan *scan, const struct vm_proto *proto)
{
    struct vm_locals first = { 0 };
    char name[sizeof "self" + 1];
    return proto->parameter_count > 0 && vm_next_local(scan->vm, proto, &first) &&
           vm_read_string(scan->vm, first.local.name, name, sizeof name) &&
           strcmp(name, "self") == 0;
}

static void spell(const struct code_scan *scan, struct register_content place, const char *suffix,
                  char name[VM_NAME_SIZE])
{
    char part[VM_NAME_SIZE];
    size_t length = 0;
    *name = '\0';
    for (int i = 0; i < place.length && length < VM_NAME_SIZE; i++) {
        const bool is_last = i == place.length - 1;
        const char *separator = i == 0 ? "" : is_last && place.is_method ? ":" : ".";
        vm_read_string(scan->vm, place.path[i], part, sizeof part);
        length += (size_t)snprintf(name + length, VM_NAME_SIZE - length, "%s%s%s", separator, part,
                                   is_last ? suffix : "");
    }
}

static void visit_child(struct code_scan *scan, int child, const char *name)
{
    struct vm_proto proto;
    const uintptr_t address = read_child(scan, child, &proto);
    scan->children[child].is_visited = true;
    if (!address)
        return;
    uint64_t key = hash_word(scan->key, (uint64_t)proto.line);
    key = hash_word(key, (uint64_t)place_on_line(scan, child, proto.line));
    scan->visit(scan->context,
                &(struct vm_definition){ address, hash_bytes(key, name, strlen(name)), name });
}

/* The child whose closure is in a register; -1 if there is none, or it has its name. */
static int nameless_child(const struct code_scan *scan, unsigned index)
{
    const int child = in_register(scan, index).closure - 1;
    const bool is_child = child >= 0 && child < scan->protos.count;
    return is_child && !scan->children[child].is_visited ? child : -1;
}

/* Names the closure in a register, if there is one, after the place where it is stored. */
static void store(struct code_scan *scan, unsigned source, struct register_content place,
                  const char *suffix)
{
    const int child = nameless_child(scan, source);
    if (child < 0 || place.length == 0)
        return;
    struct vm_proto proto;
    char name[VM_NAME_SIZE];
    place.is_method = !*suffix && read_child(scan, child, &proto) && takes_self(scan, &proto);
    spell(scan, place, suffix, name);
    visit_child(scan, child, name);
}

/*
 * Names the closures among a call's arguments. A coroutine's body is left in the result instead, to
 * be named where that is stored. In stripped code an argument cannot be told from a local variable.
 */
static struct register_content run_call(struct code_scan *scan, const struct vm_instruction *call)
{
    const unsigned a = call->a, b = call->b.index;
    const struct register_content callee = in_register(scan, a);
    const unsigned gap = scan->vm.layout->code.argument_gap;
    const unsigned first = a + gap + 1 + callee.is_method, end = b ? a + gap + b : scan->known;
    for (unsigned i = first; i < end && callee.length > 0 && scan->proto.line_count > 0; i++) {
        const int child = nameless_child(scan, i);
        if (child < 0 || scan->children[child].coroutine_maker)
            continue;
        char name[VM_NAME_SIZE], label[VM_LABEL_SIZE];
        spell(scan, callee, "", name);
        if (b == 2 && vm_makes_coroutine(name)) {
            scan->children[child].coroutine_maker = callee.path[callee.length - 1];
            return (struct register_content){ .closure = child + 1 };
        }
        const uintptr_t string = in_register(scan, first).constant;
        vm_read_string(scan->vm, string, label, sizeof label);
        vm_role_of_argument(name, string ? label : NULL);
        visit_child(scan, child, name);
    }
    return (struct register_content){ 0 };
}

static void visit_unstored_child(struct code_scan *scan, int child)
{
    char name[VM_NAME_SIZE] = "", maker[sizeof "create"];
    if (vm_read_string(scan->vm, scan->children[child].coroutine_maker, maker, sizeof maker)) {
        snprintf(name, sizeof name, "coroutine.%s", maker);
        vm_role_of_argument(name, NULL);
    }
    visit_child(scan, child, name);
}

/* Ends the local variables that are out of scope at `pc`, and begins those that come into it. */
static void update_locals(struct code_scan *scan, int pc)
{
    while (scan->active > 0 && scan->locals[scan->active - 1].end_pc <= pc)
        scan->known = --scan->active;
    for (; scan->has_coming;
         scan->has_coming = vm_next_local(scan->vm, &scan->proto, &scan->coming)) {
        const struct vm_local local = scan->coming.local;
        if (local.start_pc > pc || scan->active == REGISTERS)
            break;
        if (local.end_pc <= pc)
            continue;
        store(scan, scan->active, variable(scan, local.name), "");
        scan->locals[scan->active++] = local;
    }
}

/* A key that is a small whole number, as SETI has it; -1 for any other. */
static int small_index(const struct code_scan *scan, const struct vm_instruction *instruction)
{
    if (instruction->opcode == OP_SETI)
        return instruction->b.index;
    if (!instruction->b.is_constant)
        return -1;
    const struct vm_value key = vm_constant(scan->vm, &scan->proto, instruction->b.index);
    const uint8_t integer_tag = scan->vm.layout->integer_tag;
    if (integer_tag)
        return key.tag == integer_tag && key.bits <= UINT8_MAX ? (int)key.bits : -1;
    double number;
    memcpy(&number, &key.bits, sizeof number);
    const bool is_small = key.tag == VM_TAG_NUMBER && number >= 0 && number <= UINT8_MAX;
    return is_small && number == (int)number ? (int)number : -1;
}

static void run_store(struct code_scan *scan, const struct vm_instruction *instruction)
{
    const unsigned source = instruction->c.index;
    if (instruction->c.is_constant || !in_register(scan, source).closure)
        return;
    const struct register_content table = instruction->opcode == OP_SETTABUP
                                              ? in_upvalue(scan, instruction->a)
                                              : in_register(scan, instruction->a);
    const int index = small_index(scan, instruction);
    char suffix[sizeof "[2147483647]"];
    snprintf(suffix, sizeof suffix, "[%d]", index);
    if (index >= 0)
        store(scan, source, table, suffix);
    else
        store(scan, source, extended(table, key_in(scan, instruction->b)), "");
}

static bool leaves_registers_alone(unsigned opcode)
{
    return (opcode >= OP_MMBIN && opcode <= OP_MMBINK) ||
           (opcode >= OP_CLOSE && opcode < OP_TEST) || opcode == OP_EXTRAARG ||
           opcode == OP_ERRNNIL;
}

static void run(struct code_scan *scan, int pc)
{
    const struct vm_instruction *instruction = &scan->code[pc];
    const struct vm_instruction *next = &scan->code[pc + (pc + 1 < scan->proto.code_count)];
    const unsigned a = instruction->a, b = instruction->b.index;
    struct register_content result = { 0 };
    int end = pc + 1;
    switch (instruction->opcode) {
    case OP_CLOSURE:
        result.closure = (int)instruction->wide + 1;
        while (end < scan->proto.code_count && scan->code[end].opcode == OP_EXTRAARG)
            end++;
        /* 5.1 makes a closure in the very register of the variable that it is assigned to. */
        if (a < scan->active) {
            set_register(scan, scan->active, result);
            store(scan, scan->active, in_register(scan, a), "");
        }
        break;
    case OP_MOVE:
        if (a < scan->active)
            store(scan, b, in_register(scan, a), "");
        result = in_register(scan, b);
        break;
    case OP_LOADK:
        result.constant = constant(scan, instruction->wide);
        break;
    case OP_LOADKX:
        result.constant = constant(scan, next->wide);
        break;
    case OP_GETUPVAL:
        result = in_upvalue(scan, b);
        break;
    case OP_GETGLOBAL:
        result = extended(result, constant(scan, instruction->wide));
        break;
    case OP_GETTABUP:
        result = extended(in_upvalue(scan, b), key_in(scan, instruction->c));
        break;
    case OP_GETFIELD:
    case OP_GETTABLE:
    case OP_SELF:
        result = extended(in_register(scan, b), key_in(scan, instruction->c));
        result.is_method = instruction->opcode == OP_SELF;
        break;
    case OP_CALL:
    case OP_TAILCALL:
        result = run_call(scan, instruction);
        break;
    case OP_TEST:
    case OP_TESTSET:
        scan->joins[a] = pc + 2 + next->jump;
        return;
    case OP_SETUPVAL:
        store(scan, a, in_upvalue(scan, b), "");
        return;
    case OP_SETGLOBAL:
        store(scan, a, extended(result, constant(scan, instruction->wide)), "");
        return;
    case OP_SETTABUP:
    case OP_SETTABLE:
    case OP_SETI:
    case OP_SETFIELD:
        run_store(scan, instruction);
        return;
    default:
        if (leaves_registers_alone(instruction->opcode))
            return;
    }
    /* `a or b` is not known to be b. But a default function goes by the variable that gets it. */
    if (scan->joins[a] == end)
        result = (struct register_content){ .closure = result.closure };
    set_register(scan, a, result);
}

bool vm_visit_definitions(struct vm vm, uintptr_t parent, uint64_t parent_key,
                          vm_definition_visitor *visit, void *context)
{
    struct code_scan scan; /* its arrays are valid only below `active` and `known` */
    const struct vm_proto *proto = &scan.proto;
    if (!vm_read_proto(vm, parent, &scan.proto) || proto->child_count <= 0 ||
        (vm.memory &&
         (proto->code_count > LONGEST_REMOTE_CODE || proto->child_count > proto->code_count)))
        return true;
    scan.vm = vm;
    scan.key = parent_key;
    scan.visit = visit;
    scan.context = context;
    scan.coming = (struct vm_locals){ 0 };
    scan.has_coming = vm_next_local(vm, proto, &scan.coming);
    scan.active = scan.known = 0;
    memset(scan.joins, 0, sizeof scan.joins);
    scan.protos = vm_list_children(vm, proto);
    scan.children =
        scan.protos.items ? calloc((size_t)scan.protos.count + 1, sizeof *scan.children) : NULL;
    scan.code = scan.children ? vm_decode(vm, proto, 0, proto->code_count) : NULL;
    if (!scan.code) {
        free(scan.protos.items);
        free(scan.children);
        return false;
    }
    for (int pc = 0; pc < proto->code_count; pc++) {
        update_locals(&scan, pc);
        run(&scan, pc);
    }
    for (int child = 0; child < scan.protos.count; child++)
        if (!scan.children[child].is_visited)
            visit_unstored_child(&scan, child);
    free(scan.protos.items);
    free(scan.children);
    free(scan.code);
    return true;
}

/*
 * A prototype does not point to its parent. But Lua lists its objects from the newest to the
 * oldest, and between a prototype and its parent it has made only strings, other prototypes, and in
 * some versions a table for each of those. LuaJIT makes the parent last, so there is no way to it.
 */
uintptr_t vm_find_parent(struct vm vm, uintptr_t proto)
{
    struct vm_object object;
    if (vm_is_luajit(vm.layout) || !vm_get(vm.memory, proto, &object))
        return 0;
    bool has_table = false;
    for (int steps = 0; steps < FARTHEST_PARENT; steps++) {
        const uintptr_t address = object.next;
        struct vm_proto older;
        if (!vm_get(vm.memory, address, &object))
            return 0;
        if (object.type == VM_SHORT_STRING || object.type == VM_LONG_STRING)
            continue;
        has_table = !has_table && object.type == VM_TABLE;
        if (has_table)
            continue;
        if (!vm_read_proto(vm, address, &older))
            return 0;
        uintptr_t child;
        for (int i = 0; i < older.child_count && steps < FARTHEST_PARENT &&
                        vm_item(vm.memory, older.children, i, &child);
             i++, steps++)
            if (child == proto)
                return address;
    }
    return 0;
}
