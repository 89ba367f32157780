#include "collector/functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/lines.h"
#include "vm/listing.h"

enum {
    MOST_DEFINITIONS = 1 << 20,
    INSTRUCTIONS_PER_MESSAGE = 8192,
};

bool function_table_init(struct function_table *table, lua_CFunction yield)
{
    table->count = FUNCTION_ID_FIRST;
    table->yield = yield;
    pthread_mutex_init(&table->lock, NULL);
    return map_init(&table->by_key) && sources_init(&table->sources) &&
           map_init(&table->definitions_by_key) && vm_libraries_init(&table->libraries);
}

void function_table_free(struct function_table *table)
{
    map_free(&table->by_key);
    sources_free(&table->sources);
    map_free(&table->definitions_by_key);
    vm_libraries_free(&table->libraries);
    free(table->by_id);
    free(table->definitions);
    free(table->names);
}

bool functions_init(struct functions *functions, struct function_table *table)
{
    functions->table = table;
    functions->id_end = FUNCTION_ID_FIRST;
    functions->sources.count = SOURCE_ID_C + 1;
    functions->budgets[FUNCTION_ID_HIDDEN] = BUDGET_SPECIAL;
    functions->budgets[FUNCTION_ID_EXCESS] = BUDGET_SPENT + BUDGET_INTERVALS;
    return map_init(&functions->by_c_function) && map_init(&functions->sources.by_key);
}

void functions_free(struct functions *functions)
{
    map_free(&functions->by_c_function);
    map_free(&functions->sources.by_key);
}

void functions_set_budgets(struct functions *functions, uint16_t intervals)
{
    for (uint32_t id = 0; id < functions->id_end; id++)
        if (functions->budgets[id] != BUDGET_UNANNOUNCED &&
            functions->budgets[id] != BUDGET_SPECIAL)
            functions->budgets[id] = BUDGET_SPENT + intervals;
    functions->intervals_spent = 0;
}

void functions_cut_budgets(struct functions *functions)
{
    for (uint32_t id = 0; id < functions->id_end; id++)
        if (functions_has_budget(functions, id))
            functions->budgets[id] = (uint16_t)MAX(
                functions->budgets[id] - (BUDGET_INTERVALS - BUDGET_SMALL_INTERVALS), BUDGET_SPENT);
}

void functions_note_libraries(struct function_table *table, lua_State *L)
{
    pthread_mutex_lock(&table->lock);
    vm_libraries_note(&table->libraries, vm_own(), (uintptr_t)vm_state_of(L));
    pthread_mutex_unlock(&table->lock);
}

void functions_hide(struct function_table *table, lua_CFunction function)
{
    for (size_t i = 0; i < MOST_HIDDEN_FUNCTIONS; i++) {
        lua_CFunction there = NULL;
        if (atomic_compare_exchange_strong(&table->hidden[i], &there, function) ||
            there == function)
            return;
    }
}

static bool is_hidden(const struct function_table *table, uintptr_t function)
{
    for (size_t i = 0; i < MOST_HIDDEN_FUNCTIONS && table->hidden[i]; i++)
        if ((uintptr_t)table->hidden[i] == function)
            return true;
    return false;
}

bool functions_is_hidden(const struct functions *functions, const struct vm_record *frame)
{
    if (vm_frame_proto(frame))
        return false;
    const uint32_t id = functions_known_c(functions, frame);
    return id ? id == FUNCTION_ID_HIDDEN : is_hidden(functions->table, vm_frame_c_function(frame));
}

static bool is_full(const struct functions *functions)
{
    return functions->table->count == FUNCTION_ID_LIMIT ||
           functions->sources.count == SOURCE_ID_LIMIT;
}

