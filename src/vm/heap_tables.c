#include "vm/heap_tables.h"

#include "vm/api.h"
#include "vm/objects.h"

enum {
    NIL_TAG_BITS = 0x0F,  /* all clear in every kind of nil */
    LIMIT_IS_HINT = 0x80, /* a bit of the byte at `hint_flag` */
    LOG_WITH_FREE_POINTER = 3,
    LARGEST_UNCACHED_METATABLE = 4, /* nodes */
    WEAK_KEYS = 1,
    WEAK_VALUES = 2,
};

/* 5.4 may lower the count to where the last item is. The true one is then the next power of two. */
static size_t array_count(const void *table)
{
    const uint32_t count = (uint32_t)vm_int(table, vm_facts.layout.table.array_count);
    const size_t flag = vm_facts.heap.hint_flag;
    const bool is_hint = flag && (vm_byte(table, flag) & LIMIT_IS_HINT) && (count & (count - 1));
    return is_hint ? (size_t)1 << (32 - __builtin_clz(count)) : count;
}

struct range vm_array_block(const void *table)
{
    const size_t count = array_count(table);
    const uintptr_t array = vm_word(table, vm_facts.layout.table.array);
    if (!vm_facts.layout.table.array_is_split || count == 0)
        return (struct range){ array, array + count * VM_VALUE_SIZE };
    return (struct range){ array - count * sizeof(uint64_t), array + sizeof(uint32_t) + count };
}

static struct range nodes_of(const void *table)
{
    const __typeof__(vm_facts.layout.table) *at = &vm_facts.layout.table;
    const uintptr_t nodes = vm_word(table, at->nodes);
    const size_t size = (size_t)at->node_size << (vm_byte(table, at->log_node_count) & 31);
    return (struct range){ nodes, nodes + (nodes == vm_facts.heap.no_nodes ? 0 : size) };
}

struct range vm_hash_block(const void *table)
{
    struct range block = nodes_of(table);
    if (vm_byte(table, vm_facts.layout.table.log_node_count) >= LOG_WITH_FREE_POINTER)
        block.low -= vm_facts.layout.heap.before_nodes;
    return block;
}

/* The key of a node without a value may have been freed. */
static inline bool is_in_use(const void *node)
{
    return vm_byte(node, VM_VALUE_TAG) & NIL_TAG_BITS;
}

static inline walk_object key_of(const struct walker *walker, const void *node)
{
    const __typeof__(walker->layout->table) *at = &walker->layout->table;
    return walker_tagged(walker, vm_word(node, at->key), vm_byte(node, at->key_tag));
}

static inline bool is_string(walk_object object)
{
    return object && walker_type(object) == WALK_STRING;
}

static unsigned read_mode(const struct walker *walker, struct range nodes)
{
    for (const char *node = (const char *)nodes.low; (uintptr_t)node < nodes.high;
         node += walker->layout->table.node_size) {
        if (key_of(walker, node) != walker->mode_name || !is_string(walker_value(walker, node)))
            continue;
        const char *mode = (const char *)vm_string_bytes(vm_own(), vm_word(node, 0)).low;
        return (strchr(mode, 'k') ? WEAK_KEYS : 0) | (strchr(mode, 'v') ? WEAK_VALUES : 0);
    }
    return 0;
}

static unsigned mode_of(struct walker *walker, uintptr_t metatable)
{
    const struct range nodes = nodes_of((const void *)metatable);
    if (nodes.high - nodes.low <=
        (size_t)LARGEST_UNCACHED_METATABLE * walker->layout->table.node_size)
        return read_mode(walker, nodes);
    uint32_t known = map_get(&walker->modes, metatable);
    if (!known) {
        known = 1 + read_mode(walker, nodes);
        if (!map_put(&walker->modes, metatable, known))
            walker_run_out_of_memory(walker);
    }
    return known - 1;
}

/* The gc treats strings as values, and removes none from a weak table. */
static inline bool is_weak(walk_object object, unsigned mode)
{
    return mode && object && !is_string(object);
}

