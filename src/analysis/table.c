#include "analysis/table.h"

#include <limits.h>
#include <stdlib.h>

#include "base/sort.h"

struct table_order {
    const struct table_source *source;
    const struct column *column;
    uint64_t flip; /* all ones to reverse, by exclusive or */
    struct keyed *spare;
};

/* Rows whose texts agree in their first `offset` bytes. */
struct tie {
    struct keyed *items;
    uint32_t count, offset;
};

static const struct function *function_of(const struct table_order *order, const struct keyed *item)
{
    return order->source->function(order->source->context, item->index);
}

static void sort_by_value(const struct table_order *order, struct keyed *items, size_t count)
{
    const struct table_source *source = order->source;
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = source->value
                                   ? source->value(source->context, items[i].index, order->column)
                                   : column_value(order->column, function_of(order, &items[i]));
        items[i].key = value == COLUMN_ABSENT || order->flip ? value : COLUMN_ABSENT - 1 - value;
    }
    sort_keyed(items, count, order->spare);
}

static bool is_by_position(const struct table_order *order)
{
    return order->column == &columns[COLUMN_POSITION];
}

/* The next eight bytes as a number that orders like strcmp; its low byte is 0 if the text ends. */
static uint64_t text_key(const char *text)
{
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof key; i++) {
        key = key << CHAR_BIT | (unsigned char)*text;
        text += *text != '\0';
    }
    return key;
}

static void sort_by_line(const struct table_order *order, struct keyed *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        items[i].key = function_of(order, &items[i])->line ^ order->flip;
    sort_keyed(items, count, order->spare);
}

/* Orders a tie by its next bytes. Adds the ties that remain at `rest`, and returns their end. */
static struct tie *break_tie(const struct table_order *order, const char *const *texts,
                             struct tie tie, struct tie *rest)
{
    const char *previous = NULL;
    uint64_t key = 0;
    for (size_t i = 0; i < tie.count; i++) {
        const char *text = texts[tie.items[i].index];
        if (text != previous)
            key = text_key(text + tie.offset) ^ order->flip;
        tie.items[i].key = key;
        previous = text;
    }
    sort_keyed(tie.items, tie.count, order->spare);

    for (uint32_t start = 0, end; start < tie.count; start = end) {
        key = tie.items[start].key;
        for (end = start + 1; end < tie.count && tie.items[end].key == key;)
            end++;
        if (end - start > 1 && ((key ^ order->flip) & UCHAR_MAX))
            *rest++ = (struct tie){ tie.items + start, end - start, tie.offset + sizeof key };
        else if (end - start > 1 && is_by_position(order))
            sort_by_line(order, tie.items + start, end - start);
    }
    return rest;
}

static bool sort_by_text(const struct table_order *order, struct keyed *items, size_t count)
{
    const char **texts = calloc(order->source->row_limit + 1, sizeof *texts);
    struct tie *ties = calloc(count / 2 + 1, sizeof *ties);
    const bool allocated = texts && ties;
    if (allocated) {
        for (size_t i = 0; i < count; i++) {
            const struct function *function = function_of(order, &items[i]);
            texts[items[i].index] = is_by_position(order) ? function->source->file : function->name;
        }
        ties[0] = (struct tie){ items, (uint32_t)count, 0 };
        for (struct tie *end = ties + 1; end > ties;)
            end = break_tie(order, texts, end[-1], end - 1);
    }
    free(texts);
    free(ties);
    return allocated;
}

bool table_sort(struct table *table, const struct table_source *source, const struct column *sort,
                bool reversed)
{
    struct keyed *items = sort_allocate(table->count);
    if (!items)
        return false;
    for (size_t i = 0; i < table->count; i++)
        items[i].index = table->rows[i];

    const struct table_order order = { source, sort, reversed ? UINT64_MAX : 0,
                                       items + table->count };
    if (!sort->text)
        sort_by_value(&order, items, table->count);
    const bool sorted = !sort->text || sort_by_text(&order, items, table->count);
    for (size_t i = 0; i < table->count; i++)
        table->rows[i] = items[i].index;
    free(items);
    return sorted;
}

static const struct function *snapshot_function(const void *snapshot, uint32_t row)
{
    return &((const struct snapshot *)snapshot)->functions[row];
}

bool table_build(struct table *table, const struct snapshot *snapshot, const struct column *sort,
                 bool reversed)
{
    *table = (struct table){ .rows = calloc(snapshot->function_count, sizeof *table->rows) };
    if (!table->rows)
        return false;
    for (uint32_t i = 0; i < snapshot->function_count; i++)
        if (function_has_row(&snapshot->functions[i]))
            table->rows[table->count++] = i;

    const struct table_source source = { snapshot, snapshot->function_count, snapshot_function,
                                         NULL };
    if (table_sort(table, &source, sort, reversed))
        return true;
    table_free(table);
    return false;
}

void table_free(struct table *table)
{
    free(table->rows);
    *table = (struct table){ 0 };
}
