#include "analyze/findings/hardware.h"

#include <sys/param.h>

enum {
    HOT_CELSIUS = 90
};

/* NVML gives the Xids of every process on the GPU. Those of another error are another's. */
static bool xid_fits(uint32_t xid, uint32_t error)
{
    switch (xid) {
    case 13:
        return error && error != ERROR_ASSERT;
    case 31:
        return error == ERROR_ILLEGAL_ADDRESS;
    case 43:
        return error && error != ERROR_ILLEGAL_ADDRESS;
    case 137:
        return error == ERROR_CONTAINED || error == ERROR_ILLEGAL_ADDRESS;
    default:
        return true;
    }
}

static void add_xid(struct xid_list *list, uint32_t number)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->numbers[i] == number)
            return;
    }
    if (list->count < MAX_XIDS)
        list->numbers[list->count++] = number;
}

/* Without a baseline nothing shows that a reading is of this run, so it counts as earlier. */
static struct memory_defects defects_of(const struct trace_health *health, bool of_this_run)
{
    bool dated = health->has_baseline;
    uint64_t errors = health->has_ecc ? health->uncorrected_errors : 0;
    uint64_t earlier = dated ? MIN(health->earlier_uncorrected_errors, errors) : errors;
    return (struct memory_defects){
        .uncorrected_errors = of_this_run ? errors - earlier : earlier,
        .remap_failed =
            health->remap_failed && (dated && !health->earlier_remap_failed) == of_this_run,
        .remap_pending =
            health->remap_pending && (dated && !health->earlier_remap_pending) == of_this_run,
    };
}

static bool has_any(struct memory_defects defects)
{
    return defects.uncorrected_errors || defects.remap_failed || defects.remap_pending;
}

struct gpu_condition gpu_condition_of(const struct trace_health *health, uint32_t error)
{
    struct gpu_condition gpu = {
        .of_this_run = defects_of(health, true),
        .earlier = defects_of(health, false),
        .is_hot = health->celsius >= HOT_CELSIUS,
    };
    array_for_each(number, &health->xids) {
        if (xid_fits(*number, error))
            add_xid(&gpu.xids[xid_info(*number).origin], *number);
    }
    gpu.is_defective = gpu.xids[XID_HARDWARE].count || has_any(gpu.of_this_run);
    gpu.is_unremarkable =
        !gpu.is_defective && !gpu.is_hot && !gpu.xids[XID_UNCLEAR].count && !has_any(gpu.earlier);
    return gpu;
}

bool incident_blames_hardware(const struct trace_incident *incident)
{
    array_for_each(health, &incident->health) {
        if (health->device == incident->device && gpu_condition_of(health, 0).is_defective)
            return true;
    }
    return incident->kind == GTRACE_INCIDENT_FAULT && error_info(incident->error)->hardware;
}