/* The id of the function with this key, which is given one if there is room. */
static uint32_t find_id(struct functions *functions, struct stream *stream, uint64_t key)
{
    struct function_table *table = functions->table;
    const uint32_t known = map_get(&table->by_key, key);
    if (known || is_full(functions))
        return known ? known : FUNCTION_ID_EXCESS;
    if (!array_reserve(table->by_id, table->capacity, table->count + 1) ||
        !map_put(&table->by_key, key, (uint32_t)table->count)) {
        stream_out_of_memory(stream);
        return FUNCTION_ID_EXCESS;
    }
    table->by_id[table->count] = (struct known_function){ .key = key };
    return (uint32_t)table->count++;
}

static bool is_announced(const struct functions *functions, uint32_t id)
{
    return functions->budgets[id] != BUDGET_UNANNOUNCED;
}

/* The message has the id. */
static void announce(struct functions *functions, struct stream *stream,
                     struct function_message message, const char *name)
{
    message.type = MESSAGE_FUNCTION;
    message.version = (uint16_t)vm_facts.layout.version;
    message.key = functions->table->by_id[message.id].key;
    const struct message_part parts[] = {
        { &message, sizeof message },
        { name, strnlen(name, VM_NAME_SIZE) },
    };
    stream_send(stream, parts, ARRAY_LENGTH(parts));
    const bool is_cut = functions->intervals_spent >= BUDGET_SHARED_INTERVALS;
    functions->budgets[message.id] =
        BUDGET_SPENT + (is_cut ? BUDGET_SMALL_INTERVALS : BUDGET_INTERVALS);
    functions->id_end = MAX(functions->id_end, message.id + 1);
}

/* `built_in` is the name of one of LuaJIT's, which may be written in Lua, or else NULL. */
static uint32_t define_c_function(struct functions *functions, struct stream *stream,
                                  const struct vm_call *call, const char *built_in)
{
    struct function_table *table = functions->table;
    const uint32_t id =
        is_hidden(table, call->function)
            ? FUNCTION_ID_HIDDEN
            : find_id(functions, stream,
                      built_in ? hash_text(built_in) : vm_c_function_key(NULL, call));
    if (!is_announced(functions, id)) {
        char name[VM_NAME_SIZE];
        struct function_message message = { .id = id,
                                            .source = SOURCE_ID_C,
                                            .name_origin = NAME_FINAL };
        if (!built_in)
            message.name_origin =
                (uint16_t)vm_name_function(&table->libraries, vm_own(), call, NULL, false, name);
        announce(functions, stream, message, built_in ? built_in : name);
        if (call->function == (uintptr_t)table->yield) {
            functions->yield_id = id;
            functions->budgets[id] = BUDGET_SPECIAL;
        }
    }
    if (call->proto)
        vm_mark_id(call->proto, id);
    else if (!map_put(&functions->by_c_function, call->function, id))
        stream_out_of_memory(stream);
    return id;
}

/* Returns the new definition's index plus 1, or 0 if there is no room. */
static uint32_t add_definition(struct function_table *table, uint64_t key, const char *name)
{
    const size_t count = table->definition_count, size = strlen(name) + 1;
    if (count == MOST_DEFINITIONS ||
        !array_reserve(table->definitions, table->definition_capacity, count + 1) ||
        !array_reserve(table->names, table->names_capacity, table->names_length + size) ||
        !map_put(&table->definitions_by_key, key, (uint32_t)count + 1))
        return 0;
    table->definitions[count] =
        (struct definition){ .key = key, .has_name = true, .name = (uint32_t)table->names_length };
    memcpy(table->names + table->names_length, name, size);
    table->names_length += size;
    return (uint32_t)++table->definition_count;
}

struct parent {
    struct functions *functions;
    struct source_entry source;
};

static void mark_child(void *context, const struct vm_definition *child)
{
    const struct parent *parent = context;
    struct functions *functions = parent->functions;
    uintptr_t proto = child->proto;
    if (vm_is_marked(vm_header(proto)))
        return;
    uint32_t number = map_get(&functions->table->definitions_by_key, child->key);
    if (!number && !is_full(functions))
        number = add_definition(functions->table, child->key, child->name);
    if (number)
        functions->table->definitions[number - 1].source = parent->source;
    vm_mark_definition(proto, number);
}

