#include "record/state/tensors.h"

#include "record/host/locks.h"
#include "support/clock.h"
#include "support/map.h"

enum {
    /* Several times what a host frees while it runs a full queue ahead of the GPU. */
    FREED_KEPT = 8192
};

struct live_tensor {
    uint64_t size;
    union {
        uint64_t time_ns;
        struct live_tensor *next_spare;
    };
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map live; /* by address */
static struct arena storage;
static struct live_tensor *spares;
static struct trace_tensor freed[FREED_KEPT];
static uint64_t freed_count;

static void give_back(struct live_tensor *tensor)
{
    tensor->next_spare = spares;
    spares = tensor;
}

HOT void tensors_add(uint64_t address, uint64_t size)
{
    uint64_t now_ns = clock_now();
    HOLD(&lock);
    struct live_tensor *tensor = spares ? spares : arena_alloc(&storage, 1, sizeof(*tensor));
    if (!tensor)
        return;
    spares = tensor->next_spare;
    *tensor = (struct live_tensor){size, {now_ns}};
    if (!map_put_pointer(&live, address, tensor))
        give_back(tensor);
}

HOT void tensors_free(uint64_t address, uint64_t size)
{
    uint64_t now_ns = clock_now();
    HOLD(&lock);
    struct live_tensor *tensor = map_remove(&live, address);
    if (!tensor)
        return;
    freed[freed_count++ % FREED_KEPT] =
        (struct trace_tensor){address, size, tensor->time_ns, now_ns};
    give_back(tensor);
}

void tensors_export(struct trace_incident *incident, uint64_t since_ns, struct arena *arena)
{
    HOLD(&lock);
    for (size_t i = 0; i < FREED_KEPT && i < freed_count; i++) {
        if (freed[i].freed_ns >= since_ns)
            (void)array_append(arena, &incident->tensors, freed[i]);
    }
    map_for_each(entry, &live) {
        const struct live_tensor *tensor = entry->pointer;
        (void)array_append(arena, &incident->tensors,
                           (struct trace_tensor){entry->key, tensor->size, tensor->time_ns, 0});
    }
}
