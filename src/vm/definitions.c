/*
 * One pass over the code tracks what each temporary register holds: a new closure, a string
 * constant, or a path such as util.text. A closure is named when it is stored or passed. No jump is
 * followed, since a temporary never outlives its statement.
 */
#include "vm/definitions.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "vm/code.h"
#include "vm/layout.h"
#include "vm/opcodes.h"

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
    struct memory_cache *memory;
    struct vm_proto proto;
    uint64_t key;
    vm_definition_visitor *visit;
    void *context;
    struct child_state *children;
    int next_local;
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
    vm_read_string(scan->memory, name, start, sizeof start);
    const bool is_shown = start[0] != '(' && strcmp(start, "_ENV") != 0;
    return extended((struct register_content){ 0 }, is_shown ? name : 0);
}

static struct register_content in_register(const struct code_scan *scan, unsigned index)
{
    if (index < scan->active)
        return variable(scan, (uintptr_t)scan->locals[index].name);
    return index < scan->known ? scan->contents[index] : (struct register_content){ 0 };
}

static struct register_content in_upvalue(const struct code_scan *scan, unsigned index)
{
    return variable(scan, vm_upvalue_name(scan->memory, &scan->proto, index));
}

static uintptr_t constant(const struct code_scan *scan, unsigned index)
{
    return vm_string_constant(scan->memory, &scan->proto, index);
}

/* Temporaries form a stack, so writing one ends all above it. */
static void set_register(struct code_scan *scan, unsigned index, struct register_content content)
{
    if (index < scan->active)
        return;
    while (scan->known < index)
        scan->contents[scan->known++] = (struct register_content){ 0 };
    scan->contents[index] = content;
    scan->known = index + 1;
}

