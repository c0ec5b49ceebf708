#include "record/cupti/guest/records.h"

#include "record/cupti/guest/own_records.h"
#include "record/cupti/guest/real.h"
#include "record/host/own_thread.h"
#include "record/profile/timing/activity.h"
#include "support/clock.h"

#include <stdatomic.h>

enum {
    MAX_KINDS = 256
};

static _Atomic CUpti_TimestampCallbackFunc guest_clock;
static _Atomic CUpti_BuffersCallbackRequestFunc guest_request;
static _Atomic CUpti_BuffersCallbackCompleteFunc guest_complete;
static atomic_bool is_on[MAX_KINDS];

/* Each call in progress, kind that is on, and buffer that CUPTI holds. */
static atomic_long uses;

static bool is_idle(void)
{
    return uses <= 0;
}

/* CUPTI's default, to which it has no way back. */
static uint64_t CUPTIAPI wall_clock(void)
{
    return clock_read(CLOCK_REALTIME);
}

static void CUPTIAPI request_buffer(uint8_t **records, size_t *size, size_t *max_records)
{
    guest_request(records, size, max_records);
    uses += *records != NULL;
}

static void CUPTIAPI complete_buffer(CUcontext context, uint32_t stream, uint8_t *records,
                                     size_t size, size_t used)
{
    if (tracing_is_active && activity_take_buffer_back(records, used))
        return;
    guest_complete(context, stream, records, size, used);
    uses -= records != NULL;
}

/* What the guest registered earlier holds again. */
static int begin_call(void)
{
    uses++;
    UNTRACED();
    if (tracing_is_active && activity_yield(is_idle)) {
        real.cuptiActivityRegisterTimestampCallback(guest_clock ? guest_clock : wall_clock);
        if (guest_request)
            real.cuptiActivityRegisterCallbacks(request_buffer, complete_buffer);
    }
    return 0;
}

static void end_call(const int *unused)
{
    (void)unused;
    uses--;
}

#define TAKE_RECORDS() SCOPED(int, end_call, begin_call())

CUptiResult guest_register_clock(CUpti_TimestampCallbackFunc clock)
{
    if (clock)
        guest_clock = clock;
    TAKE_RECORDS();
    return real.cuptiActivityRegisterTimestampCallback(clock);
}

CUptiResult guest_register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                   CUpti_BuffersCallbackCompleteFunc complete)
{
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    guest_complete = complete;
    guest_request = request;
    TAKE_RECORDS();
    return real.cuptiActivityRegisterCallbacks(request_buffer, complete_buffer);
}

CUptiResult guest_set_attribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    TAKE_RECORDS();
    return real.cuptiActivitySetAttribute(attribute, size, value);
}

static void note_kind(CUpti_ActivityKind kind, bool on)
{
    if ((unsigned)kind < MAX_KINDS && atomic_exchange(&is_on[kind], on) != on)
        uses += on ? 1 : -1;
}

CUptiResult guest_enable_kind(CUpti_ActivityKind kind)
{
    TAKE_RECORDS();
    if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION || kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT)
        own_records_follow();
    CUptiResult result = real.cuptiActivityEnable(kind);
    if (result == CUPTI_SUCCESS)
        note_kind(kind, true);
    return result;
}

CUptiResult guest_disable_kind(CUpti_ActivityKind kind)
{
    /* A profiler that pauses disables its kinds again as it stops. */
    if (activity_is_recording())
        return CUPTI_SUCCESS;
    TAKE_RECORDS();
    CUptiResult result = real.cuptiActivityDisable(kind);
    note_kind(kind, false);
    return result;
}

void guest_end_records(void)
{
    for (unsigned kind = 0; kind < MAX_KINDS; kind++) {
        if (is_on[kind])
            guest_disable_kind(kind);
    }
}

CUptiResult guest_next_record(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    CUptiResult result;
    do
        result = real.cuptiActivityGetNextRecord(buffer, used, record);
    while (result == CUPTI_SUCCESS && own_records_include(*record));
    return result;
}
