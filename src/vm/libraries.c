#include "vm/libraries.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/layout.h"

enum {
    LARGEST_MODULE_LOG = 13, /* a larger table is data */
    LARGEST_REGISTRY_LOG = 20,
    MOST_NODES = 1 << 17, /* of modules, in one search */
    MOST_SEARCHERS = 9,
    KEY_SIZE = VM_NAME_SIZE / 2,
    STANDARD_RANK = INT32_MAX,
};

/* Each field stands between spaces. */
static const struct {
    const char *module, *fields;
} standard[] = {
    { "", " assert collectgarbage dofile error getmetatable ipairs load loadfile next pairs pcall"
          " print rawequal rawget rawlen rawset require select setmetatable tonumber tostring type"
          " warn xpcall " },
    { "coroutine", " close create isyieldable resume running status wrap yield " },
    { "debug", " debug gethook getinfo getlocal getmetatable getregistry getupvalue getuservalue"
               " sethook setlocal setmetatable setupvalue setuservalue traceback upvalueid"
               " upvaluejoin " },
    { "file", " __gc __tostring close flush lines read seek setvbuf write " },
    { "io", " close flush input lines open output popen read tmpfile type write " },
    { "math", " abs acos asin atan ceil cos deg exp floor fmod log max min modf rad random"
              " randomseed sin sqrt tan tointeger type ult " },
    { "os", " clock date difftime execute exit getenv remove rename setlocale time tmpname " },
    { "package", " loadlib searchpath searchers[1] searchers[2] searchers[3] searchers[4] " },
    { "string", " byte char dump find format gmatch gsub len lower match pack packsize rep reverse"
                " sub unpack upper " },
    { "table", " concat insert move pack remove sort unpack " },
    { "utf8", " char codepoint codes len offset " },
};

struct search {
    struct memory_cache *memory;
    size_t nodes_left;
    struct vm_libraries *notes; /* NULL in a search for a name */
    const uintptr_t *wanted;
    size_t wanted_count;
    char *best;
    int best_rank;
    size_t best_owner_length;
    uintptr_t first_value; /* the first match, and a hash of its field's name */
    uint64_t first_field;
    bool is_shared;
};

/* A module, or the type that a metatable stands for. */
struct owner {
    char name[KEY_SIZE]; /* "" for the globals */
    bool is_metatable;
    int c_functions; /* in the table that is being searched */
};

/* Goes through the fields of a table that have short strings as keys. */
struct fields {
    uintptr_t nodes;
    size_t next, count;
    struct vm_table_node node;
};

bool vm_libraries_init(struct vm_libraries *libraries)
{
    *libraries = (struct vm_libraries){ 0 };
    return map_init(&libraries->by_function);
}

void vm_libraries_free(struct vm_libraries *libraries)
{
    map_free(&libraries->by_function);
    free(libraries->names);
}

void vm_libraries_clear(struct vm_libraries *libraries)
{
    map_clear(&libraries->by_function);
    libraries->count = 0;
}

static struct fields fields_of(const struct search *search, uintptr_t address, unsigned largest_log)
{
    struct vm_table table;
    if (!vm_get(search->memory, address, &table) || table.log_node_count > largest_log)
        return (struct fields){ 0 };
    const struct fields fields = { .nodes = (uintptr_t)table.nodes,
                                   .count = (size_t)1 << table.log_node_count };
    /* All at once, since the table may grow and move while another process runs. */
    vm_prefetch(search->memory, fields.nodes, fields.count * sizeof fields.node);
    return fields;
}

static bool next_field(const struct search *search, struct fields *fields)
{
    while (fields->next < fields->count &&
           vm_item(search->memory, fields->nodes, fields->next++, &fields->node))
        if (fields->node.key_tag == VM_TAG_SHORT_STRING)
            return true;
    return false;
}

/* The value under this key; 0 if there is none with this tag. */
static uintptr_t value_at(const struct search *search, struct fields fields, const char *key,
                          uint8_t tag)
{
    for (char found[KEY_SIZE]; next_field(search, &fields);)
        if (fields.node.value_tag == tag &&
            vm_read_string(search->memory, fields.node.key, found, sizeof found) &&
            strcmp(found, key) == 0)
            return fields.node.value;
    return 0;
}

/* The C function or Lua closure in a value; 0 for any other value. */
static uintptr_t function_in(const struct search *search, uint8_t tag, uint64_t value)
{
    struct vm_c_closure closure;
    if (tag == VM_TAG_C_CLOSURE)
        return vm_get(search->memory, value, &closure) ? (uintptr_t)closure.function : 0;
    return tag == VM_TAG_LIGHT_C_FUNCTION || tag == VM_TAG_LUA_CLOSURE ? value : 0;
}

