#include "export/saved_coder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *coder_take_bytes(struct coder *coder, uint64_t length)
{
    if (length > coder->end - coder->at)
        coder_fail(coder, "it is damaged: a section ends too soon");
    if (coder->failed)
        return NULL;
    coder->at += length;
    return (const char *)coder->snapshot->storage + coder->at - length;
}

void coder_string(struct coder *coder, const char **text, size_t *length)
{
    CODE_UP_TO(coder, *length, UINT32_MAX);
    if (coder->out) {
        byte_buffer_add(coder->out, *text, *length);
        byte_buffer_add(coder->out, "", 1);
        return;
    }
    *text = coder_take_bytes(coder, (uint64_t)*length + 1);
    if (*text && (*text)[*length] == '\0')
        return;
    coder_fail(coder, "it is damaged: a string has no end");
    *text = "";
    *length = 0;
}

void coder_name(struct coder *coder, const char **name)
{
    size_t length = *name ? strlen(*name) : 0;
    coder_string(coder, name, &length);
    if (*name && strlen(*name) != length)
        coder_fail(coder, "it is damaged: a name is not clean text");
}

void coder_name_in(struct coder *coder, char *room, size_t size)
{
    const char *name = room;
    coder_name(coder, &name);
    if (!coder->out && (size_t)snprintf(room, size, "%s", name) >= size)
        coder_fail(coder, "it is damaged: a name is not clean text");
}

size_t coder_take_count(struct coder *coder, size_t most, const char *items)
{
    const uint64_t count = coder_take_up_to(coder, UINT64_MAX);
    if (count > most)
        coder_fail(coder, "it is too large: %" PRIu64 " %s, and the limit is %zu", count, items,
                   most);
    else if (count > coder->end - coder->at)
        coder_fail(coder, "it is damaged: a section ends too soon");
    return coder->failed ? 0 : (size_t)count;
}

size_t coder_most_items(enum list_id id)
{
    if (id == LIST_TRACKS)
        return SAVED_MOST_TRACKS;
    if (id == LIST_ABORTS)
        return SAVED_MOST_ABORTS;
    return id == LIST_FUNCTIONS ? SAVED_MOST_FUNCTIONS : SAVED_MOST_ITEMS;
}

void coder_begin_list(struct coder *coder, enum list_id id, const char *items)
{
    struct snapshot_list list = snapshot_get_list(coder->snapshot, id);
    if (coder->out) {
        byte_buffer_add_varint(coder->out, list.count);
        return;
    }
    list.count = coder_take_count(coder, coder_most_items(id), items);
    list.items = calloc(list.count + 1, list.item_size);
    if (list.items)
        snapshot_set_list(coder->snapshot, id, list);
    else
        coder_fail(coder, "out of memory");
}
