#include "record/profile/timing/origins.h"

#include "record/profile/ranges.h"
#include "record/stack/site.h"
#include "support/map.h"

#include "record/host/locks.h"

#include <stdlib.h>

enum {
    NODES_IN_GENERATION = 256 * 1024
};

static struct {
    struct mutex lock;
    struct origin *ring;
    uint64_t added;
    struct map by_correlation; /* into the ring */
} calls = {.lock = MUTEX_INIT(RANK_LEAF)};

/* Node id to site. A node that runs moves to the young generation, so only idle ones are lost. */
static struct {
    struct mutex lock;
    struct map young;
    struct map old;
} nodes = {.lock = MUTEX_INIT(RANK_LEAF)};

static void origin_retain(const struct origin *origin)
{
    site_retain(origin->site);
    label_retain(origin->label);
}

void origin_release(struct origin *origin)
{
    site_release(origin->site);
    label_release(origin->label);
    *origin = (struct origin){0};
}

void origins_add(const struct origin *origin)
{
    CLEANUP(origin_release) struct origin oldest = {0};
    HOLD(&calls.lock);
    if (!calls.ring)
        calls.ring = calloc(ORIGINS_KEPT, sizeof(*calls.ring));
    if (calls.ring) {
        struct origin *slot = &calls.ring[calls.added++ % ORIGINS_KEPT];
        oldest = *slot;
        if (map_get_pointer(&calls.by_correlation, oldest.correlation) == slot)
            map_remove(&calls.by_correlation, oldest.correlation);
        *slot = *origin;
        origin_retain(slot);
        map_put_pointer(&calls.by_correlation, slot->correlation, slot);
    }
}

bool origins_find(uint32_t correlation, struct origin *origin)
{
    HOLD(&calls.lock);
    const struct origin *found = map_get_pointer(&calls.by_correlation, correlation);
    if (found) {
        *origin = *found;
        origin_retain(origin);
    }
    return found;
}

/* Takes over the caller's reference. */
static void put_young(uint64_t node_id, struct site *site)
{
    if (nodes.young.count >= NODES_IN_GENERATION) {
        map_for_each(entry, &nodes.old)
            site_release(entry->pointer);
        map_deinit(&nodes.old);
        nodes.old = nodes.young;
        nodes.young = (struct map){0};
    }
    site_release(map_remove(&nodes.young, node_id));
    if (!map_put_pointer(&nodes.young, node_id, site))
        site_release(site);
}

void origins_add_node(uint64_t node_id, struct site *site)
{
    if (!site)
        return;
    HOLD(&nodes.lock);
    put_young(node_id, site_retain(site));
}

struct site *origins_find_node(uint64_t node_id)
{
    HOLD(&nodes.lock);
    struct site *site = site_retain(map_get_pointer(&nodes.young, node_id));
    if (!site) {
        site = site_retain(map_remove(&nodes.old, node_id));
        if (site)
            put_young(node_id, site);
    }
    return site;
}
