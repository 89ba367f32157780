#include "vm/heap_walker.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/objects.h"
#include "vm/running.h"

enum {
    TAG_TYPE_BITS = 0x0F,
    MODE_EVENT = 3,      /* its place among the names of the metamethods */
    PREFETCH_AHEAD = 12, /* objects */
    SMALLEST_QUEUE_TO_COMPACT = 4096,
};

static void stop(struct walker *walker, enum vm_walk_result reason)
{
    if (walker->result == VM_WALK_DONE)
        walker->result = reason;
}

void walker_run_out_of_memory(struct walker *walker)
{
    stop(walker, VM_WALK_NO_MEMORY);
}

static void flush(struct walker *walker)
{
    const struct vm_walk_request *request = &walker->request;
    if (walker->result == VM_WALK_DONE &&
        !request->write(request->context, walker->words, walker->word_count, walker->bytes))
        stop(walker, VM_WALK_STOPPED);
    walker->word_count = 0;
}

static inline uint32_t *add_record(struct walker *walker, size_t words)
{
    if (unlikely(walker->word_count + words > VM_WALK_CHUNK_WORDS))
        flush(walker);
    walker->word_count += words;
    return walker->words + walker->word_count - words;
}

/* 5.1's parser keeps its prototypes on the stack. */
static void list_types(struct walker *walker)
{
    static const uint8_t types[TAG_TYPE_BITS + 1] = {
        [LUA_TSTRING] = 1 + WALK_STRING,     [LUA_TTABLE] = 1 + WALK_TABLE,
        [LUA_TFUNCTION] = 1 + WALK_FUNCTION, [LUA_TUSERDATA] = 1 + WALK_USERDATA,
        [LUA_TTHREAD] = 1 + WALK_THREAD,
    };
    const bool is_bare = walker->layout->has_bare_tags;
    for (size_t tag = 0; tag < ARRAY_LENGTH(walker->types); tag++)
        if (is_bare || (tag & VM_TAG_COLLECTABLE))
            walker->types[tag] = types[tag & TAG_TYPE_BITS];
    if (is_bare)
        walker->types[walker->layout->proto.type] = 1 + WALK_PROTO;
}

uintptr_t vm_mode_name(const lua_State *L)
{
    return vm_word(vm_state_of(L),
                   vm_facts.layout.global.metamethod_names + MODE_EVENT * sizeof(void *));
}

struct walker *walker_new(const lua_State *L, const struct vm_walk_request *request)
{
    struct walker *walker = calloc(1, sizeof *walker);
    if (!walker)
        return NULL;
    walker->layout = &vm_facts.layout;
    walker->registry = vm_pointer(vm_state_of(L), walker->layout->global.registry);
    walker->running = L;
    walker->request = *request;
    walker->mode_name = vm_mode_name(L);
    list_types(walker);
    *add_record(walker, 1) = WALK_START | (uint32_t)request->wants_references << WALK_KIND_BITS;
    if (map_init(&walker->first_waiting) && map_init(&walker->modes))
        return walker;
    walker_run_out_of_memory(walker);
    walker_finish(walker);
    return NULL;
}

enum vm_walk_result walker_finish(struct walker *walker)
{
    *add_record(walker, 1) = WALK_END;
    flush(walker);
    const enum vm_walk_result result = walker->result;
    for (size_t page = 0; page < walker->page_numbers.count; page++)
        free(walker->pages[page]);
    free(walker->pages);
    map_free(&walker->page_numbers);
    free(walker->queue);
    free(walker->waiting);
    map_free(&walker->first_waiting);
    map_free(&walker->modes);
    free(walker->active);
    free(walker);
    return result;
}

__attribute__((noinline)) static uint32_t *find_page(struct walker *walker, uintptr_t key)
{
    const size_t count = walker->page_numbers.count;
    const size_t words = WALKER_PAGE_GRAINS / (walker->request.wants_references ? 1 : 32);
    uint32_t page;
    if (!array_reserve(walker->pages, walker->page_capacity, count + 1) ||
        !map_number(&walker->page_numbers, key, &page))
        return NULL;
    if (page == count)
        walker->pages[page] = calloc(words, sizeof(uint32_t));
    return walker->pages[page];
}

/* NULL when memory runs out. */
static inline uint32_t *page_of(struct walker *walker, walk_object object)
{
    const uintptr_t key = (object >> WALKER_PAGE_BITS) + 1;
    __typeof__(*walker->recent_pages) *recent = &walker->recent_pages[key % WALKER_RECENT_PAGES];
    if (unlikely(recent->key != key)) {
        recent->key = key;
        recent->grains = find_page(walker, key);
        if (!recent->grains)
            walker_run_out_of_memory(walker);
    }
    return recent->grains;
}

static inline size_t grain_of(walk_object object)
{
    return (object >> WALKER_GRAIN_BITS) % WALKER_PAGE_GRAINS;
}

static inline uint32_t id_in(const struct walker *walker, const uint32_t *page, size_t grain)
{
    return walker->request.wants_references ? page[grain] : page[grain / 32] >> grain % 32 & 1;
}

uint32_t walker_id(struct walker *walker, walk_object object)
{
    const uint32_t *page = page_of(walker, object);
    return page ? id_in(walker, page, grain_of(object)) : 0;
}