static bool is_standard(const char *module, const char *field)
{
    char word[KEY_SIZE + 2];
    snprintf(word, sizeof word, " %s ", field);
    for (size_t i = 0; i < ARRAY_LENGTH(standard); i++)
        if (strcmp(module, standard[i].module) == 0)
            return !strchr(field, ' ') && strstr(standard[i].fields, word);
    return false;
}

static bool is_metamethod(const char *field)
{
    return strncmp(field, "__", 2) == 0;
}

static size_t count_dots(const char *name)
{
    size_t dots = 0;
    for (; *name; name++)
        dots += *name == '.';
    return dots;
}

/*
 * A total order among names of one rank. The innermost module comes first, since socket.core
 * defines what socket only hands on; then the shorter name.
 */
static bool is_preferred(const char *name, const char *other)
{
    if (count_dots(name) != count_dots(other))
        return count_dots(name) > count_dots(other);
    return strlen(name) != strlen(other) ? strlen(name) < strlen(other) : strcmp(name, other) < 0;
}

/* Without memory, a later search can still find the function. */
static void note(struct vm_libraries *notes, uintptr_t function, const char *name)
{
    uint32_t number = map_get(&notes->by_function, function);
    if (number && !is_preferred(name, notes->names[number - 1]))
        return;
    if (!number && array_reserve(notes->names, notes->capacity, notes->count + 1) &&
        map_put(&notes->by_function, function, (uint32_t)notes->count + 1))
        number = (uint32_t)++notes->count;
    if (number)
        memcpy(notes->names[number - 1], name, sizeof *notes->names);
}

/*
 * A standard name is the best. Otherwise a function most likely belongs to the table with the most
 * C functions, and is only an alias elsewhere. A module comes before a metatable of its size.
 */
static int rank_of(const struct owner *owner, const char *field)
{
    if (is_standard(owner->name, field))
        return STANDARD_RANK;
    if (!*owner->name || (owner->is_metatable && is_metamethod(field)))
        return owner->is_metatable;
    return 2 * owner->c_functions + !owner->is_metatable;
}

/*
 * Closures of one C function share a row. Where a library is all made of such closures, as a
 * generated binding is, no one field's name is right for that row.
 */
static void check_sharing(struct search *search, uintptr_t value, const char *field)
{
    const uint64_t hash = hash_bytes(0, field, strlen(field));
    if (!search->first_value) {
        search->first_value = value;
        search->first_field = hash;
    }
    search->is_shared |=
        search->wanted_count == 1 && value != search->first_value && hash != search->first_field;
}

static void consider(struct search *search, uint8_t tag, uintptr_t value, const struct owner *owner,
                     const char *field)
{
    const char *separator = owner->is_metatable && !is_metamethod(field) ? ":" : ".";
    char name[VM_NAME_SIZE] = "";
    snprintf(name, sizeof name, "%s%s%s", owner->name, *owner->name && *field ? separator : "",
             field);
    const int rank = rank_of(owner, field);
    if (search->notes) {
        if (rank == STANDARD_RANK)
            note(search->notes, function_in(search, tag, value), name);
        return;
    }
    check_sharing(search, value, field);
    if (!*search->best || rank > search->best_rank ||
        (rank == search->best_rank && is_preferred(name, search->best))) {
        memcpy(search->best, name, sizeof name);
        search->best_rank = rank;
        search->best_owner_length = strlen(owner->name);
    }
}

static bool is_wanted(const struct search *search, uint8_t tag, uintptr_t value)
{
    const uintptr_t function = function_in(search, tag, value);
    for (size_t i = 0; i < search->wanted_count; i++)
        if (function == search->wanted[i])
            return true;
    return search->notes && function && tag != VM_TAG_LUA_CLOSURE;
}

static int count_c_functions(const struct search *search, struct fields fields)
{
    int count = 0;
    for (fields.next = 0; next_field(search, &fields);)
        count += fields.node.value_tag == VM_TAG_LIGHT_C_FUNCTION ||
                 fields.node.value_tag == VM_TAG_C_CLOSURE;
    return count;
}

/* Looks in package.searchers. Those functions compile every module, and no call site names them. */
static void search_searchers(struct search *search, const struct owner *package, uintptr_t list)
{
    struct vm_table table;
    struct vm_value value;
    if (!vm_get(search->memory, list, &table))
        return;
    for (unsigned i = 0; i < MIN(table.array_count, MOST_SEARCHERS) &&
                         vm_item(search->memory, table.array, i, &value);
         i++) {
        char field[KEY_SIZE];
        snprintf(field, sizeof field, "searchers[%u]", i + 1);
        if (is_wanted(search, value.tag, value.bits))
            consider(search, value.tag, value.bits, package, field);
    }
}

