#include "record/cuda/nvml/xids.h"

#include "record/cuda/nvml/library.h"
#include "record/host/locks.h"
#include "record/host/own_thread.h"
#include "support/clock.h"

enum {
    EVENTS_KEPT = 64,
    WAIT_MS = 1000,
};

#define RECENT_NS (10 * NS_PER_SECOND)
#define LATE_EVENT_NS (100 * NS_PER_MS) /* how long after its error an event is waited for */

struct xid_event {
    const void *gpu;
    uint32_t number;
    uint64_t time_ns;
};

static struct {
    struct mutex lock;
    struct xid_event ring[EVENTS_KEPT];
    size_t count;
    bool listening;
    uint64_t wait_ends_ns;
} events = {.lock = MUTEX_INIT(RANK_LEAF)};

static struct mutex setup_lock = MUTEX_INIT(RANK_XID_SETUP);
static void *event_set;

static bool is_recent(const struct xid_event *xid)
{
    return xid->time_ns && clock_now() - xid->time_ns < RECENT_NS;
}

/* One fault can raise the same Xid for every SM, and those must not push out the others. */
static void keep(const struct nvml_event *event)
{
    struct xid_event xid = {event->gpu, (uint32_t)event->xid, clock_now()};
    HOLD(&events.lock);
    struct xid_event *slot = NULL;
    for (struct xid_event *kept = events.ring; kept < events.ring + EVENTS_KEPT; kept++)
        if (kept->gpu == xid.gpu && kept->number == xid.number && is_recent(kept))
            slot = kept;
    *(slot ? slot : &events.ring[events.count++ % EVENTS_KEPT]) = xid;
}

static void set_listening(bool listening)
{
    HOLD(&events.lock);
    events.listening = listening;
}

/* Ends at any error, as when the program has closed NVML's descriptors, so that it never spins. */
static void receive(void)
{
    int result;
    do {
        struct nvml_event event = {0};
        result = NVML_CALL(EventSetWait_v2, event_set, &event, WAIT_MS);
        if (result == NVML_SUCCESS && event.type == NVML_EVENT_XID)
            keep(&event);
    } while (result == NVML_SUCCESS || result == NVML_ERROR_TIMEOUT);
    set_listening(false);
}

static void start_receiving(void)
{
    set_listening(true);
    if (!own_thread_start_detached("gtrace-xid", receive))
        set_listening(false);
}

void xids_listen(void *gpu)
{
    static bool started;
    HOLD(&setup_lock);
    if ((event_set || NVML_CALL(EventSetCreate, &event_set) == NVML_SUCCESS) &&
        NVML_CALL(DeviceRegisterEvents, gpu, NVML_EVENT_XID, event_set) == NVML_SUCCESS &&
        !started) {
        started = true;
        start_receiving();
    }
}

static bool nothing_to_wait_for(void)
{
    HOLD(&events.lock);
    for (size_t i = 0; i < EVENTS_KEPT; i++)
        if (is_recent(&events.ring[i]))
            return true;
    return !events.listening;
}

/* The reads of one failure, one for each GPU, share a deadline. */
static uint64_t wait_deadline(void)
{
    HOLD(&events.lock);
    if (!events.wait_ends_ns || clock_now() > events.wait_ends_ns + NS_PER_SECOND)
        events.wait_ends_ns = clock_now() + LATE_EVENT_NS;
    return events.wait_ends_ns;
}

void xids_read_recent(const void *gpu, trace_ids *xids, struct arena *arena)
{
    clock_wait_for(nothing_to_wait_for, wait_deadline());
    HOLD(&events.lock);
    for (size_t i = 0; i < EVENTS_KEPT; i++) {
        const struct xid_event *xid = &events.ring[(events.count + i) % EVENTS_KEPT];
        if (xid->gpu == gpu && is_recent(xid))
            array_append(arena, xids, xid->number);
    }
}