/* 0 if the function's definition is not known. */
static uint32_t definition_number(const struct function_table *table, uintptr_t proto)
{
    const uint32_t id = vm_marked_id(vm_header(proto));
    return id >= FUNCTION_ID_FIRST ? table->by_id[id].definition
                                   : vm_marked_definition(vm_header(proto));
}

/* Of a chunk, or of a function whose parent ran unseen, only the source is known. */
static struct definition definition_of(struct functions *functions, struct stream *stream,
                                       uintptr_t proto)
{
    const uint32_t number = definition_number(functions->table, proto);
    if (number)
        return functions->table->definitions[number - 1];
    const struct source_entry source = sources_find(&functions->table->sources, &functions->sources,
                                                    stream, proto, !is_full(functions));
    return (struct definition){ .key = source.chunk_key, .source = source };
}

/* Its id in this ring, where the function's parent may not have run. 0 if there is no room. */
static uint32_t source_id(struct functions *functions, struct stream *stream, uintptr_t proto,
                          struct source_entry source)
{
    struct source_ids *ids = &functions->sources;
    if (!map_get(&ids->by_key, source.key))
        source = sources_find(&functions->table->sources, ids, stream, proto,
                              ids->count < SOURCE_ID_LIMIT);
    return map_get(&ids->by_key, source.key);
}

