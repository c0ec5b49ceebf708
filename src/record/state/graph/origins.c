#include "record/state/graph/origins.h"

#include "record/host/locks.h"
#include "support/map.h"

#include <stdlib.h>

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map origins, children;

void origin_forget(CUgraphNode node)
{
    HOLD(&lock);
    struct node_origin *origin = map_remove(&origins, (uintptr_t)node);
    if (origin)
        site_release(origin->site);
    free(origin);
}

void origin_set(CUgraphNode node, struct node_origin origin)
{
    origin_forget(node);
    HOLD(&lock);
    struct node_origin *kept = malloc(sizeof(*kept));
    if (!kept || !map_put_pointer(&origins, (uintptr_t)node, kept)) {
        free(kept);
        return;
    }
    *kept = origin;
    site_retain(origin.site);
}

struct node_origin origin_get(CUgraphNode node)
{
    HOLD(&lock);
    const struct node_origin *origin = map_get_pointer(&origins, (uintptr_t)node);
    if (!origin)
        return (struct node_origin){0};
    site_retain(origin->site);
    return *origin;
}

void origin_set_child(CUgraph graph, bool is_child)
{
    HOLD(&lock);
    if (is_child)
        map_put(&children, (uintptr_t)graph, 1);
    else
        map_remove(&children, (uintptr_t)graph);
}

bool origin_is_child(CUgraph graph)
{
    HOLD(&lock);
    return map_get(&children, (uintptr_t)graph);
}
