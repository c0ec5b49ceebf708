#include "analyze/findings/hardware.h"

#include "analyze/common/errors.h"
#include "analyze/common/words.h"

#include <inttypes.h>

enum {
    HOT_CELSIUS = 90,
    MAX_XIDS = 16,
};

enum origin {
    ORIGIN_UNCLEAR,
    ORIGIN_PROGRAM,
    ORIGIN_HARDWARE,
};

struct xid {
    uint32_t number;
    enum origin origin;
    const char *meaning;
};

static const struct xid xids[] = {
    {8, ORIGIN_UNCLEAR, "the GPU stopped making progress"},
    {13, ORIGIN_PROGRAM, "an exception in a kernel"},
    {31, ORIGIN_PROGRAM, "a page fault on the GPU"},
    {32, ORIGIN_UNCLEAR, "a corrupt command stream"},
    {43, ORIGIN_PROGRAM, "work stopped by a software fault"},
    {45, ORIGIN_UNCLEAR, "clean-up after an earlier error or a kill"},
    {48, ORIGIN_HARDWARE, "a double-bit memory error"},
    {62, ORIGIN_HARDWARE, "a halted microcontroller"},
    {63, ORIGIN_UNCLEAR, "a memory row marked for remapping"},
    {64, ORIGIN_HARDWARE, "a memory row that could not be remapped"},
    {74, ORIGIN_HARDWARE, "an NVLink error"},
    {79, ORIGIN_HARDWARE, "the GPU fell off the bus"},
    {92, ORIGIN_UNCLEAR, "many corrected memory errors"},
    {94, ORIGIN_UNCLEAR, "a contained error, in memory or from a bad access to a peer"},
    {95, ORIGIN_HARDWARE, "an uncontained memory error"},
    {109, ORIGIN_UNCLEAR, "a context switch timed out"},
    {119, ORIGIN_HARDWARE, "the GPU's firmware did not answer"},
    {120, ORIGIN_HARDWARE, "an error in the GPU's firmware"},
    {137, ORIGIN_PROGRAM, "a bad access to a peer over NVLink"},
    {140, ORIGIN_HARDWARE, "a memory error that the driver could not recover from"},
    {143, ORIGIN_HARDWARE, "the GPU failed to initialise"},
    {154, ORIGIN_UNCLEAR, "the driver asks for a recovery after another Xid"},
};

static struct xid xid_of(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        if (xids[i].number == number)
            return xids[i];
    }
    return (struct xid){number, ORIGIN_UNCLEAR, "see NVIDIA's catalogue"};
}

/* NVML gives the Xids of every process on the GPU, so one that this error cannot raise is not its.
 */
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

static const char *list_xids(const struct trace_health *health, enum origin origin, uint32_t error,
                             struct arena *arena)
{
    const char *list = "";
    uint32_t listed[MAX_XIDS];
    size_t count = 0;
    array_for_each(number, &health->xids) {
        struct xid xid = xid_of(*number);
        bool skipped = xid.origin != origin || !xid_fits(xid.number, error) || count == MAX_XIDS;
        for (size_t i = 0; i < count; i++)
            skipped |= listed[i] == xid.number;
        if (skipped)
            continue;
        listed[count++] = xid.number;
        list = words_join(arena, list, ", ",
                          words_format(arena, "Xid %" PRIu32 " (%s)", xid.number, xid.meaning));
    }
    return list;
}

/* Without a baseline nothing shows that a reading is of this run, so it counts as earlier. */
static const char *add_memory_defects(const char *list, const struct trace_health *health,
                                      bool of_this_run, struct arena *arena)
{
    bool dated = health->has_baseline;
    uint64_t errors = health->has_ecc ? health->uncorrected_errors : 0;
    uint64_t earlier = dated && health->earlier_uncorrected_errors < errors
                           ? health->earlier_uncorrected_errors
                           : errors;
    uint64_t count = of_this_run ? errors - earlier : earlier;
    if (count)
        list = words_join(
            arena, list, ", ",
            words_counted(arena, count, "uncorrected ECC error", "uncorrected ECC errors"));
    if (health->remap_failed && (dated && !health->earlier_remap_failed) == of_this_run)
        list = words_join(arena, list, ", ", "a failure to remap a memory row");
    if (health->remap_pending && (dated && !health->earlier_remap_pending) == of_this_run)
        list = words_join(arena, list, ", ", "a bad memory row that awaits a reset");
    return list;
}

static const char *list_defects(const struct trace_health *health, struct arena *arena)
{
    return add_memory_defects(list_xids(health, ORIGIN_HARDWARE, 0, arena), health, true, arena);
}

static const char *list_readings(const struct trace_health *health, uint32_t error,
                                 struct arena *arena)
{
    const char *list = list_xids(health, ORIGIN_PROGRAM, error, arena);
    if (*list)
        list = words_join(arena, list, ", ", "usually a program's doing");
    const char *unclear = list_xids(health, ORIGIN_UNCLEAR, 0, arena);
    if (*unclear)
        list = words_join(arena, list, "; ", unclear);
    const char *earlier = add_memory_defects("", health, false, arena);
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
                                       health->celsius >= HOT_CELSIUS ? ", which is hot" : ""));
    return list;
}

void hardware_remarks(const struct trace_incident *incident, remark_list *remarks,
                      struct arena *arena)
{
    array_for_each(health, &incident->health) {
        const char *defects = list_defects(health, arena);
        if (!*defects)
            continue;
        struct remark remark = {
            .text = words_format(
                arena, "cuda:%" PRIu32 " reports trouble in its hardware or firmware: %s.",
                health->device, defects),
            .blames_hardware = health->device == incident->device,
        };
        (void)array_append(arena, remarks, remark);
    }
    array_for_each(health, &incident->health) {
        const char *readings =
            health->device == incident->device ? list_readings(health, incident->error, arena) : "";
        if (*readings)
            remark_fact(remarks,
                        words_format(arena, "On cuda:%" PRIu32 ": %s.%s", health->device, readings,
                                     health->xids.count ? " An Xid may be another process's." : ""),
                        arena);
    }
}

static const char *fitting_xids(const struct trace_health *health, uint32_t error,
                                struct arena *arena)
{
    const char *list = "";
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        bool seen = false;
        array_for_each(number, &health->xids)
            seen |= *number == xids[i].number;
        if (seen && xid_fits(xids[i].number, error))
            list =
                words_join(arena, list, ", ", words_format(arena, "Xid %" PRIu32, xids[i].number));
    }
    return *list ? words_format(arena, "%s, as usual for this error", list) : "";
}

const char *hardware_in_brief(const struct trace_incident *incident, struct arena *arena)
{
    const char *list = "";
    array_for_each(health, &incident->health) {
        if (*list_defects(health, arena))
            return NULL;
        if (health->device != incident->device)
            continue;
        if (*list_xids(health, ORIGIN_UNCLEAR, 0, arena) ||
            *add_memory_defects("", health, false, arena) || health->celsius >= HOT_CELSIUS)
            return NULL;
        list = fitting_xids(health, incident->error, arena);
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

bool remarks_blame_hardware(const remark_list *remarks)
{
    array_for_each(remark, remarks) {
        if (remark->blames_hardware)
            return true;
    }
    return false;
}