static void visit_array(struct walker *walker, const char *table, unsigned mode)
{
    const size_t count = array_count(table);
    const char *array = vm_pointer(table, walker->layout->table.array);
    const bool is_split = walker->layout->table.array_is_split;
    for (size_t i = 0; i < count; i++) {
        const walk_object item =
            is_split ? walker_tagged(walker, vm_word(array - (i + 1) * sizeof(uint64_t), 0),
                                     vm_byte(array, sizeof(uint32_t) + i))
                     : walker_value(walker, array + i * VM_VALUE_SIZE);
        if (!is_weak(item, mode & WEAK_VALUES))
            walker_refer(walker, item, STEP_ELEMENT);
    }
}

/*
 * Leaves what the table holds of an entry, and zeroes the rest. Beside a weak part, a string lasts
 * only as long as the entry, and so does the value of an ephemeron. The gc marks any other object.
 */
static void weaken(struct walker *walker, unsigned mode, walk_object *key, walk_object *value)
{
    const bool has_weak_key = is_weak(*key, mode & WEAK_KEYS);
    if (is_weak(*value, mode & WEAK_VALUES)) {
        if (has_weak_key || (is_string(*key) && !walker_hold_if(walker, *value, *key)))
            *key = 0;
        *value = 0;
    } else if (has_weak_key) {
        if (*value && (walker->layout->heap.has_ephemerons || is_string(*value)) &&
            !walker_hold_if(walker, *key, *value))
            *value = 0;
        *key = 0;
    }
}

static inline bool has_own_key(const struct walker *walker, const void *node)
{
    const __typeof__(walker->layout->table) *at = &walker->layout->table;
    return vm_byte(node, at->key_tag) == VM_TAG_LIGHT_USERDATA &&
           api_is_own_key(vm_word(node, at->key));
}

static void visit_nodes(struct walker *walker, const char *table, unsigned mode,
                        enum walk_step field)
{
    const struct range nodes = nodes_of(table);
    for (const char *node = (const char *)nodes.low; (uintptr_t)node < nodes.high;
         node += walker->layout->table.node_size) {
        if (!is_in_use(node) || (unlikely(table == walker->registry) && has_own_key(walker, node)))
            continue;
        walk_object key = key_of(walker, node), value = walker_value(walker, node);
        if (unlikely(mode))
            weaken(walker, mode, &key, &value);
        if (!is_string(key)) {
            walker_refer(walker, key, STEP_KEY);
            walker_refer(walker, value, STEP_ELEMENT);
            continue;
        }
        walker_refer(walker, key, STEP_STRING_KEY);
        if (!value)
            continue;
        if (unlikely(field != STEP_FIELD))
            walker_set_source(walker, WALK_ROOT);
        walker_add_reference(walker, value, field, key);
        if (unlikely(field != STEP_FIELD))
            walker_set_source(walker, walker->visited);
    }
}

void walker_visit_table(struct walker *walker, const char *table, enum walk_step field)
{
    const struct range array = vm_array_block(table), hash = vm_hash_block(table);
    const uintptr_t metatable = vm_word(table, vm_facts.heap.table_metatable);
    const unsigned mode = metatable ? mode_of(walker, metatable) : 0;
    walker_describe(walker, WALK_TABLE, table, vm_facts.heap.table_size);
    walker_add_block(walker, array.low, array.high - array.low);
    walker_add_block(walker, hash.low, hash.high - hash.low);
    walker_refer(walker, walker_object(metatable, WALK_TABLE), STEP_METATABLE);
    visit_array(walker, table, mode);
    visit_nodes(walker, table, mode, field);
}

size_t walker_list_own_values(const struct walker *walker, walk_object *values, size_t most)
{
    const struct range nodes = nodes_of(walker->registry);
    size_t count = 0;
    for (const char *node = (const char *)nodes.low; (uintptr_t)node < nodes.high && count < most;
         node += walker->layout->table.node_size)
        if (is_in_use(node) && has_own_key(walker, node))
            values[count++] = walker_value(walker, node);
    return count;
}
