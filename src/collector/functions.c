#include "collector/functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/array.h"
#include "collector/code.h"
#include "vm/definitions.h"

enum {
    MOST_DEFINITIONS = 1 << 20,
    /* Lua finds a call site's name by scanning the caller, which is quadratic in a huge one. */
    SCAN_ALLOWANCE = 20000000,
    SCAN_ALLOWANCE_PER_FUNCTION = 1000,
};

bool functions_init(struct functions *functions, lua_CFunction yield)
{
    functions->count = FUNCTION_ID_FIRST;
    functions->yield = yield;
    functions_set_budgets(functions, BUDGET_INTERVALS);
    return map_init(&functions->by_c_function) && map_init(&functions->by_key) &&
           sources_init(&functions->sources) && map_init(&functions->definitions_by_key) &&
           c_names_init(&functions->c_names);
}

void functions_free(struct functions *functions)
{
    map_free(&functions->by_c_function);
    map_free(&functions->by_key);
    sources_free(&functions->sources);
    map_free(&functions->definitions_by_key);
    c_names_free(&functions->c_names);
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
    c_names_search(&functions->c_names, L);
}

bool functions_hide(struct functions *functions, lua_CFunction function)
{
    return map_put(&functions->by_c_function, (uintptr_t)function, FUNCTION_ID_HIDDEN);
}

