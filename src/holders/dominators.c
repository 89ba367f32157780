/*
 * The algorithm of Lengauer and Tarjan, with path compression and without recursion. Its simpler
 * relatives take quadratic time on a long list whose items are also in an array.
 *
 * A vertex is an object's number in the order of a depth-first search. The root is vertex 0.
 */
#include "holders/dominators.h"

#include <stdlib.h>

#include "holders/graph_state.h"

struct vertex {
    uint32_t ancestor; /* its parent in the search, until a path through it is compressed */
    uint32_t semi;     /* its semidominator */
    uint32_t best;     /* the vertex with the lowest of those, on the compressed path */
    uint32_t bucket; /* the first vertex whose semidominator it is, and then the next in its own */
};

/* A reference that the search did not follow. Those to a vertex form a list. */
struct predecessor {
    uint32_t vertex, next;
};

struct dominator_search {
    uint32_t count;
    uint32_t *vertex_of; /* by object */
    struct vertex *vertices;
    uint32_t *first_predecessor;
    struct predecessor *predecessors; /* they count from 1 */
    uint32_t *stack;
    uint32_t *dominators; /* by vertex */
};

/* Until the dominators are computed, their array has the next reference of each stacked object. */
static void number_vertices(struct dominator_search *search, const struct graph *graph)
{
    uint32_t *resume = search->dominators, depth = 0, count = 1, predecessor_count = 0;
    uint32_t object = WALK_ROOT, vertex = 0, next = 0;
    search->vertices[0] = (struct vertex){ 0 };
    for (;;) {
        if (next == graph->objects[object + 1].first_reference) {
            if (depth == 0)
                return;
            object = search->stack[--depth];
            next = resume[depth];
            vertex = search->vertex_of[object];
            continue;
        }
        const uint32_t target = graph->references[next++].target;
        const uint32_t known = search->vertex_of[target];
        if (known) {
            search->predecessors[++predecessor_count] =
                (struct predecessor){ vertex, search->first_predecessor[known] };
            search->first_predecessor[known] = predecessor_count;
            continue;
        }
        search->stack[depth] = object;
        resume[depth++] = next;
        search->vertices[count] = (struct vertex){ vertex, count, count, 0 };
        vertex = search->vertex_of[target] = count++;
        object = target;
        next = graph->objects[object].first_reference;
    }
}

/*
 * The vertices after `done` have their semidominators. Of those on the path up from `start`, this
 * gives the one whose semidominator is lowest.
 */
static uint32_t evaluate(struct dominator_search *search, uint32_t start, uint32_t done)
{
    struct vertex *vertices = search->vertices;
    if (start <= done)
        return start;
    size_t depth = 0;
    for (uint32_t vertex = start; vertices[vertex].ancestor > done;
         vertex = vertices[vertex].ancestor)
        search->stack[depth++] = vertex;
    while (depth > 0) {
        struct vertex *vertex = &vertices[search->stack[--depth]];
        const struct vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->best].semi < vertices[vertex->best].semi)
            vertex->best = above->best;
        vertex->ancestor = above->ancestor;
    }
    return vertices[start].best;
}

/* Each gets its dominator, or a vertex that has the same one. */
static void empty_bucket(struct dominator_search *search, uint32_t owner)
{
    const struct vertex *vertices = search->vertices;
    for (uint32_t vertex = vertices[owner].bucket; vertex; vertex = vertices[vertex].bucket) {
        const uint32_t best = evaluate(search, vertex, owner);
        search->dominators[vertex] = vertices[best].semi < owner ? best : owner;
    }
}

static void find_dominators(struct dominator_search *search)
{
    struct vertex *vertices = search->vertices;
    for (uint32_t vertex = search->count - 1; vertex > 0; vertex--) {
        empty_bucket(search, vertex);
        const uint32_t parent = vertices[vertex].ancestor;
        uint32_t semi = parent;
        for (uint32_t i = search->first_predecessor[vertex]; i && semi > 0;
             i = search->predecessors[i].next) {
            const uint32_t best = evaluate(search, search->predecessors[i].vertex, vertex);
            if (vertices[best].semi < semi)
                semi = vertices[best].semi;
        }
        vertices[vertex].semi = semi;
        if (semi == parent) {
            search->dominators[vertex] = parent;
        } else {
            vertices[vertex].bucket = vertices[semi].bucket;
            vertices[semi].bucket = vertex;
        }
    }
    empty_bucket(search, 0);
    search->dominators[0] = 0;
    for (uint32_t vertex = 1; vertex < search->count; vertex++)
        if (search->dominators[vertex] != vertices[vertex].semi)
            search->dominators[vertex] = search->dominators[search->dominators[vertex]];
}

/* It turns `vertex_of` into the result. */
static uint32_t *take_result(struct dominator_search *search)
{
    uint32_t *object_of = search->stack, *result = search->vertex_of;
    for (uint32_t object = 0; object < search->count; object++)
        object_of[result[object]] = object;
    for (uint32_t object = 0; object < search->count; object++)
        result[object] = object_of[search->dominators[result[object]]];
    search->vertex_of = NULL;
    return result;
}

uint32_t *dominators_find(const struct graph *graph)
{
    const size_t count = graph->object_count;
    struct dominator_search search = {
        .count = (uint32_t)count,
        .vertex_of = calloc(count, sizeof(uint32_t)),
        .vertices = calloc(count, sizeof(struct vertex)),
        .first_predecessor = calloc(count, sizeof(uint32_t)),
        .predecessors = calloc(graph->reference_count + 2 - count, sizeof(struct predecessor)),
        .stack = calloc(count, sizeof(uint32_t)),
        .dominators = calloc(count, sizeof(uint32_t)),
    };
    uint32_t *result = NULL;
    if (search.vertex_of && search.vertices && search.first_predecessor && search.predecessors &&
        search.stack && search.dominators) {
        number_vertices(&search, graph);
        find_dominators(&search);
        result = take_result(&search);
    }
    free(search.vertex_of);
    free(search.vertices);
    free(search.first_predecessor);
    free(search.predecessors);
    free(search.stack);
    free(search.dominators);
    return result;
}
