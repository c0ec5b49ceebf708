#include "record/stack/site.h"

#include "support/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SETS = 8192,
    CACHE_WAYS = 4,
    ID_BITS = 44,
    UNUSED = -1,
    SITES_A_BLOCK = 64,
    MAP_BYTES_AN_ENTRY = 4 * sizeof(struct map_entry), /* at a map's emptiest */
    SWEEP_AFTER_BYTES = 3 << 20,
    MAX_IDLE_BYTES = 8 << 20,
};

/*
 * The check is the raw key XOR the site's id. So an entry that is torn, or whose site has been
 * reused, matches no key, and neither readers nor the sweep need to care.
 */
struct cache_entry {
    _Atomic uint64_t check;
    struct site *_Atomic site;
};

static alignas(64) struct cache_entry cache[CACHE_SETS][CACHE_WAYS];

static struct map sites_by_key;
static struct site *live_sites;
static struct site *unused_sites;
static uint64_t last_id;
static size_t sites_size;
static size_t size_after_sweep;

struct site *site_retain(struct site *site)
{
    if (site)
        atomic_fetch_add_explicit(&site->references, 1, memory_order_relaxed);
    return site;
}

void site_release(struct site *site)
{
    if (site)
        atomic_fetch_sub_explicit(&site->references, 1, memory_order_release);
}

uint64_t site_id(const struct site *site)
{
    return site ? site->id : 0;
}

bool site_has_python_file(const struct site *site, const char *part)
{
    for (size_t i = 0; site && i < site->python_depth; i++) {
        if (site->frames[i]->path && strstr(site->frames[i]->path, part))
            return true;
    }
    return false;
}

bool site_is_same_line(const struct site *site, const struct site *other)
{
    return site && other && site->python_depth && site->python_depth == other->python_depth &&
           site->forward == other->forward &&
           memcmp(site->frames, other->frames, site->python_depth * sizeof(*site->frames)) == 0;
}

bool site_has_module(const struct site *site, const char *name)
{
    for (size_t i = site ? site->python_depth : 0; site && i < site->depth; i++) {
        if (strncmp(basename(site->frames[i]->path), name, strlen(name)) == 0)
            return true;
    }
    return false;
}

static bool retain_if_it_is(struct site *site, uint64_t id)
{
    int64_t references = atomic_load_explicit(&site->references, memory_order_relaxed);
    do {
        if (references < 0)
            return false;
    } while (!atomic_compare_exchange_weak(&site->references, &references, references + 1));
    if (site->id != id) {
        site_release(site);
        return false;
    }
    atomic_store_explicit(&site->was_reused, true, memory_order_relaxed);
    return true;
}

struct site *site_table_find(uint64_t raw_key)
{
    struct cache_entry *set = cache[raw_key % CACHE_SETS];
    for (size_t way = 0; way < CACHE_WAYS; way++) {
        uint64_t id = set[way].check ^ raw_key;
        struct site *site = set[way].site;
        if (!(id >> ID_BITS) && site && retain_if_it_is(site, id))
            return site;
    }
    return NULL;
}

void site_table_store(uint64_t raw_key, struct site *site)
{
    static size_t turn;
    struct cache_entry *set = cache[raw_key % CACHE_SETS];
    size_t way = 0;
    while (way < CACHE_WAYS && set[way].site && set[way].site->references != UNUSED)
        way++;
    if (way == CACHE_WAYS)
        way = turn++ % CACHE_WAYS;
    set[way].site = site;
    set[way].check = raw_key ^ site->id;
}

static size_t own_size(const struct site *site)
{
    return sizeof(*site) + MAP_BYTES_AN_ENTRY + site->depth * sizeof(*site->frames);
}

/* With its share of the frames. */
static size_t shared_size(const struct site *site)
{
    size_t size = own_size(site);
    for (size_t i = 0; i < site->depth; i++)
        size += (site->frames[i]->size + MAP_BYTES_AN_ENTRY) / site->frames[i]->references;
    return size;
}

static void put_aside(struct site *site)
{
    site->next = unused_sites;
    unused_sites = site;
}

static bool free_if_idle(struct site *site)
{
    int64_t none = 0;
    if (!atomic_compare_exchange_strong(&site->references, &none, UNUSED))
        return false;
    map_remove(&sites_by_key, site->key);
    sites_size -= own_size(site);
    frames_release(site->frames, site->depth);
    site_release(site->forward);
    site_release(site->source);
    free(site->operators);
    free(site->frames);
    site->frames = NULL;
    put_aside(site);
    return true;
}

/* Frees the sites that nobody holds, sparing a bounded amount of those that were seen again. */
static void sweep(void)
{
    size_t spared = 0;
    for (struct site **link = &live_sites; *link;) {
        struct site *site = *link;
        struct site *next = site->next;
        bool spare = atomic_exchange(&site->was_reused, false) && spared < MAX_IDLE_BYTES;
        if (spare && !site->references)
            spared += shared_size(site);
        if (!spare && free_if_idle(site))
            *link = next;
        else
            link = &site->next;
    }
    size_after_sweep = sites_size + frames_size();
}

static struct site *take_unused(void)
{
    if (!unused_sites) {
        struct site *block = aligned_alloc(alignof(struct site), SITES_A_BLOCK * sizeof(*block));
        for (size_t i = 0; block && i < SITES_A_BLOCK; i++) {
            block[i] = (struct site){.references = UNUSED};
            put_aside(&block[i]);
        }
    }
    struct site *site = unused_sites;
    if (site)
        unused_sites = site->next;
    return site;
}

static struct site *site_new(uint64_t key, const struct frame_list *list, struct site_links links)
{
    if (sites_size + frames_size() > size_after_sweep + SWEEP_AFTER_BYTES)
        sweep();
    struct site *site = take_unused();
    if (!site)
        return NULL;
    struct frame **frames = malloc((list->count + 1) * sizeof(*frames));
    if (!frames || !map_put_pointer(&sites_by_key, key, site)) {
        free(frames);
        put_aside(site);
        return NULL;
    }
    site->frames = memcpy(frames, list->frames, list->count * sizeof(*frames));
    frames_retain(frames, list->count);
    site->depth = (uint16_t)list->count;
    site->python_depth = 0;
    while (site->python_depth < site->depth && frames[site->python_depth]->is_python)
        site->python_depth++;
    site->id = ++last_id;
    site->lender = links.lender;
    site->forward = site_retain(links.forward);
    site->source = site_retain(links.source);
    site->operators = links.operators ? strdup(links.operators) : NULL;
    site->key = key;
    site->next = live_sites;
    live_sites = site;
    sites_size += own_size(site);
    site->references = 1;
    return site;
}

struct site *site_table_intern(const struct frame_list *list, struct site_links links)
{
    uint64_t key =
        hash_bytes(links.forward ? links.forward->key : 0, &links.lender, sizeof(links.lender));
    if (links.source)
        key = hash_mix(key, links.source->key);
    if (links.operators)
        key = hash_bytes(key, links.operators, strlen(links.operators));
    for (size_t i = 0; i < list->count; i++)
        key = hash_mix(key, list->frames[i]->key);
    struct site *site = map_get_pointer(&sites_by_key, key);
    if (!site)
        return site_new(key, list, links);
    site->was_reused = true;
    return site_retain(site);
}
