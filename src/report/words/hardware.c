#include "report/words/hardware.h"

#include "analyze/findings/hardware.h"
#include "support/words.h"

#include <inttypes.h>

static const char *list_xids(const struct xid_list *xids, bool with_meanings, struct arena *arena)
{
    const char *list = "";
    for (size_t i = 0; i < xids->count; i++) {
        list = words_join(arena, list, ", ", words_format(arena, "Xid %" PRIu32, xids->numbers[i]));
        if (with_meanings)
            list = words_format(arena, "%s (%s)", list, xid_info(xids->numbers[i]).meaning);
    }
    return list;
}

static const char *add_defects(const char *list, struct memory_defects defects, struct arena *arena)
{
    if (defects.uncorrected_errors)
        list = words_join(arena, list, ", ",
                          words_counted(arena, defects.uncorrected_errors, "uncorrected ECC error",
                                        "uncorrected ECC errors"));
    if (defects.remap_failed)
        list = words_join(arena, list, ", ", "a failure to remap a memory row");
    if (defects.remap_pending)
        list = words_join(arena, list, ", ", "a bad memory row that awaits a reset");
    return list;
}

static const char *list_readings(const struct trace_health *health, uint32_t error,
                                 struct arena *arena)
{
    struct gpu_condition gpu = gpu_condition_of(health, error);
    const char *list = list_xids(&gpu.xids[XID_PROGRAM], true, arena);
    if (*list)
        list = words_join(arena, list, ", ", "usually a program's doing");
    const char *unclear = list_xids(&gpu.xids[XID_UNCLEAR], true, arena);
    if (*unclear)
        list = words_join(arena, list, "; ", unclear);
    const char *earlier = add_defects("", gpu.earlier, arena);
    if (*earlier)
        list = words_join(arena, list, "; ",
                          words_format(arena, "%s, %s before this run", earlier,
                                       health->has_baseline ? "from" : "perhaps from"));
    if (health->has_ecc && health->corrected_errors)
        list = words_join(arena, list, "; ",
                          words_counted(arena, health->corrected_errors, "corrected ECC error",
                                        "corrected ECC errors"));
    else if (health->has_ecc && !health->uncorrected_errors)
        list = words_join(arena, list, "; ", "no ECC errors");
    if (health->has_rows && health->remapped_rows)
        list = words_join(
            arena, list, "; ",
            words_counted(arena, health->remapped_rows, "remapped row", "remapped rows"));
    if (health->celsius)
        list = words_join(arena, list, "; ",
                          words_format(arena, "%" PRIu32 " C%s", health->celsius,
                                       gpu.is_hot ? ", which is hot" : ""));
    return list;
}

remark_list hardware_remarks(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    remark_list remarks = {0};
    if (!verdict_is_failure(diagnosis->verdict))
        return remarks;
    array_for_each(health, &incident->health) {
        struct gpu_condition gpu = gpu_condition_of(health, incident->error);
        if (!gpu.is_defective)
            continue;
        struct remark remark = {
            .text = words_format(
                arena, "cuda:%" PRIu32 " reports trouble in its hardware or firmware: %s.",
                health->device,
                add_defects(list_xids(&gpu.xids[XID_HARDWARE], true, arena), gpu.of_this_run,
                            arena)),
            .blames_hardware = health->device == incident->device,
        };
        (void)array_append(arena, &remarks, remark);
    }
    array_for_each(health, &incident->health) {
        const char *readings =
            health->device == incident->device ? list_readings(health, incident->error, arena) : "";
        if (*readings)
            remark_fact(&remarks,
                        words_format(arena, "On cuda:%" PRIu32 ": %s.%s", health->device, readings,
                                     health->xids.count ? " An Xid may be another process's." : ""),
                        arena);
    }
    return remarks;
}

const char *hardware_in_brief(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const char *list = "";
    if (!verdict_is_failure(diagnosis->verdict))
        return list;
    array_for_each(health, &incident->health) {
        struct gpu_condition gpu = gpu_condition_of(health, incident->error);
        if (health->device == incident->device ? !gpu.is_unremarkable : gpu.is_defective)
            return NULL;
        if (health->device != incident->device)
            continue;
        list = list_xids(&gpu.xids[XID_PROGRAM], false, arena);
        if (*list)
            list = words_format(arena, "%s, as usual for this error", list);
        if (health->has_ecc)
            list = words_join(arena, list, "; ",
                              health->corrected_errors ? "no uncorrected ECC errors"
                                                       : "no ECC errors");
        if (health->celsius)
            list = words_join(arena, list, "; ",
                              words_format(arena, "%" PRIu32 " C", health->celsius));
    }
    return list;
}
