#include "collector/functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/code.h"

enum {
    MOST_DEFINITIONS = 1 << 20,
    INSTRUCTIONS_PER_MESSAGE = 8192,
};

bool functions_init(struct functions *functions, lua_CFunction yield)
{
    functions->count = FUNCTION_ID_FIRST;
    functions->yield = yield;
    functions_set_budgets(functions, BUDGET_INTERVALS);
    return map_init(&functions->by_c_function) && map_init(&functions->by_key) &&
           sources_init(&functions->sources) && map_init(&functions->definitions_by_key) &&
           vm_libraries_init(&functions->libraries);
}

void functions_free(struct functions *functions)
{
    map_free(&functions->by_c_function);
    map_free(&functions->by_key);
    sources_free(&functions->sources);
    map_free(&functions->definitions_by_key);
    vm_libraries_free(&functions->libraries);
    free(functions->definitions);
    free(functions->names);
}

void functions_set_budgets(struct functions *functions, uint16_t intervals)
{
    for (uint32_t id = 0; id < functions->count; id++)
        functions->budgets[id] = intervals;
    functions->budgets[FUNCTION_ID_NONE] = BUDGET_SPECIAL;
    functions->budgets[FUNCTION_ID_HIDDEN] = BUDGET_SPECIAL;
    functions->budgets[functions->yield_id] = BUDGET_SPECIAL;
}

void functions_note_libraries(struct functions *functions, lua_State *L)
{
    vm_libraries_note(&functions->libraries, NULL, (uintptr_t)vm_thread(L)->global);
}

bool functions_hide(struct functions *functions, lua_CFunction function)
{
    return map_put(&functions->by_c_function, (uintptr_t)function, FUNCTION_ID_HIDDEN);
}

static bool is_full(const struct functions *functions)
{
    return functions->count == FUNCTION_ID_LIMIT || functions->sources.count == SOURCE_ID_LIMIT;
}

static uint32_t announce(struct functions *functions, struct stream *stream,
                         struct function_message message, const char *name)
{
    message.type = MESSAGE_FUNCTION;
    const struct message_part parts[] = {
        { &message, sizeof message },
        { name, strnlen(name, VM_NAME_SIZE) },
    };
    stream_send(stream, parts, ARRAY_LENGTH(parts));
    functions->budgets[functions->count] = BUDGET_INTERVALS;
    return functions->count++;
}

static uint32_t define_c_function(struct functions *functions, struct stream *stream,
                                  const struct vm_call *call)
{
    uint32_t id = FUNCTION_ID_EXCESS;
    if (!is_full(functions)) {
        Dl_info symbol;
        if (!dladdr((const void *)call->function, &symbol))
            symbol = (Dl_info){ 0 };
        struct vm_call located = *call;
        located.image = (uintptr_t)symbol.dli_fbase;
        char name[VM_NAME_SIZE];
        const struct function_message message = {
            .source = SOURCE_ID_C,
            .name_origin =
                vm_name_function(&functions->libraries, NULL, &located, NULL, false, name),
            .key = vm_c_function_key(NULL, &located),
        };
        id = announce(functions, stream, message, name);
        if (call->function == (uintptr_t)functions->yield) {
            functions->yield_id = id;
            functions->budgets[id] = BUDGET_SPECIAL;
        }
    }
    if (!map_put(&functions->by_c_function, call->function, id))
        stream_out_of_memory(stream);
    return id;
}

/* Returns the new definition's index plus 1, or 0 if there is no room. */
static uint32_t add_definition(struct functions *functions, uint64_t key, const char *name)
{
    const size_t count = functions->definition_count, size = strlen(name) + 1;
    if (count == MOST_DEFINITIONS ||
        !array_reserve(functions->definitions, functions->definition_capacity, count + 1) ||
        !array_reserve(functions->names, functions->names_capacity,
                       functions->names_length + size) ||
        !map_put(&functions->definitions_by_key, key, (uint32_t)count + 1))
        return 0;
    functions->definitions[count] =
        (struct definition){ .key = key, .name = (uint32_t)functions->names_length };
    memcpy(functions->names + functions->names_length, name, size);
    functions->names_length += size;
    return (uint32_t)++functions->definition_count;
}

struct parent {
    struct functions *functions;
    struct source_entry source;
};

static void mark_child(void *context, const struct vm_definition *child)
{
    const struct parent *parent = context;
    struct functions *functions = parent->functions;
    struct vm_proto *proto = (struct vm_proto *)child->proto;
    if (vm_is_marked(proto))
        return;
    uint32_t number = map_get(&functions->definitions_by_key, child->key);
    if (!number && !is_full(functions))
        number = add_definition(functions, child->key, child->name);
    if (number)
        functions->definitions[number - 1].source = parent->source;
    vm_mark(proto, FUNCTION_ID_NONE, number);
}

/* Of a chunk, or of a function whose parent ran unseen, only the source is known. */
static struct definition definition_of(struct functions *functions, struct stream *stream,
                                       const struct vm_proto *proto)
{
    const uint32_t number = vm_marked_definition(proto);
    if (number)
        return functions->definitions[number - 1];
    const struct source_entry source =
        sources_find(&functions->sources, stream, proto, !is_full(functions));
    return (struct definition){ .key = source.chunk_key, .source = source };
}