__attribute__((noinline)) static bool make_room_in_queue(struct walker *walker)
{
    const size_t count = walker->queue_end - walker->queue_first;
    if (walker->queue_first < MAX(count, SMALLEST_QUEUE_TO_COMPACT))
        return array_reserve(walker->queue, walker->queue_capacity, walker->queue_end + 1);
    memmove(walker->queue, walker->queue + walker->queue_first, count * sizeof *walker->queue);
    walker->queue_first = 0;
    walker->queue_end = count;
    return true;
}

/* As walker_id, but it queues an object that is new. 0 when memory runs out. */
static inline uint32_t find(struct walker *walker, walk_object object)
{
    uint32_t *page = page_of(walker, object);
    if (unlikely(!page))
        return 0;
    const size_t grain = grain_of(object);
    const uint32_t id = id_in(walker, page, grain);
    if (id)
        return id;
    if (unlikely(walker->found == UINT32_MAX) ||
        (unlikely(walker->queue_end == walker->queue_capacity) && !make_room_in_queue(walker))) {
        walker_run_out_of_memory(walker);
        return 0;
    }
    walker->queue[walker->queue_end++] = object;
    walker->found++;
    if (walker->request.wants_references)
        page[grain] = walker->found;
    else
        page[grain / 32] |= 1U << grain % 32;
    return walker->found;
}

walk_object walker_next(struct walker *walker)
{
    if (walker->queue_first == walker->queue_end || walker->result != VM_WALK_DONE)
        return 0;
    if (walker->queue_first + PREFETCH_AHEAD < walker->queue_end)
        __builtin_prefetch(walker_fields(walker->queue[walker->queue_first + PREFETCH_AHEAD]));
    walker->visited++;
    return walker->queue[walker->queue_first++];
}

static inline void put_block(struct walker *walker, uint32_t kind, uint64_t address, size_t size)
{
    if (unlikely(size >> WALK_SIZE_BITS))
        *add_record(walker, 1) = WALK_LARGE | (uint32_t)(size >> WALK_SIZE_BITS) << WALK_KIND_BITS;
    uint32_t *record = add_record(walker, 3);
    record[0] = kind | (uint32_t)size << WALK_SIZE_SHIFT;
    memcpy(record + 1, &address, sizeof address);
    walker->bytes += size;
}

void walker_describe(struct walker *walker, enum walk_type type, const void *block, size_t size)
{
    put_block(walker, WALK_OBJECT | type << WALK_KIND_BITS, (uintptr_t)block, size);
}

void walker_add_block(struct walker *walker, uintptr_t block, size_t size)
{
    if (size > 0)
        put_block(walker, WALK_BLOCK, block, size);
}

void walker_set_source(struct walker *walker, uint32_t id)
{
    if (!walker->request.wants_references)
        return;
    uint32_t *record = add_record(walker, 2);
    record[0] = WALK_SOURCE;
    record[1] = id;
}

static void put_name(struct walker *walker, uint32_t slot, uintptr_t string)
{
    char text[WALK_LONGEST_NAME + 1] = "";
    const size_t length = vm_read_string(vm_own(), string, text, sizeof text);
    const size_t words = howmany(MIN(length, WALK_LONGEST_NAME), sizeof(uint32_t));
    uint32_t *record = add_record(walker, 1 + words);
    record[0] = WALK_NAME | (uint32_t)MIN(length, WALK_LONGEST_NAME + 1) << WALK_KIND_BITS |
                slot << WALK_SLOT_SHIFT;
    memcpy(record + 1, text, words * sizeof(uint32_t));
    walker->names[slot] = string;
}

void walker_add_reference(struct walker *walker, walk_object target, enum walk_step step,
                          uintptr_t name)
{
    const uint32_t id = find(walker, target);
    if (!walker->request.wants_references || id <= walker->settled)
        return;
    const uint32_t slot = (uint32_t)(name * MAP_MULTIPLIER >> (64 - WALK_SLOT_BITS));
    if (name && walker->names[slot] != name)
        put_name(walker, slot, name);
    uint32_t *record = add_record(walker, 2);
    record[0] = WALK_REFERENCE | step << WALK_KIND_BITS | slot << WALK_SLOT_SHIFT;
    record[1] = id;
}

/* Without references it does not matter who holds, and it is enough that the object is queued. */
bool walker_hold_if(struct walker *walker, walk_object condition, walk_object held)
{
    const uint32_t id = walker_id(walker, condition);
    if (id && id <= walker->visited)
        return true;
    const size_t entry = walker->waiting_count + 1;
    const uint32_t next = map_get(&walker->first_waiting, condition);
    if (entry < UINT32_MAX && array_reserve(walker->waiting, walker->waiting_capacity, entry + 1) &&
        map_put(&walker->first_waiting, condition, (uint32_t)entry))
        walker->waiting[++walker->waiting_count] = (struct waiting_entry){ held, next };
    else
        walker_run_out_of_memory(walker);
    return false;
}

void walker_release_waiting(struct walker *walker, walk_object object)
{
    for (uint32_t entry = map_get(&walker->first_waiting, object); entry;
         entry = walker->waiting[entry].next)
        walker_refer(walker, walker->waiting[entry].held, STEP_WEAK_ENTRY);
}