/* Reads a child's prototype, and returns its address; 0 if it cannot be read. */
static uintptr_t read_child(const struct code_scan *scan, int child, struct vm_proto *proto)
{
    uintptr_t address;
    const bool is_read = vm_item(scan->memory, scan->proto.children, child, &address) &&
                         vm_read_proto(scan->memory, address, proto);
    return is_read ? address : 0;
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
    struct vm_local first;
    char name[sizeof "self" + 1];
    return proto->parameter_count > 0 && proto->local_count > 0 &&
           vm_get(scan->memory, proto->locals, &first) &&
           vm_read_string(scan->memory, (uintptr_t)first.name, name, sizeof name) &&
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
        vm_read_string(scan->memory, place.path[i], part, sizeof part);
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
    const bool is_child = child >= 0 && child < scan->proto.child_count;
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
static struct register_content run_call(struct code_scan *scan, uint32_t call)
{
    const unsigned a = vm_operand_a(call), b = vm_operand_b(call);
    const struct register_content callee = in_register(scan, a);
    const unsigned first = a + 1 + callee.is_method, end = b ? a + b : scan->known;
    for (unsigned i = first; i < end && callee.length > 0 && scan->proto.source; i++) {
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
        vm_read_string(scan->memory, string, label, sizeof label);
        vm_role_of_argument(name, string ? label : NULL);
        visit_child(scan, child, name);
    }
    return (struct register_content){ 0 };
}

static void visit_unstored_child(struct code_scan *scan, int child)
{
    char name[VM_NAME_SIZE] = "", maker[sizeof "create"];
    if (vm_read_string(scan->memory, scan->children[child].coroutine_maker, maker, sizeof maker)) {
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
    for (struct vm_local local; scan->next_local < scan->proto.local_count; scan->next_local++) {
        if (!vm_item(scan->memory, scan->proto.locals, scan->next_local, &local) ||
            local.start_pc > pc || scan->active == REGISTERS)
            break;
        if (local.end_pc <= pc)
            continue;
        store(scan, scan->active, variable(scan, (uintptr_t)local.name), "");
        scan->locals[scan->active++] = local;
    }
}

static void run_store(struct code_scan *scan, uint32_t instruction)
{
    const unsigned a = vm_operand_a(instruction), b = vm_operand_b(instruction);
    const unsigned c = vm_operand_c(instruction);
    if (vm_operand_k(instruction) || !in_register(scan, c).closure)
        return;
    char index[8];
    switch (vm_opcode(instruction)) {
    case OP_SETTABUP:
        store(scan, c, extended(in_upvalue(scan, a), constant(scan, b)), "");
        break;
    case OP_SETFIELD:
        store(scan, c, extended(in_register(scan, a), constant(scan, b)), "");
        break;
    case OP_SETTABLE:
        store(scan, c, extended(in_register(scan, a), in_register(scan, b).constant), "");
        break;
    default:
        snprintf(index, sizeof index, "[%u]", b);
        store(scan, c, in_register(scan, a), index);
    }
}

static bool leaves_registers_alone(unsigned opcode)
{
    return (opcode >= OP_MMBIN && opcode <= OP_MMBINK) ||
           (opcode >= OP_CLOSE && opcode < OP_TEST) || opcode == OP_EXTRAARG;
}

static void run(struct code_scan *scan, int pc, uint32_t instruction)
{
    const unsigned a = vm_operand_a(instruction), b = vm_operand_b(instruction);
    const unsigned c = vm_operand_c(instruction);
    struct register_content result = { 0 };
    switch (vm_opcode(instruction)) {
    case OP_CLOSURE:
        result.closure = (int)vm_operand_bx(instruction) + 1;
        break;
    case OP_MOVE:
        if (a < scan->active)
            store(scan, b, in_register(scan, a), "");
        result = in_register(scan, b);
        break;
    case OP_LOADK:
        result.constant = constant(scan, vm_operand_bx(instruction));
        break;
    case OP_LOADKX:
        if (pc + 1 < scan->proto.code_count &&
            vm_item(scan->memory, scan->proto.code, pc + 1, &instruction))
            result.constant = constant(scan, vm_operand_ax(instruction));
        break;
    case OP_GETUPVAL:
        result = in_upvalue(scan, b);
        break;
    case OP_GETTABUP:
        result = extended(in_upvalue(scan, b), constant(scan, c));
        break;
    case OP_GETFIELD:
        result = extended(in_register(scan, b), constant(scan, c));
        break;
    case OP_GETTABLE:
        result = extended(in_register(scan, b), in_register(scan, c).constant);
        break;
    case OP_SELF:
        result =
            extended(in_register(scan, b),
                     vm_operand_k(instruction) ? constant(scan, c) : in_register(scan, c).constant);
        result.is_method = true;
        break;
    case OP_CALL:
    case OP_TAILCALL:
        result = run_call(scan, instruction);
        break;
    case OP_TEST:
    case OP_TESTSET:
        if (pc + 1 < scan->proto.code_count &&
            vm_item(scan->memory, scan->proto.code, pc + 1, &instruction))
            scan->joins[a] = pc + 2 + vm_operand_sj(instruction);
        return;
    case OP_SETUPVAL:
        store(scan, a, in_upvalue(scan, b), "");
        return;
    case OP_SETTABUP:
    case OP_SETTABLE:
    case OP_SETI:
    case OP_SETFIELD:
        run_store(scan, instruction);
        return;
    default:
        if (leaves_registers_alone(vm_opcode(instruction)))
            return;
    }
    /* `a or b` is not known to be b. But a default function goes by the variable that gets it. */
    if (scan->joins[a] == pc + 1)
        result = (struct register_content){ .closure = result.closure };
    set_register(scan, a, result);
}

bool vm_visit_definitions(struct memory_cache *memory, uintptr_t parent, uint64_t parent_key,
                          vm_definition_visitor *visit, void *context)
{
    struct code_scan scan; /* its arrays are valid only below `active` and `known` */
    const struct vm_proto *proto = &scan.proto;
    if (!vm_read_proto(memory, parent, &scan.proto) || proto->child_count <= 0 ||
        (memory && (proto->code_count > LONGEST_REMOTE_CODE ||
                    proto->child_count > proto->code_count || proto->local_count > INT16_MAX)))
        return true;
    scan.memory = memory;
    scan.key = parent_key;
    scan.visit = visit;
    scan.context = context;
    scan.next_local = 0;
    scan.active = scan.known = 0;
    memset(scan.joins, 0, sizeof scan.joins);
    scan.children = calloc((size_t)proto->child_count, sizeof *scan.children);
    if (!scan.children)
        return false;

    uint32_t instruction;
    vm_prefetch(memory, (uintptr_t)proto->code, (size_t)proto->code_count * sizeof instruction);
    for (int pc = 0; pc < proto->code_count && vm_item(memory, proto->code, pc, &instruction);
         pc++) {
        update_locals(&scan, pc);
        run(&scan, pc, instruction);
    }
    for (int child = 0; child < proto->child_count; child++)
        if (!scan.children[child].is_visited)
            visit_unstored_child(&scan, child);
    free(scan.children);
    return true;
}

/*
 * A prototype does not point to its parent. But Lua lists its objects from the newest to the
 * oldest, and between a prototype and its parent it has made only strings and other prototypes.
 */
uintptr_t vm_find_parent(struct memory_cache *memory, uintptr_t proto)
{
    struct vm_object object;
    if (!vm_get(memory, proto, &object))
        return 0;
    for (int steps = 0; steps < FARTHEST_PARENT; steps++) {
        const uintptr_t address = (uintptr_t)object.next;
        struct vm_proto older;
        if (!vm_get(memory, address, &object))
            return 0;
        if (object.type == VM_SHORT_STRING || object.type == VM_LONG_STRING)
            continue;
        if (!vm_read_proto(memory, address, &older))
            return 0;
        uintptr_t child;
        for (int i = 0; i < older.child_count && steps < FARTHEST_PARENT &&
                        vm_item(memory, older.children, i, &child);
             i++, steps++)
            if (child == proto)
                return address;
    }
    return 0;
}
