#include "holders/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "holders/steps.h"

enum {
    LONGEST_ROUTE = 10,
    MOST_STEPS_BACK = 3 * LONGEST_ROUTE, /* some are not shown, and a chain's are folded */
};

static const char cut_text[] = "(...)";

enum object_state {
    OBJECT_UNSEEN,
    OBJECT_QUEUED,
    OBJECT_FINAL,
};

/* The end of the best path to an object so far. */
struct arrival {
    uint32_t cost; /* it wraps around, so only differences count */
    uint32_t hash; /* of the path's text */
    uint32_t source, reference;
};

/* Dijkstra's algorithm, with a queue for each cost that is still to come. */
struct path_search {
    struct routes *routes;
    const struct retention *retention;
    struct arrival *arrivals;
    uint8_t *states; /* enum object_state */
    struct {
        uint32_t *objects;
        size_t count, capacity;
    } queues[STEPS_COST_LIMIT];
    size_t queued;
};

/* Gives the number of the route, which is added if it is new. */
static bool number_route(struct routes *routes, const struct graph *graph, struct route route,
                         uint32_t *number)
{
    const size_t count = routes->numbers.count;
    const uint64_t step = route.is_cut ? 0 : steps_hash(graph, route.last);
    if (!array_reserve(routes->items, routes->capacity, count + 1) ||
        !map_number(&routes->numbers, hash_word(route.prefix * MAP_MULTIPLIER, step), number))
        return false;
    if (*number == count)
        routes->items[count] = route;
    return true;
}

bool routes_of_step(struct routes *routes, const struct graph *graph, enum walk_step step,
                    uint32_t *route)
{
    return number_route(routes, graph, (struct route){ .last.step = step, .length = 1 }, route);
}

/* A link of a chain leads back to where the route first took that step. */
static bool extend(struct path_search *search, uint32_t *route, const struct arrival *arrival)
{
    const struct graph *graph = search->retention->graph;
    const struct route *items = search->routes->items;
    struct route longer = { *route, graph->references[arrival->reference],
                            .length = items[*route].length + 1 };
    if (!step_forms[longer.last.step].text || items[*route].is_cut)
        return true;
    longer.is_cut = longer.length > LONGEST_ROUTE;
    const size_t count = search->routes->numbers.count;
    const uint64_t hash = steps_hash(graph, longer.last);
    for (uint32_t earlier = *route; earlier != ROUTE_NONE && graph_has_name(longer.last);
         earlier = items[earlier].prefix) {
        if (steps_hash(graph, items[earlier].last) == hash &&
            retention_is_link(search->retention, arrival->source, longer.last.target,
                              items[earlier].shape)) {
            *route = earlier;
            return true;
        }
    }
    if (!number_route(search->routes, graph, longer, route))
        return false;
    if (*route == count)
        search->routes->items[count].shape = retention_shape(search->retention, arrival->source);
    return true;
}

/* It goes back along the path, to the dominator or to an object that has the same dominator. */
static bool find_route(struct path_search *search, uint32_t object)
{
    const struct graph *graph = search->retention->graph;
    const uint32_t *dominators = search->retention->dominators;
    const struct arrival *steps[MOST_STEPS_BACK] = { &search->arrivals[object] };
    uint32_t *route = &search->routes->by_object[object];
    if (step_forms[graph->references[steps[0]->reference].step].is_part)
        return true;
    size_t count = 1;
    uint32_t source = steps[0]->source;
    while (source != dominators[object] && dominators[source] != dominators[object]) {
        if (count == MOST_STEPS_BACK)
            return number_route(search->routes, graph,
                                (struct route){ .length = 1, .is_cut = true }, route);
        steps[count] = &search->arrivals[source];
        source = steps[count++]->source;
    }
    if (source != dominators[object])
        *route = search->routes->by_object[source];
    while (count > 0)
        if (!extend(search, route, steps[--count]))
            return false;
    return true;
}