void functions_forget_marks(const struct vm_global *global)
{
    for (const struct vm_object *object = global->objects; object; object = object->next)
        if (object->type == VM_PROTO)
            ((struct vm_proto *)object)->marks &= (uint8_t)~VM_SPARE_MARK;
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

static const char *call_site_name(struct functions *functions, lua_State *L,
                                  const struct vm_frame *frame)
{
    const struct vm_proto *caller = vm_frame_proto(frame->previous);
    if (!caller)
        return "";
    const uint64_t scanned = functions->scanned_instructions +
                             (uint64_t)(frame->previous->next_instruction - caller->code);
    if (scanned > SCAN_ALLOWANCE + (uint64_t)functions->count * SCAN_ALLOWANCE_PER_FUNCTION)
        return "";
    functions->scanned_instructions = scanned;

    lua_Debug info = { .i_ci = (struct CallInfo *)frame };
    lua_getinfo(L, "n", &info);
    const bool named = info.name && strcmp(info.name, "?") != 0 &&
                       strcmp(info.name, "integer index") != 0 && info.name[0] != '(';
    return named ? info.name : "";
}

static const char *c_function_name(struct functions *functions, lua_State *L,
                                   const struct vm_frame *frame, const Dl_info *symbol)
{
    const lua_CFunction function = vm_frame_c_function(frame);
    if (!c_names_get(&functions->c_names, function))
        c_names_search(&functions->c_names, L);
    const char *name = c_names_get(&functions->c_names, function);
    if (!name)
        name = call_site_name(functions, L, frame);
    if (!*name && symbol->dli_sname && (uintptr_t)symbol->dli_saddr == (uintptr_t)function)
        name = symbol->dli_sname;
    return name;
}

static uint32_t define_c_function(struct functions *functions, struct stream *stream, lua_State *L,
                                  const struct vm_frame *frame)
{
    const lua_CFunction function = vm_frame_c_function(frame);
    uint32_t id = FUNCTION_ID_EXCESS;
    if (!is_full(functions)) {
        Dl_info symbol;
        if (!dladdr((const void *)(uintptr_t)function, &symbol))
            symbol = (Dl_info){ .dli_fname = "" };
        const struct function_message message = {
            .source = SOURCE_ID_C,
            .name_origin = NAME_FINAL,
            .key = hash_bytes((uintptr_t)function - (uintptr_t)symbol.dli_fbase, symbol.dli_fname,
                              strlen(symbol.dli_fname)),
        };
        id = announce(functions, stream, message, c_function_name(functions, L, frame, &symbol));
        if (function == functions->yield) {
            functions->yield_id = id;
            functions->budgets[id] = BUDGET_SPECIAL;
        }
    }
    if (!map_put(&functions->by_c_function, (uintptr_t)function, id))
        stream_out_of_memory(stream);
    return id;
}

/* For a chunk, or a function whose parent ran unseen: all that is known is its source. */
static struct definition define_root(struct functions *functions, struct stream *stream,
                                     const struct vm_proto *proto)
{
    const uint64_t key = sources_name_key(proto);
    return (struct definition){
        .key = key,
        .source_key = key,
        .source = sources_find(&functions->sources, stream, proto, key, !is_full(functions)),
    };
}

/* `definition` is an index plus 1, or 0. */
static void mark(struct vm_proto *proto, uint32_t definition, uint32_t id)
{
    for (size_t i = 0; i < sizeof proto->spare_bytes; i++)
        proto->spare_bytes[i] = (uint8_t)(definition >> (CHAR_BIT * i));
    proto->spare_word = id;
    proto->marks |= VM_SPARE_MARK;
}

static uint32_t marked_definition(const struct vm_proto *proto)
{
    uint32_t definition = 0;
    for (size_t i = 0; i < sizeof proto->spare_bytes && proto->marks & VM_SPARE_MARK; i++)
        definition |= (uint32_t)proto->spare_bytes[i] << (CHAR_BIT * i);
    return definition;
}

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

struct family {
    struct functions *functions;
    const struct vm_proto *parent;
    struct definition definition; /* the parent's */
};

/* Its place among the siblings that start on its line, which lie together in order of line. */
static int place_on_line(const struct vm_proto *parent, int child)
{
    int first = 0;
    for (int last = child; first < last;) {
        const int middle = first + (last - first) / 2;
        if (parent->children[middle]->line < parent->children[child]->line)
            first = middle + 1;
        else
            last = middle;
    }
    return child - first;
}

static void mark_child(void *context, int child, const char *name)
{
    const struct family *family = context;
    struct functions *functions = family->functions;
    struct vm_proto *proto = family->parent->children[child];
    if (proto->marks & VM_SPARE_MARK)
        return;
    uint64_t key = hash_word(family->definition.key, (uint64_t)proto->line);
    key = hash_word(key, (uint64_t)place_on_line(family->parent, child));
    key = hash_bytes(key, name, strlen(name));

    uint32_t definition = map_get(&functions->definitions_by_key, key);
    if (!definition && !is_full(functions))
        definition = add_definition(functions, key, name);
    if (definition) {
        functions->definitions[definition - 1].source = family->definition.source;
        functions->definitions[definition - 1].source_key = family->definition.source_key;
    }
    mark(proto, definition, FUNCTION_ID_NONE);
}

static struct definition definition_of(struct functions *functions, struct stream *stream,
                                       const struct vm_proto *proto)
{
    const uint32_t marked = marked_definition(proto);
    return marked ? functions->definitions[marked - 1] : define_root(functions, stream, proto);
}

static uint32_t define_lua_function(struct functions *functions, struct stream *stream,
                                    lua_State *L, const struct vm_frame *frame)
{
    struct vm_proto *proto = vm_frame_proto(frame);
    const uint32_t marked = marked_definition(proto);
    const struct definition definition = definition_of(functions, stream, proto);

    uint64_t code = code_hash(0, proto);
    if (stream->extras & EXTRA_LINES) /* the same code may be spread over its lines differently */
        code = code_hash_lines(code, proto);
    const uint64_t key = hash_word(definition.key, code);
    /* The key that it has when met without its parent: dumped alone, or reloaded unseen. */
    const uint64_t orphan_key = hash_word(definition.source_key, code);
    uint32_t id = map_get(&functions->by_key, key);
    if (!id && is_full(functions)) {
        id = FUNCTION_ID_EXCESS;
    } else if (!id) {
        const char *name = marked ? functions->names + definition.name : "";
        const struct function_message message = {
            .source = definition.source,
            .line = (uint32_t)proto->line,
            .last_line = (uint32_t)proto->last_line,
            .key = key,
            .name_origin = *name    ? NAME_FROM_DEFINITION
                           : marked ? NAME_FINAL
                                    : NAME_STOPGAP,
        };
        if (!*name && proto->line != 0)
            name = call_site_name(functions, L, frame);
        id = announce(functions, stream, message, name);
        if (stream->extras & (EXTRA_LINES | EXTRA_OPCODES))
            code_send(stream, proto);
        if (!map_put(&functions->by_key, key, id) || (!map_get(&functions->by_key, orphan_key) &&
                                                      !map_put(&functions->by_key, orphan_key, id)))
            stream_out_of_memory(stream);
    }
    mark(proto, marked, id);

    struct family family = { functions, proto, definition };
    if (!vm_visit_definitions(proto, mark_child, &family))
        stream_out_of_memory(stream);
    return id;
}

uint32_t functions_define(struct functions *functions, struct stream *stream, lua_State *L,
                          const struct vm_frame *frame)
{
    const int script_errno = errno;
    stream_begin_overhead(stream);
    const uint32_t id = vm_frame_proto(frame) ? define_lua_function(functions, stream, L, frame)
                                              : define_c_function(functions, stream, L, frame);
    errno = script_errno;
    return id;
}

uint32_t functions_zone(struct functions *functions, struct stream *stream, lua_State *L,
                        const struct vm_frame *frame, const char *name)
{
    const struct vm_proto *proto = vm_frame_proto(frame);
    /* The steps that run within a zone are its own, so there it belongs to one function's code. */
    const bool has_code = proto && stream->extras & (EXTRA_LINES | EXTRA_OPCODES);
    const uint64_t key = hash_bytes(has_code ? functions_known_lua(proto) : 0, name, strlen(name));
    const uint32_t known = map_get(&functions->by_key, key);
    if (known || is_full(functions))
        return known ? known : FUNCTION_ID_EXCESS;

    stream_begin_overhead(stream);
    struct function_message message = { .name_origin = NAME_FINAL, .key = has_code ? 0 : key };
    if (proto) {
        lua_Debug info = { .i_ci = (struct CallInfo *)frame };
        lua_getinfo(L, "l", &info);
        message.source = definition_of(functions, stream, proto).source;
        message.line = message.last_line = info.currentline > 0 ? (uint32_t)info.currentline : 1;
        if (proto->last_line > info.currentline)
            message.last_line = (uint32_t)proto->last_line;
    }
    const uint32_t id = announce(functions, stream, message, name);
    if (has_code)
        code_send(stream, proto);
    if (!map_put(&functions->by_key, key, id))
        stream_out_of_memory(stream);
    return id;
}