static void search_fields(struct search *search, struct fields fields, struct owner *owner)
{
    search->nodes_left -= MIN(fields.count, search->nodes_left);
    for (char field[KEY_SIZE]; next_field(search, &fields);) {
        if (!is_wanted(search, fields.node.value_tag, fields.node.value) ||
            !vm_read_string(search->memory, fields.node.key, field, sizeof field))
            continue;
        owner->c_functions = search->notes ? 0 : count_c_functions(search, fields);
        consider(search, fields.node.value_tag, fields.node.value, owner, field);
    }
}

static void search_module(struct search *search, const struct vm_table_node *entry)
{
    struct owner module = { .is_metatable = false };
    vm_read_string(search->memory, entry->key, module.name, sizeof module.name);
    if (is_wanted(search, entry->value_tag, entry->value))
        consider(search, entry->value_tag, entry->value, &module, "");
    if (entry->value_tag != VM_TAG_TABLE)
        return;
    const struct fields fields = fields_of(search, entry->value, LARGEST_MODULE_LOG);
    if (strcmp(module.name, "package") == 0)
        search_searchers(search, &module, value_at(search, fields, "searchers", VM_TAG_TABLE));
    if (strcmp(module.name, "_G") == 0)
        *module.name = '\0';
    search_fields(search, fields, &module);
}

/*
 * luaL_newmetatable puts a metatable in the registry and gives it a __name. Methods are in the
 * table itself or in its __index.
 */
static void search_metatable(struct search *search, uintptr_t address)
{
    const struct fields fields = fields_of(search, address, LARGEST_MODULE_LOG);
    struct owner type = { .is_metatable = true };
    search->nodes_left -= MIN(fields.count, search->nodes_left);
    vm_read_string(search->memory, value_at(search, fields, "__name", VM_TAG_SHORT_STRING),
                   type.name, sizeof type.name);
    /* The states of one type, such as tcp{client} and tcp{server}, share their methods. */
    type.name[strcspn(type.name, "{")] = '\0';
    if (!*type.name)
        return;
    if (strcmp(type.name, "FILE*") == 0)
        snprintf(type.name, sizeof type.name, "file");
    search_fields(search, fields, &type);
    const uintptr_t methods = value_at(search, fields, "__index", VM_TAG_TABLE);
    if (methods != address)
        search_fields(search, fields_of(search, methods, LARGEST_MODULE_LOG), &type);
}

static void search_all(struct search *search, uintptr_t global_address)
{
    struct vm_global global;
    if (!vm_get(search->memory, global_address, &global))
        return;
    search->nodes_left = MOST_NODES;
    struct fields registry = fields_of(search, global.registry.bits, LARGEST_REGISTRY_LOG);
    const uintptr_t loaded = value_at(search, registry, "_LOADED", VM_TAG_TABLE);
    for (struct fields modules = fields_of(search, loaded, LARGEST_MODULE_LOG);
         search->nodes_left > 0 && next_field(search, &modules);)
        search_module(search, &modules.node);
    for (search->nodes_left = MOST_NODES;
         !search->notes && search->nodes_left > 0 && next_field(search, &registry);)
        if (registry.node.value_tag == VM_TAG_TABLE && registry.node.value != loaded)
            search_metatable(search, registry.node.value);
}

void vm_libraries_note(struct vm_libraries *libraries, struct memory_cache *memory,
                       uintptr_t global)
{
    search_all(&(struct search){ .memory = memory, .notes = libraries }, global);
}

bool vm_is_standard(const struct vm_libraries *libraries, uintptr_t function)
{
    return map_get(&libraries->by_function, function) != 0;
}

void vm_name_by_library(const struct vm_libraries *libraries, struct memory_cache *memory,
                        uintptr_t global, const uintptr_t *functions, size_t count,
                        char name[VM_NAME_SIZE])
{
    *name = '\0';
    for (size_t i = 0; i < count; i++) {
        const uint32_t number = map_get(&libraries->by_function, functions[i]);
        if (number && (!*name || is_preferred(libraries->names[number - 1], name)))
            snprintf(name, VM_NAME_SIZE, "%s", libraries->names[number - 1]);
    }
    if (*name || count == 0)
        return;
    struct search search = {
        .memory = memory, .wanted = functions, .wanted_count = count, .best = name
    };
    search_all(&search, global);
    if (search.is_shared) {
        name[search.best_owner_length] = '\0';
        if (!*name)
            snprintf(name, VM_NAME_SIZE, "_G");
        vm_role_of_closure(name);
    }
}
