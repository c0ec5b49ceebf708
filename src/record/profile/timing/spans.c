#include "record/profile/timing/spans.h"

#include "analyze/common/names.h"
#include "record/profile/ranges.h"
#include "record/profile/timing/activity.h"
#include "record/profile/timing/occupancy.h"
#include "record/profile/timing/origins.h"
#include "record/stack/site.h"
#include "record/state/kernel.h"
#include "record/writer/collector.h"
#include "support/buffer.h"
#include "support/clock.h"

#include "record/cuda/devices.h"
#include "record/cuda/driver.h"
#include "record/host/locks.h"
#include "record/state/history.h"

#include <string.h>

enum {
    MAX_WAITING = 4096,
};

/* Work can be reported while its call is in flight, and a reader needs the call first. */
#define CALL_WAIT_NS NS_PER_SECOND

struct reported_work {
    struct gpu_record record;
    struct kernel *kernel;
    uint64_t reported_ns;
};

static struct mutex limits_lock = MUTEX_INIT(RANK_LEAF);
static struct sm_limits limits[MAX_DEVICES];

static struct buffer waiting; /* of struct reported_work */
static bool run_is_ending;

static int attribute(uint32_t device, CUdevice_attribute which)
{
    __typeof__(cuDeviceGetAttribute) *get = driver_cuda_symbol("cuDeviceGetAttribute");
    int value = 0;
    return get && get(&value, which, (CUdevice)device) == CUDA_SUCCESS ? value : 0;
}

void spans_note_device(uint32_t device)
{
    if (device >= MAX_DEVICES)
        return;
    struct sm_limits sm = {
        .compute_major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .registers = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reserved_shared_bytes =
            attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
    };
    HOLD(&limits_lock);
    limits[device] = sm;
}

static uint32_t occupancy_of_record(const struct gpu_record *record)
{
    if (record->device >= MAX_DEVICES)
        return 0;
    mutex_lock(&limits_lock);
    struct sm_limits sm = limits[record->device];
    mutex_unlock(&limits_lock);
    return occupancy_of(&sm, record->block[0] * record->block[1] * record->block[2],
                        record->registers, record->shared_bytes);
}

static struct operation_shape shape_of(const struct gpu_record *record, const struct origin *origin)
{
    struct operation_shape shape = origin->shape;
    shape.kind = GTRACE_KIND_SPAN;
    shape.subject = (uint8_t)record->subject;
    shape.device = (uint16_t)record->device;
    /* The branches of a graph run on streams of the driver's own. */
    if (!shape.stream || (record->node_id && record->stream != shape.stream)) {
        shape.stream = record->stream;
        shape.stream_flags = 0;
    }
    if (record->node_id)
        shape.flags |= GTRACE_FLAG_GRAPH_NODE;
    memcpy(shape.grid, record->grid, sizeof(shape.grid));
    memcpy(shape.block, record->block, sizeof(shape.block));
    shape.shared_bytes = record->shared_bytes;
    shape.registers = (uint16_t)record->registers;
    shape.occupancy = (uint16_t)occupancy_of_record(record);
    return shape;
}

static void add_span(const struct reported_work *work, const struct origin *origin)
{
    const struct gpu_record *record = &work->record;
    bool measured = origin->measured_ns && origin->measured_ns < origin->measured_end_ns;
    uint64_t duration_ns = measured ? origin->measured_ns : record->duration_ns;
    uint64_t start_ns = measured ? origin->measured_end_ns - duration_ns : record->start_ns;
    if (!start_ns) {
        if (!run_is_ending)
            history_count_lost(1);
        return;
    }
    bool after_call = origin->entered_ns && start_ns > origin->entered_ns;
    struct site *captured_at = record->node_id ? origins_find_node(record->node_id) : NULL;
    struct signature signature = {
        .shape = shape_of(record, origin),
        .site = captured_at ? captured_at : origin->site,
        .kernel = work->kernel,
    };
    struct operation span = {
        .signature = &signature,
        .entered_ns = start_ns - start_ns % NS_PER_US,
        .span = {duration_ns, origin->launch, after_call ? start_ns - origin->entered_ns : 0,
                 start_ns % NS_PER_US},
    };
    collector_add(&span, label_text(origin->label));
    site_release(captured_at);
}

/* Takes over the reference to the kernel. */
static void settle(const struct reported_work *work)
{
    CLEANUP(origin_release) struct origin origin = {0};
    bool known = origins_find(work->record.correlation, &origin);
    bool follows_call = known && collector_add_call(origin.ring, origin.entered_ns);
    if (!follows_call && !run_is_ending && waiting.size < MAX_WAITING * sizeof(*work) &&
        clock_now() - work->reported_ns < CALL_WAIT_NS) {
        buffer_append(&waiting, work, sizeof(*work));
        if (!waiting.failed)
            return;
    }
    /* A copy or memset that no traced call made is gtrace's or the driver's own. */
    if (known || work->record.subject == GTRACE_KIND_LAUNCH)
        add_span(work, &origin);
    kernel_release(work->kernel);
}

static void take(const struct gpu_record *record)
{
    const char *name = record->name;
    if (name_starts_with(name, OWN_KERNEL_PREFIX))
        return;
    settle(&(struct reported_work){*record, name ? kernel_for_name(name) : NULL, clock_now()});
}

void spans_collect(bool ending)
{
    run_is_ending = ending;
    CLEANUP(buffer_deinit) struct buffer earlier = waiting;
    waiting = (struct buffer){0};
    for (size_t at = 0; at < earlier.size; at += sizeof(struct reported_work))
        settle((const struct reported_work *)(earlier.data + at));
    activity_drain(take);
}
