#include "vm/libraries.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/tables.h"
#include "vm/versions/luajit.h"

enum {
    LARGEST_MODULE_LOG = 13, /* a larger table is data */
    MOST_NODES = 1 << 17,    /* of modules, in one search */
    MOST_SEARCHERS = 9,
    KEY_SIZE = VM_NAME_SIZE / 2,
    METAMETHOD_RANK = 1, /* above a global variable, and below any other field */
    STANDARD_RANK = INT32_MAX,
};

/* Each field stands between spaces. */
static const struct {
    const char *module, *fields;
} standard[] = {
    { "", " assert collectgarbage dofile error getmetatable ipairs load loadfile next pairs pcall"
          " print rawequal rawget rawlen rawset require select setmetatable tonumber tostring type"
          " warn xpcall gcinfo getfenv loadstring module newproxy setfenv unpack " },
    { "bit", " arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex " },
    { "bit32", " arshift band bnot bor btest bxor extract lrotate lshift replace rrotate rshift " },
    { "coroutine", " close create isyieldable resume running status wrap yield " },
    { "debug", " debug gethook getinfo getlocal getmetatable getregistry getupvalue getuservalue"
               " sethook setlocal setmetatable setupvalue setuservalue traceback upvalueid"
               " upvaluejoin getfenv setfenv " },
    { "file", " __gc __tostring close flush lines read seek setvbuf write " },
    { "io", " close flush input lines open output popen read tmpfile type write " },
    { "math",
      " abs acos asin atan ceil cos deg exp floor fmod log max min modf rad random"
      " randomseed sin sqrt tan tointeger type ult atan2 cosh frexp ldexp log10 pow sinh tanh " },
    { "os", " clock date difftime execute exit getenv remove rename setlocale time tmpname " },
    { "package", " loadlib searchpath searchers[1] searchers[2] searchers[3] searchers[4]"
                 " loaders[1] loaders[2] loaders[3] loaders[4] seeall " },
    { "string", " byte char dump find format gmatch gsub len lower match pack packsize rep reverse"
                " sub unpack upper " },
    { "table",
      " concat insert move pack remove sort unpack create foreach foreachi getn maxn setn " },
    { "utf8", " char codepoint codes len offset " },
};

struct search {
    struct vm vm;
    struct vm_layout layout; /* the Lua's, fitted to its tables */
    size_t nodes_left;
    struct vm_libraries *notes; /* NULL in a search for a name */
    const uintptr_t *wanted;
    size_t wanted_count;
    bool wants_holder; /* a closure that has a wanted function as its first upvalue */
    uintptr_t globals; /* the table, once it has been met among the modules */
    char *best;
    int best_rank;
    size_t best_owner_length;
    uintptr_t first_value; /* the first match, and a hash of its field's name */
    uint64_t first_field;
    bool is_shared;
    uint64_t first_type; /* a hash of the name of the first type that has it as a metamethod */
    bool serves_many_types;
};

