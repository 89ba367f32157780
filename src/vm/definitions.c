/*
 * One pass over the code tracks what each temporary register holds: a new closure, a string
 * constant, or a path such as util.text. A closure is named when it is stored. Jumps are ignored,
 * since a temporary never outlives its statement.
 */
#include "vm/definitions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vm/opcodes.h"

enum {
    REGISTERS = 256,
    LONGEST_PATH = 8
};

struct content {
    int closure; /* a child's index plus 1, or 0 */
    const char *constant;
    int length;
    const char *path[LONGEST_PATH];
};

struct scan {
    const struct vm_proto *proto;
    vm_definition_visitor *visit;
    void *context;
    bool *named;
    int next_local;
    unsigned active; /* registers below this are local variables */
    unsigned known;  /* and contents are valid below this */
    const struct vm_local *locals[REGISTERS];
    struct content contents[REGISTERS];
};

static struct content extended(struct content content, const char *key)
{
    if (!key)
        return (struct content){ 0 };
    if (content.length == LONGEST_PATH)
        content.length = 0;
    content.path[content.length++] = key;
    content.closure = 0;
    content.constant = NULL;
    return content;
}

/* Globals go by their bare names, and the compiler's own variables by none. */
static struct content variable(const struct vm_string *name)
{
    const bool shown = name && name->bytes[0] != '(' && strcmp(name->bytes, "_ENV") != 0;
    return extended((struct content){ 0 }, shown ? name->bytes : NULL);
}

static struct content in_register(const struct scan *scan, unsigned index)
{
    if (index < scan->active)
        return variable(scan->locals[index]->name);
    return index < scan->known ? scan->contents[index] : (struct content){ 0 };
}

static struct content in_upvalue(const struct scan *scan, unsigned index)
{
    const bool valid = index < (unsigned)scan->proto->upvalue_count;
    return variable(valid ? scan->proto->upvalues[index].name : NULL);
}

static const char *constant(const struct scan *scan, unsigned index)
{
    const struct vm_string *string = index < (unsigned)scan->proto->constant_count
                                         ? vm_value_string(&scan->proto->constants[index])
                                         : NULL;
    return string ? string->bytes : NULL;
}

/* Temporaries form a stack, so writing one ends all above it. */
static void set_register(struct scan *scan, unsigned index, struct content content)
{
    if (index < scan->active)
        return;
    while (scan->known < index)
        scan->contents[scan->known++] = (struct content){ 0 };
    scan->contents[index] = content;
    scan->known = index + 1;
}

static bool takes_self(const struct vm_proto *proto)
{
    return proto->parameter_count > 0 && proto->local_count > 0 && proto->locals[0].name &&
           strcmp(proto->locals[0].name->bytes, "self") == 0;
}

/* Names the closure in a register, if there is one, after the place where it is stored. */
static void store(struct scan *scan, unsigned source, struct content place, const char *suffix)
{
    const int child = in_register(scan, source).closure - 1;
    if (child < 0 || child >= scan->proto->child_count || scan->named[child] || place.length == 0)
        return;
    const bool is_method = !*suffix && takes_self(scan->proto->children[child]);
    char name[VM_NAME_SIZE];
    size_t length = 0;
    for (int i = 0; i < place.length && length < sizeof name; i++) {
        const bool last = i == place.length - 1;
        const char *separator = i == 0 ? "" : last && is_method ? ":" : ".";
        length += (size_t)snprintf(name + length, sizeof name - length, "%s%.*s%s", separator,
                                   VM_NAME_SIZE, place.path[i], last ? suffix : "");
    }
    scan->named[child] = true;
    scan->visit(scan->context, child, name);
}

static void end_locals(struct scan *scan, int pc)
{
    while (scan->active > 0 && scan->locals[scan->active - 1]->end_pc <= pc)
        scan->known = --scan->active;
}

static void update_locals(struct scan *scan, int pc)
{
    const struct vm_proto *proto = scan->proto;
    end_locals(scan, pc);
    for (; scan->next_local < proto->local_count; scan->next_local++) {
        const struct vm_local *local = &proto->locals[scan->next_local];
        if (local->start_pc > pc || scan->active == REGISTERS)
            break;
        if (local->end_pc <= pc)
            continue;
        store(scan, scan->active, variable(local->name), "");
        scan->locals[scan->active++] = local;
    }
}

static void run_store(struct scan *scan, uint32_t instruction)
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
           (opcode >= OP_CLOSE && opcode <= OP_TEST) || opcode == OP_EXTRAARG;
}

static void run(struct scan *scan, int pc)
{
    const uint32_t instruction = scan->proto->code[pc];
    const unsigned a = vm_operand_a(instruction), b = vm_operand_b(instruction);
    const unsigned c = vm_operand_c(instruction);
    struct content result = { 0 };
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
        if (pc + 1 < scan->proto->code_count)
            result.constant = constant(scan, vm_operand_ax(scan->proto->code[pc + 1]));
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
    set_register(scan, a, result);
}

bool vm_visit_definitions(const struct vm_proto *parent, vm_definition_visitor *visit,
                          void *context)
{
    if (parent->child_count == 0)
        return true;
    struct scan scan; /* its arrays are valid only below `active` and `known` */
    scan.proto = parent;
    scan.visit = visit;
    scan.context = context;
    scan.next_local = 0;
    scan.active = scan.known = 0;
    scan.named = calloc((size_t)parent->child_count, sizeof *scan.named);
    if (!scan.named)
        return false;

    for (int pc = 0; pc < parent->code_count; pc++) {
        update_locals(&scan, pc);
        run(&scan, pc);
    }
    for (int child = 0; child < parent->child_count; child++)
        if (!scan.named[child])
            visit(context, child, "");
    free(scan.named);
    return true;
}