/* Sends the code of the function just announced. A RECORD_STEP holds an index into this list. */
static void send_instructions(struct stream *stream, uintptr_t proto)
{
    if (!(stream->extras & (EXTRA_LINES | EXTRA_OPCODES)))
        return;
    size_t count;
    struct instruction *instructions =
        vm_list_instructions(vm_own(), proto, stream->extras & EXTRA_LINES, &count);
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

static void send_call_sites(struct stream *stream, uintptr_t proto)
{
    if (vm_runs_luajit()) /* vm_list_call_sites cannot read its lines */
        return;
    size_t count;
    struct call_site *sites = vm_list_call_sites(vm_own(), proto, &count);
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

/* False if the ring has no room for its source. */
static bool announce_lua_function(struct functions *functions, struct stream *stream,
                                  const struct vm_call *call, const struct definition *definition,
                                  uint32_t id)
{
    const struct function_table *table = functions->table;
    uintptr_t proto = call->proto;
    const char *defined = definition->has_name ? table->names + definition->name : NULL;
    const struct vm_extent extent = vm_function_extent(vm_own(), call->proto);
    char name[VM_NAME_SIZE];
    const struct function_message message = {
        .id = id,
        .source = source_id(functions, stream, proto, definition->source),
        .line = extent.line,
        .last_line = extent.last_line,
        .parameters = extent.parameters,
        .children = extent.children,
        .name_origin = (uint16_t)vm_name_function(&table->libraries, vm_own(), call, defined,
                                                  definition->source.has_text, name),
    };
    if (!message.source)
        return false;
    announce(functions, stream, message, name);
    send_call_sites(stream, proto);
    send_instructions(stream, proto);
    return true;
}

/* For a prototype that has not run before. */
static uint32_t mark_function(struct functions *functions, struct stream *stream, uintptr_t proto,
                              const struct definition *definition)
{
    struct function_table *table = functions->table;
    const uint64_t code = vm_function_hash(vm_own(), proto);
    const uint32_t id = find_id(functions, stream, hash_word(definition->key, code));
    /* Its key if it is met again without its parent: dumped alone, or reloaded unseen. */
    const uint64_t parentless_key = hash_word(definition->source.chunk_key, code);
    if (id != FUNCTION_ID_EXCESS && !map_get(&table->by_key, parentless_key) &&
        !map_put(&table->by_key, parentless_key, id))
        stream_out_of_memory(stream);
    if (id != FUNCTION_ID_EXCESS && !table->by_id[id].definition)
        table->by_id[id].definition = definition_number(table, proto);
    vm_mark_id(proto, id);

    struct parent parent = { functions, definition->source };
    if (!vm_visit_definitions(vm_own(), proto, definition->key, mark_child, &parent))
        stream_out_of_memory(stream);
    return id;
}

static uint32_t define_lua_function(struct functions *functions, struct stream *stream,
                                    const struct vm_call *call)
{
    uintptr_t proto = call->proto;
    const struct definition definition = definition_of(functions, stream, proto);
    const uint32_t id = vm_marked_id(vm_header(proto))
                            ? vm_marked_id(vm_header(proto))
                            : mark_function(functions, stream, proto, &definition);
    return is_announced(functions, id) ||
                   announce_lua_function(functions, stream, call, &definition, id)
               ? id
               : FUNCTION_ID_EXCESS;
}

uint32_t functions_define(struct functions *functions, struct stream *stream, lua_State *L,
                          const struct vm_record *frame)
{
    const int script_errno = errno;
    stream_begin_overhead(stream);
    struct vm_call call = vm_frame_call(L, frame);
    /* This takes the dynamic linker's lock, whose holder may be running Lua, so it comes first. */
    Dl_info symbol;
    if (!call.proto && dladdr((const void *)call.function, &symbol))
        call.image = (uintptr_t)symbol.dli_fbase;
    pthread_mutex_lock(&functions->table->lock);
    char name[VM_NAME_SIZE];
    const bool is_built_in = vm_name_built_in(&functions->table->libraries, vm_own(), &call, name);
    const uint32_t id = call.proto && !is_built_in ? define_lua_function(functions, stream, &call)
                                                   : define_c_function(functions, stream, &call,
                                                                       is_built_in ? name : NULL);
    pthread_mutex_unlock(&functions->table->lock);
    errno = script_errno;
    return id;
}

static void announce_new_zone(struct functions *functions, struct stream *stream,
                              const struct vm_record *frame, const char *name, uint32_t id)
{
    uintptr_t proto = vm_frame_proto(frame);
    struct function_message message = { .id = id, .name_origin = NAME_FINAL };
    stream_begin_overhead(stream);
    if (proto) {
        message.source =
            source_id(functions, stream, proto, definition_of(functions, stream, proto).source);
        message.line = MAX(vm_line_before(vm_own(), proto, (uintptr_t)vm_after_call(frame)), 1);
        message.last_line = MAX(message.line, vm_function_extent(vm_own(), proto).last_line);
    }
    announce(functions, stream, message, name);
    if (proto)
        send_instructions(stream, proto);
}

uint32_t functions_zone(struct functions *functions, struct stream *stream,
                        const struct vm_record *frame, const char *name)
{
    struct function_table *table = functions->table;
    uintptr_t proto = vm_frame_proto(frame);
    /*
     * Lines and opcodes that run within a zone are charged to the zone, which therefore needs its
     * opener's code. In those modes, each function that opens a zone of this name gets its own id.
     */
    const bool has_code = proto && stream->extras & (EXTRA_LINES | EXTRA_OPCODES);
    const uint32_t opener = has_code ? vm_marked_id(vm_header(proto)) : FUNCTION_ID_NONE;
    pthread_mutex_lock(&table->lock);
    const uint64_t seed = opener >= FUNCTION_ID_FIRST ? table->by_id[opener].key : opener;
    const uint32_t id = find_id(functions, stream, hash_bytes(seed, name, strlen(name)));
    if (!is_announced(functions, id))
        announce_new_zone(functions, stream, frame, name, id);
    pthread_mutex_unlock(&table->lock);
    return id;
}

/* The reader has its key from the ring in which it was opened, and needs nothing else. */
void functions_announce_zone(struct functions *functions, struct stream *stream, uint32_t id)
{
    if (is_announced(functions, id))
        return;
    pthread_mutex_lock(&functions->table->lock);
    if (id < functions->table->count)
        announce(functions, stream,
                 (struct function_message){ .id = id, .name_origin = NAME_FINAL }, "");
    pthread_mutex_unlock(&functions->table->lock);
}
