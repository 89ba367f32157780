#include "collector/group.h"

#include <stdlib.h>

#include "os/thread_identity.h"

static struct collector_group *create(struct reader_link *link)
{
    struct collector_group *group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    pthread_mutex_init(&group->lock, NULL);
    pthread_mutex_init(&group->calibration_lock, NULL);
    group->link = link;
    group->copies = &group->own_copies;
    if (function_table_init(&group->table, vm_facts.yield))
        return group;
    group_destroy(group);
    return NULL;
}

static void free_writer(struct ring_writer *writer)
{
    functions_free(&writer->functions);
    free(writer);
}

static struct ring_writer *add_writer(struct collector_group *group, struct ring *ring)
{
    struct ring_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !functions_init(&writer->functions, &group->table)) {
        if (writer)
            free_writer(writer);
        atomic_fetch_or(&ring->troubles, TROUBLE_NO_MEMORY);
        return NULL;
    }
    if (group->starts_paused)
        ring->collecting = false;
    group->starts_paused = false;
    ring->peek_addresses = group->peek_addresses;
    ring->peek_addresses.functions = (uintptr_t)&group->table;
    ring->peek_addresses.first_word = ring->head;
    stream_begin(&writer->stream, ring, group->link);
    writer->unloads = group->unloads;
    writer->group = group;
    writer->next = group->writers;
    return group->writers = writer;
}

struct collector_group *group_create(struct reader_link *link, ring_supplier *supply,
                                     void (*end_thread)(void *writer))
{
    struct collector_group *group = create(link);
    if (group && pthread_key_create(&group->own_writer, end_thread) == 0) {
        group->supply = supply;
        return group;
    }
    group_destroy(group);
    return NULL;
}

struct collector_group *group_create_with_ring(struct reader_link *link, struct ring *ring)
{
    struct collector_group *group = create(link);
    if (group)
        group->only_ring = ring;
    return group;
}

void group_destroy(struct collector_group *group)
{
    if (!group)
        return;
    if (group->writers)
        free_writer(group->writers);
    function_table_free(&group->table);
    free(group);
}

/* One that an ended thread has left, or else a new one. */
static struct ring_writer *take_spare(struct collector_group *group)
{
    for (struct ring_writer *writer = group->writers; writer; writer = writer->next)
        if (!writer->thread && !writer->stream.broken)
            return writer;
    struct ring *ring = group->supply();
    struct ring_writer *writer = ring ? add_writer(group, ring) : NULL;
    if (writer)
        writer->thread = thread_identity(); /* the reader knows the thread that asked */
    else if (ring)
        ring_unmap(ring);
    return writer;
}

struct ring_writer *group_find_writer(struct collector_group *group)
{
    struct ring_writer *writer =
        group->supply ? pthread_getspecific(group->own_writer) : group->writers;
    if (!writer)
        writer = group->supply ? take_spare(group) : add_writer(group, group->only_ring);
    if (writer && writer->thread != thread_identity()) {
        writer->thread = thread_identity();
        stream_change_thread(&writer->stream);
    }
    if (writer && group->supply)
        pthread_setspecific(group->own_writer, writer);
    return writer;
}

void group_forget_writers(struct collector_group *group)
{
    const struct ring_writer *own = pthread_getspecific(group->own_writer);
    group->starts_paused = own && !own->stream.ring->collecting;
    pthread_setspecific(group->own_writer, NULL);
    while (group->writers) {
        struct ring_writer *writer = group->writers;
        group->writers = writer->next;
        ring_unmap(writer->stream.ring);
        free_writer(writer);
    }
}