/* A module, or the type that a metatable stands for. */
struct owner {
    char name[KEY_SIZE]; /* "" for the globals */
    bool is_metatable;
    int c_functions; /* in the table that is being searched */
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

/* The C function or Lua closure in a value; 0 for any other value. */
static uintptr_t function_in(const struct search *search, struct vm_value value)
{
    struct vm_closure closure;
    if (value.tag == VM_TAG_LUA_CLOSURE)
        return value.bits;
    return vm_read_closure(search->vm, value, &closure) ? closure.code : 0;
}

/* The first upvalue of a C closure; its tag is 0 if there is none. */
static struct vm_value first_upvalue(const struct search *search, struct vm_value value)
{
    struct vm_closure closure;
    struct vm_value upvalue = { 0 };
    if (value.tag == VM_TAG_C_CLOSURE && vm_read_closure(search->vm, value, &closure) &&
        closure.first_upvalue)
        vm_read_value(search->vm, closure.first_upvalue, &upvalue);
    return upvalue;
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

/*
 * A binding may make all its functions from one C function, with the real one in a userdata. Such a
 * closure is no standard function even in the place of one. Of Lua's own, only math's have
 * userdata.
 */
static bool is_standard_function(const struct search *search, struct vm_value function,
                                 const char *module, const char *field)
{
    const uint8_t tag = first_upvalue(search, function).tag;
    const bool has_userdata = tag == VM_TAG_USERDATA || tag == VM_TAG_LIGHT_USERDATA;
    return is_standard(module, field) && (!has_userdata || strcmp(module, "math") == 0);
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
static int rank_of(const struct search *search, struct vm_value function, const struct owner *owner,
                   const char *field)
{
    if (is_standard_function(search, function, owner->name, field))
        return STANDARD_RANK;
    if (!*owner->name || (owner->is_metatable && is_metamethod(field)))
        return owner->is_metatable ? METAMETHOD_RANK : 0;
    return METAMETHOD_RANK + 1 + 2 * owner->c_functions + !owner->is_metatable;
}

/*
 * Closures of one C function share a row. Where a library is all made of such closures, as a
 * generated binding is, no one field's name is right for that row.
 */
static void check_sharing(struct search *search, struct vm_value function, const char *field)
{
    /* In 5.1 even a function without upvalues has a closure for each of its names. */
    struct vm_closure closure;
    const bool is_plain = function.tag == VM_TAG_C_CLOSURE &&
                          vm_read_closure(search->vm, function, &closure) && !closure.first_upvalue;
    const uintptr_t value = is_plain ? closure.code : function.bits;
    const uint64_t hash = hash_bytes(0, field, strlen(field));
    if (!search->first_value) {
        search->first_value = value;
        search->first_field = hash;
    }
    search->is_shared |=
        search->wanted_count == 1 && value != search->first_value && hash != search->first_field;
}

/* A binding may give all its types one __index, and then no one type's name is right for it. */
static void check_types(struct search *search, const struct owner *type)
{
    const uint64_t hash = hash_bytes(0, type->name, strlen(type->name));
    if (!search->first_type)
        search->first_type = hash;
    search->serves_many_types |= search->wanted_count == 1 && hash != search->first_type;
}

static void consider(struct search *search, struct vm_value value, const struct owner *owner,
                     const char *field)
{
    const char *separator = owner->is_metatable && !is_metamethod(field) ? ":" : ".";
    char name[VM_NAME_SIZE] = "";
    snprintf(name, sizeof name, "%s%s%s", owner->name, *owner->name && *field ? separator : "",
             field);
    const int rank = rank_of(search, value, owner, field);
    if (search->notes) {
        if (rank == STANDARD_RANK)
            note(search->notes, function_in(search, value), name);
        /* 5.1 keeps the iterator as an upvalue, so no code shows its maker. */
        if (strcmp(name, "ipairs") == 0 && first_upvalue(search, value).tag == VM_TAG_C_CLOSURE) {
            vm_role_of_c_closure(name);
            note(search->notes, function_in(search, first_upvalue(search, value)), name);
        }
        return;
    }
    check_sharing(search, value, field);
    if (owner->is_metatable && is_metamethod(field))
        check_types(search, owner);
    if (!*search->best || rank > search->best_rank ||
        (rank == search->best_rank && is_preferred(name, search->best))) {
        memcpy(search->best, name, sizeof name);
        search->best_rank = rank;
        search->best_owner_length = strlen(owner->name);
    }
}

static bool is_wanted(const struct search *search, struct vm_value value)
{
    const uintptr_t function =
        function_in(search, search->wants_holder ? first_upvalue(search, value) : value);
    for (size_t i = 0; i < search->wanted_count; i++)
        if (function == search->wanted[i])
            return true;
    return search->notes && function && value.tag != VM_TAG_LUA_CLOSURE;
}

static int count_c_functions(const struct search *search, struct vm_fields fields)
{
    int count = 0;
    for (fields.next = 0; vm_next_field(search->vm, &fields);)
        count +=
            fields.value.tag == VM_TAG_LIGHT_C_FUNCTION || fields.value.tag == VM_TAG_C_CLOSURE;
    return count;
}

/* Looks in package.searchers. Those functions compile every module, and no call site names them. */
static void search_searchers(struct search *search, const struct owner *package,
                             struct vm_fields fields)
{
    const struct vm_layout *layout = search->vm.layout;
    const char *key =
        layout->version == VM_LUA_5_1 || vm_is_luajit(layout) ? "loaders" : "searchers";
    const uintptr_t list = vm_field(search->vm, fields, key, VM_TAG_TABLE);
    struct vm_value value;
    for (unsigned i = 0; i < MOST_SEARCHERS && vm_list_item(search->vm, list, i, &value); i++) {
        char field[KEY_SIZE];
        snprintf(field, sizeof field, "%s[%u]", key, i + 1);
        if (is_wanted(search, value))
            consider(search, value, package, field);
    }
}

static void search_fields(struct search *search, struct vm_fields fields, struct owner *owner)
{
    search->nodes_left -= MIN(fields.count, search->nodes_left);
    for (char field[KEY_SIZE]; vm_next_field(search->vm, &fields);) {
        if (!is_wanted(search, fields.value) ||
            !vm_read_string(search->vm, fields.key, field, sizeof field))
            continue;
        owner->c_functions = search->notes ? 0 : count_c_functions(search, fields);
        consider(search, fields.value, owner, field);
    }
}

static void search_module(struct search *search, const struct vm_fields *entry)
{
    struct owner module = { .is_metatable = false };
    vm_read_string(search->vm, entry->key, module.name, sizeof module.name);
    if (is_wanted(search, entry->value))
        consider(search, entry->value, &module, "");
    if (entry->value.tag != VM_TAG_TABLE)
        return;
    const struct vm_fields fields = vm_fields_of(search->vm, entry->value.bits, LARGEST_MODULE_LOG);
    if (strcmp(module.name, "package") == 0)
        search_searchers(search, &module, fields);
    if (strcmp(module.name, "_G") == 0) {
        *module.name = '\0';
        search->globals = entry->value.bits;
    }
    search_fields(search, fields, &module);
}

/* Many hosts put their library in a global variable alone, as with haproxy's `core`. */
static void search_global_tables(struct search *search)
{
    struct vm_fields globals = vm_fields_of(search->vm, search->globals, LARGEST_MODULE_LOG);
    for (search->nodes_left = MOST_NODES;
         search->nodes_left > 0 && vm_next_field(search->vm, &globals);) {
        struct owner library = { .is_metatable = false };
        if (globals.value.tag == VM_TAG_TABLE && globals.value.bits != search->globals &&
            vm_read_string(search->vm, globals.key, library.name, sizeof library.name))
            search_fields(search, vm_fields_of(search->vm, globals.value.bits, LARGEST_MODULE_LOG),
                          &library);
    }
}

static bool has_metamethod(const struct search *search, struct vm_fields fields)
{
    for (char field[sizeof "__"]; vm_next_field(search->vm, &fields);)
        if (vm_read_string(search->vm, fields.key, field, sizeof field) && is_metamethod(field))
            return true;
    return false;
}

/*
 * luaL_newmetatable puts a metatable in the registry under its name, which since 5.3 is its __name
 * too. Some hosts put it there themselves, with no __name. Methods are in the table itself or in
 * its __index.
 */
static void search_metatable(struct search *search, const struct vm_fields *entry)
{
    const uintptr_t address = entry->value.bits;
    const struct vm_fields fields = vm_fields_of(search->vm, address, LARGEST_MODULE_LOG);
    struct owner type = { .is_metatable = true };
    search->nodes_left -= MIN(fields.count, search->nodes_left);
    uintptr_t name = vm_field(search->vm, fields, "__name", VM_TAG_SHORT_STRING);
    if (!name && has_metamethod(search, fields))
        name = entry->key;
    vm_read_string(search->vm, name, type.name, sizeof type.name);
    /* The states of one type, such as tcp{client} and tcp{server}, share their methods. */
    type.name[strcspn(type.name, "{")] = '\0';
    if (!*type.name)
        return;
    if (strcmp(type.name, "FILE*") == 0)
        snprintf(type.name, sizeof type.name, "file");
    search_fields(search, fields, &type);
    const uintptr_t methods = vm_field(search->vm, fields, "__index", VM_TAG_TABLE);
    if (methods != address)
        search_fields(search, vm_fields_of(search->vm, methods, LARGEST_MODULE_LOG), &type);
}

static void search_all(struct search *search, uintptr_t global)
{
    struct vm_value value;
    if (!vm_read_value(search->vm, global + search->vm.layout->global.registry, &value))
        return;
    search->layout = *search->vm.layout;
    search->vm.layout = &search->layout;
    const uintptr_t loaded = vm_find_modules(&search->layout, search->vm.memory, value.bits);
    search->nodes_left = MOST_NODES;
    for (struct vm_fields modules = vm_fields_of(search->vm, loaded, LARGEST_MODULE_LOG);
         search->nodes_left > 0 && vm_next_field(search->vm, &modules);)
        search_module(search, &modules);
    struct vm_fields registry = vm_fields_of(search->vm, value.bits, VM_LARGEST_REGISTRY_LOG);
    for (search->nodes_left = MOST_NODES;
         !search->notes && search->nodes_left > 0 && vm_next_field(search->vm, &registry);)
        if (registry.value.tag == VM_TAG_TABLE && registry.value.bits != loaded)
            search_metatable(search, &registry);
    uintptr_t cdata;
    if (!search->notes && vm_is_luajit(&search->layout) &&
        vm_get(search->vm.memory,
               luajit_late_field(&search->layout, global, LUAJIT_CDATA_METATABLE), &cdata))
        search_fields(search, vm_fields_of(search->vm, cdata, LARGEST_MODULE_LOG),
                      &(struct owner){ "cdata", .is_metatable = true });
}

void vm_libraries_note(struct vm_libraries *libraries, struct vm vm, uintptr_t global)
{
    search_all(&(struct search){ .vm = vm, .notes = libraries }, global);
}

bool vm_is_standard(const struct vm_libraries *libraries, uintptr_t function)
{
    return map_get(&libraries->by_function, function) != 0;
}

/*
 * A global table is the last resort, since it may be the script's own and hold only aliases.
 * Returns whether the function is shared by several fields, and so has the name of their table.
 */
static bool search_for_name(struct search *search, uintptr_t global)
{
    search_all(search, global);
    if (!*search->best)
        search_global_tables(search);
    if (search->is_shared) {
        search->best[search->best_owner_length] = '\0';
        if (!*search->best)
            snprintf(search->best, VM_NAME_SIZE, "_G");
    } else if (search->serves_many_types && search->best_rank == METAMETHOD_RANK) {
        const char *field = search->best + search->best_owner_length + strlen(".");
        memmove(search->best, field, strlen(field) + 1);
    }
    return search->is_shared;
}

void vm_name_by_library(const struct vm_libraries *libraries, struct vm vm, uintptr_t global,
                        const uintptr_t *functions, size_t count, char name[VM_NAME_SIZE])
{
    *name = '\0';
    for (size_t i = 0; i < count; i++) {
        const uint32_t number = map_get(&libraries->by_function, functions[i]);
        if (number && (!*name || is_preferred(libraries->names[number - 1], name)))
            snprintf(name, VM_NAME_SIZE, "%s", libraries->names[number - 1]);
    }
    if (*name || count == 0)
        return;
    struct search search = { .vm = vm, .wanted = functions, .wanted_count = count, .best = name };
    if (search_for_name(&search, global))
        vm_role_of_closure(name);
}

void vm_name_by_holder(struct vm vm, uintptr_t global, uintptr_t function, char name[VM_NAME_SIZE])
{
    struct search search = {
        .vm = vm, .wanted = &function, .wanted_count = 1, .wants_holder = true, .best = name
    };
    *name = '\0';
    search_for_name(&search, global);
    if (*name)
        vm_role_of_closure(name);
}
