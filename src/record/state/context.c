#include "record/state/context.h"

#include "record/cuda/devices.h"
#include "record/cuda/driver.h"
#include "record/host/observer.h"
#include "record/host/settings.h"
#include "support/clock.h"
#include "support/map.h"

#include "record/host/locks.h"
#include "record/host/mode.h"

#include <stdlib.h>
#include <string.h>

/* A full launch queue and a little more, so that most programs never create one later. */
enum {
    EVENTS_AT_START = 1280
};

#define READERS_TIMEOUT_NS NS_PER_SECOND

struct rwlock context_lifetime = RWLOCK_INIT(RANK_CONTEXT_LIFETIME);

static struct mutex setup_lock = MUTEX_INIT(RANK_CONTEXT_SETUP);
static uint32_t context_count;
static struct context *_Atomic newest;

static struct rwlock contexts_lock = RWLOCK_INIT(RANK_LEAF);
static struct map contexts;
static struct arena storage;

struct context *context_find(CUcontext handle)
{
    HOLD_FOR_READING(&contexts_lock);
    return map_get_pointer(&contexts, (uintptr_t)handle);
}

static bool create_event(CUevent *event)
{
    return DRIVER(cuEventCreate, event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS;
}

static void reserve_resources(struct context *context)
{
    USE_CONTEXT(context->handle);
    CUdevice device;
    if (DRIVER(cuCtxGetDevice, &device) == CUDA_SUCCESS)
        context->device = (uint32_t)device;
    devices_add(context->device);

    CUevent event;
    for (int i = 0; i < EVENTS_AT_START && create_event(&event); i++)
        context_return_events(context, &event, 1);
    if (mode_marks_graphs() || mode_marks_memory())
        pinned_reserve(&context->pinned);
}

struct context *context_get(CUcontext handle)
{
    struct context *context = context_find(handle);
    if (context || !handle)
        return context;
    HOLD(&setup_lock);
    context = context_find(handle);
    if (context)
        return context;
    context = arena_alloc(&storage, 1, sizeof(*context));
    if (!context)
        return NULL;

    context->handle = handle;
    context->number = ++context_count;
    context->events_lock = (struct mutex)MUTEX_INIT(RANK_LEAF);
    pinned_init(&context->pinned);
    if (!mode_asks_driver())
        CUPTI(cuptiGetDeviceId, handle, &context->device);
    else
        reserve_resources(context);
    OBSERVER_CALL(context_begins, context);
    context->next = newest;
    newest = context;

    HOLD_FOR_WRITING(&contexts_lock);
    return map_put_pointer(&contexts, (uintptr_t)handle, context) ? context : NULL;
}

static bool readers_have_left(void)
{
    return pthread_rwlock_trywrlock(&context_lifetime.raw) == 0 &&
           pthread_rwlock_unlock(&context_lifetime.raw) == 0;
}

static void forget_handle(const struct context *context)
{
    HOLD_FOR_WRITING(&contexts_lock);
    map_remove(&contexts, (uintptr_t)context->handle);
}

static void drop_spare_events(struct context *context)
{
    HOLD(&context->events_lock);
    free(context->spare_events);
    context->spare_events = NULL;
    context->spare_count = context->spare_capacity = 0;
}

bool context_end(struct context *context)
{
    if (atomic_exchange(&context->ended, true))
        return false;
    forget_handle(context);
    drop_spare_events(context);
    pinned_end(&context->pinned);
    /* The watcher's query may be waiting for a lock of the driver that this very thread holds. */
    clock_wait_for(readers_have_left, clock_now() + READERS_TIMEOUT_NS);
    return true;
}

struct context *context_list(void)
{
    return newest;
}

void context_end_all(void)
{
    for (struct context *context = newest; context; context = context->next)
        context_end(context);
}

static size_t take_spare_events(struct context *context, CUevent *events, size_t most)
{
    HOLD(&context->events_lock);
    size_t count = most < context->spare_count ? most : context->spare_count;
    context->spare_count -= count;
    if (count)
        memcpy(events, context->spare_events + context->spare_count, count * sizeof(*events));
    return count;
}

size_t context_take_events(struct context *context, CUevent *events, size_t most)
{
    size_t count = take_spare_events(context, events, most);
    if (count || context->ended)
        return count;
    USE_CONTEXT(context->handle);
    return create_event(events) ? 1 : 0;
}

void context_return_events(struct context *context, const CUevent *events, size_t count)
{
    HOLD(&context->events_lock);
    if (context->ended || !count)
        return;
    if (context->spare_count + count > context->spare_capacity) {
        size_t capacity = 2 * (context->spare_count + count);
        CUevent *larger = realloc(context->spare_events, capacity * sizeof(*larger));
        if (!larger)
            return;
        context->spare_events = larger;
        context->spare_capacity = capacity;
    }
    memcpy(context->spare_events + context->spare_count, events, count * sizeof(*events));
    context->spare_count += count;
}