static bool enqueue(struct path_search *search, uint32_t object, uint32_t cost)
{
    __typeof__(*search->queues) *queue = &search->queues[cost % STEPS_COST_LIMIT];
    if (!array_reserve(queue->objects, queue->capacity, queue->count + 1))
        return false;
    queue->objects[queue->count++] = object;
    search->queued++;
    return true;
}

static bool follow_references(struct path_search *search, uint32_t object)
{
    const struct graph *graph = search->retention->graph;
    const struct arrival from = search->arrivals[object];
    const struct reference_list list = graph_references(graph, object);
    for (const struct reference *reference = list.first; reference < list.end; reference++) {
        uint8_t *state = &search->states[reference->target];
        if (*state == OBJECT_FINAL)
            continue;
        struct arrival *known = &search->arrivals[reference->target];
        const uint32_t cost = from.cost + step_forms[reference->step].cost;
        const int32_t saving = *state == OBJECT_QUEUED ? (int32_t)(known->cost - cost) : 1;
        if (saving < 0)
            continue;
        const uint32_t hash = (uint32_t)hash_word(from.hash, steps_hash(graph, *reference));
        if (saving == 0 && hash >= known->hash)
            continue;
        *known = (struct arrival){ cost, hash, object, (uint32_t)(reference - graph->references) };
        *state = OBJECT_QUEUED;
        if (saving > 0 && !enqueue(search, reference->target, cost))
            return false;
    }
    return true;
}

static bool search_paths(struct path_search *search)
{
    if (!follow_references(search, WALK_ROOT))
        return false;
    for (size_t cost = 1; search->queued > 0; cost++) {
        __typeof__(*search->queues) *queue = &search->queues[cost % STEPS_COST_LIMIT];
        for (size_t i = 0; i < queue->count; i++) {
            const uint32_t object = queue->objects[i];
            if (search->states[object] == OBJECT_FINAL)
                continue;
            search->states[object] = OBJECT_FINAL;
            if (!find_route(search, object) || !follow_references(search, object))
                return false;
        }
        search->queued -= queue->count;
        queue->count = 0;
    }
    return true;
}

bool routes_find(struct routes *routes, const struct retention *retention)
{
    const size_t count = retention->graph->object_count;
    *routes = (struct routes){ .by_object = calloc(count, sizeof *routes->by_object) };
    struct path_search search = { routes, retention, calloc(count, sizeof *search.arrivals),
                                  .states = calloc(count, sizeof *search.states) };
    uint32_t none;
    const bool is_done = routes->by_object && search.arrivals && search.states &&
                         number_route(routes, retention->graph,
                                      (struct route){ .last.step = STEP_CONTENT }, &none) &&
                         search_paths(&search);
    for (size_t cost = 0; cost < STEPS_COST_LIMIT; cost++)
        free(search.queues[cost].objects);
    free(search.arrivals);
    free(search.states);
    return is_done;
}

void routes_free(struct routes *routes)
{
    free(routes->by_object);
    free(routes->items);
    map_free(&routes->numbers);
}

void routes_spell(const struct routes *routes, const struct graph *graph, uint32_t route,
                  char label[HOLDERS_LABEL_SIZE])
{
    const struct route *steps[LONGEST_ROUTE + 1];
    size_t count = 0;
    for (; route != ROUTE_NONE; route = routes->items[route].prefix)
        steps[count++] = &routes->items[route];
    char whole[ARRAY_LENGTH(steps) * (STEPS_TEXT_SIZE + 1)], *end = whole;
    while (count > 0) {
        char text[STEPS_TEXT_SIZE];
        const struct route *step = steps[--count];
        if (!step->is_cut)
            steps_spell(graph, step->last, text);
        end = holders_append_step(whole, end, step->is_cut ? cut_text : text);
    }
    text_clean(label, HOLDERS_LABEL_SIZE - strlen(HOLDERS_SHARED_MARK), whole,
               (size_t)(end - whole));
}
