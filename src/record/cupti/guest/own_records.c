#include "record/cupti/guest/own_records.h"

#include "analyze/common/names.h"
#include "record/cupti/subscriber.h"
#include "record/host/own_thread.h"
#include "record/state/kernel.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    KEPT_CALLS = 1 << 20
};

/*
 * The correlation ids of gtrace's calls, each at its own remainder. A mark has the id of the
 * runtime call that it follows, so marks and queries are kept apart.
 */
struct own_calls {
    _Atomic uint32_t marks[KEPT_CALLS];
    _Atomic uint32_t queries[KEPT_CALLS];
};

static struct own_calls
    *_Atomic calls; /* never freed: a profiler reads its records when it likes */

static const CUpti_CallbackId followed[] = {
    CUPTI_DRIVER_TRACE_CBID_cuEventRecordWithFlags_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuEventQuery,
};

void own_records_follow(void)
{
    if (!calls) {
        struct own_calls *none = NULL, *table = calloc(1, sizeof(*table));
        if (!atomic_compare_exchange_strong(&calls, &none, table))
            free(table);
    }
    for (size_t i = 0; calls && i < COUNT_OF(followed); i++)
        subscriber_enable(USER_FILTER, true, CUPTI_CB_DOMAIN_DRIVER_API, followed[i]);
}

void own_records_note_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    if (!subscriber_wants(USER_FILTER, CUPTI_CB_DOMAIN_DRIVER_API, id))
        return;
    _Atomic uint32_t *ids =
        id == CUPTI_DRIVER_TRACE_CBID_cuEventQuery ? calls->queries : calls->marks;
    ids[data->correlationId % KEPT_CALLS] = data->correlationId;
}

static bool holds(_Atomic uint32_t *ids, uint32_t correlation)
{
    return correlation && ids[correlation % KEPT_CALLS] == correlation;
}

/* The watcher's first record costs it a buffer, and CUPTI reports that. */
static bool is_own_overhead(const CUpti_ActivityOverhead *overhead)
{
    return overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD &&
           own_thread_has_id(overhead->objectId.pt.threadId);
}

/* These are the layouts of CUPTI 12.0. Later ones only add fields at the end. */
bool own_records_include(const CUpti_Activity *record)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return name_starts_with(((const CUpti_ActivityKernel9 *)record)->name, OWN_KERNEL_PREFIX);
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
        return calls &&
               holds(calls->marks, ((const CUpti_ActivityCudaEvent *)record)->correlationId);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return calls && holds(calls->queries,
                              ((const CUpti_ActivitySynchronization *)record)->correlationId);
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return own_thread_has_id(((const CUpti_ActivityAPI *)record)->threadId);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return is_own_overhead((const CUpti_ActivityOverhead *)record);
    default:
        return false;
    }
}
