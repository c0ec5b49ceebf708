#include "record/state/graph/origins.h"

#include "record/host/locks.h"
#include "support/map.h"

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map sites, children;

void origin_set(CUgraphNode node, struct site *site)
{
    HOLD(&lock);
    site_release(map_remove(&sites, (uintptr_t)node));
    if (site && map_put_pointer(&sites, (uintptr_t)node, site))
        site_retain(site);
}

struct site *origin_get(CUgraphNode node)
{
    HOLD(&lock);
    return site_retain(map_get_pointer(&sites, (uintptr_t)node));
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