/* Sends the code of the function just announced. A RECORD_STEP holds an index into this list. */
static void send_instructions(struct stream *stream, const struct vm_proto *proto)
{
    if (!(stream->extras & (EXTRA_LINES | EXTRA_OPCODES)))
        return;
    size_t count;
    struct instruction *instructions =
        vm_list_instructions(proto, stream->extras & EXTRA_LINES, &count);
    if (!instructions)
        stream_out_of_memory(stream);
    const struct code_message message = { MESSAGE_CODE };
    for (size_t sent = 0; instructions && sent < count; sent += INSTRUCTIONS_PER_MESSAGE) {
        const struct message_part parts[] = {
            { &message, sizeof message },
            { &instructions[sent],
              MIN(count - sent, INSTRUCTIONS_PER_MESSAGE) * sizeof *instructions },
        };
        stream_send(stream, parts, ARRAY_LENGTH(parts));
    }
    free(instructions);
}

static void send_call_sites(struct stream *stream, const struct vm_proto *proto)
{
    size_t count;
    struct call_site *sites = vm_list_call_sites(proto, &count);
    const struct code_message message = { MESSAGE_CALL_SITES };
    const struct message_part parts[] = {
        { &message, sizeof message },
        { sites, count * sizeof *sites },
    };
    if (!sites)
        stream_out_of_memory(stream);
    else if (count > 0)
        stream_send(stream, parts, ARRAY_LENGTH(parts));
    free(sites);
}

static uint32_t define_lua_function(struct functions *functions, struct stream *stream,
                                    const struct vm_call *call)
{
    struct vm_proto *proto = (struct vm_proto *)call->proto;
    const uint32_t number = vm_marked_definition(proto);
    const struct definition definition = definition_of(functions, stream, proto);
    const uint64_t code = vm_function_hash(NULL, call->proto);
    const uint64_t key = hash_word(definition.key, code);
    /*
     * The function's key if it is met again without its parent: dumped alone, or reloaded unseen.
     */
    const uint64_t parentless_key = hash_word(definition.source.chunk_key, code);
    uint32_t id = map_get(&functions->by_key, key);
    if (!id && is_full(functions)) {
        id = FUNCTION_ID_EXCESS;
    } else if (!id) {
        char name[VM_NAME_SIZE];
        const struct vm_extent extent = vm_function_extent(NULL, call->proto);
        const struct function_message message = {
            .source = definition.source.id,
            .line = extent.line,
            .last_line = extent.last_line,
            .parameters = extent.parameters,
            .children = extent.children,
            .name_origin = vm_name_function(&functions->libraries, NULL, call,
                                            number ? functions->names + definition.name : NULL,
                                            definition.source.has_text, name),
            .key = key,
        };
        id = announce(functions, stream, message, name);
        send_call_sites(stream, proto);
        send_instructions(stream, proto);
        if (!map_put(&functions->by_key, key, id) ||
            (!map_get(&functions->by_key, parentless_key) &&
             !map_put(&functions->by_key, parentless_key, id)))
            stream_out_of_memory(stream);
    }
    vm_mark(proto, id, number);

    struct parent parent = { functions, definition.source };
    if (!vm_visit_definitions(NULL, call->proto, definition.key, mark_child, &parent))
        stream_out_of_memory(stream);
    return id;
}

uint32_t functions_define(struct functions *functions, struct stream *stream, lua_State *L,
                          const struct vm_frame *frame)
{
    const int script_errno = errno;
    stream_begin_overhead(stream);
    const struct vm_call call = vm_frame_call(L, frame);
    const uint32_t id = call.proto ? define_lua_function(functions, stream, &call)
                                   : define_c_function(functions, stream, &call);
    errno = script_errno;
    return id;
}

uint32_t functions_zone(struct functions *functions, struct stream *stream,
                        const struct vm_frame *frame, const char *name)
{
    const struct vm_proto *proto = vm_frame_proto(frame);
    /*
     * Lines and opcodes that run within a zone are charged to the zone, which therefore needs its
     * opener's code. In those modes, each function that opens a zone of this name gets its own id.
     */
    const bool has_code = proto && stream->extras & (EXTRA_LINES | EXTRA_OPCODES);
    const uint64_t key = hash_bytes(has_code ? vm_marked_id(proto) : 0, name, strlen(name));
    const uint32_t known = map_get(&functions->by_key, key);
    if (known || is_full(functions))
        return known ? known : FUNCTION_ID_EXCESS;

    stream_begin_overhead(stream);
    struct function_message message = { .name_origin = NAME_FINAL, .key = has_code ? 0 : key };
    if (proto) {
        message.source = definition_of(functions, stream, proto).source.id;
        message.line = MAX(vm_frame_line(frame), 1);
        message.last_line = MAX(message.line, vm_function_extent(NULL, (uintptr_t)proto).last_line);
    }
    const uint32_t id = announce(functions, stream, message, name);
    if (has_code)
        send_instructions(stream, proto);
    if (!map_put(&functions->by_key, key, id))
        stream_out_of_memory(stream);
    return id;
}
