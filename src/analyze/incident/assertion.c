#include "analyze/incident/assertion.h"

#include "analyze/common/names.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

/* With another error, the message may be of a second failure, so it clears no suspect. */
static bool incident_has_assertion(const struct trace_incident *incident)
{
    return incident->kind == GTRACE_INCIDENT_FAULT && incident->error == ERROR_ASSERT &&
           incident->assertion.condition;
}

static bool lies_outside(const uint32_t index[3], const uint32_t size[3])
{
    return size[0] && size[1] && size[2] &&
           (index[0] >= size[0] || index[1] >= size[1] || index[2] >= size[2]);
}

bool assertion_fits(const struct trace_incident *incident, const struct trace_signature *work)
{
    if (!incident_has_assertion(incident) || work->kind == GTRACE_KIND_GRAPH_LAUNCH ||
        work->kind == GTRACE_KIND_UNKNOWN)
        return true;
    if (work->kind != GTRACE_KIND_LAUNCH)
        return false;
    /* Without its code, even a kernel that it launched from the GPU may have printed it. */
    const struct trace_kernel *kernel = trace_kernel(&incident->dictionary, work->kernel);
    if (kernel->assertion == GTRACE_ASSERTION_UNKNOWN || kernel->launches_kernels)
        return true;
    if (kernel->assertion == GTRACE_ASSERTION_ABSENT)
        return false;
    /* A kernel that declares its block size is launched as one thread, on a grid of clusters. */
    if ((uint64_t)work->block[0] * work->block[1] * work->block[2] <= 1)
        return true;
    /* The GPU can change the grid of a graph's node. */
    bool grid_is_known = !(work->flags & GTRACE_FLAG_GRAPH_NODE);
    return !lies_outside(incident->assertion.thread, work->block) &&
           !(grid_is_known && lies_outside(incident->assertion.block, work->grid));
}

bool assertion_names(const struct trace_incident *incident, const struct trace_signature *work)
{
    if (!incident_has_assertion(incident))
        return false;
    struct name kernel = name_bare(trace_kernel(&incident->dictionary, work->kernel)->name);
    return kernel.text[0] && strcmp(kernel.text, name_bare(incident->assertion.function).text) == 0;
}

bool assertion_ended_otherwise(const struct trace_incident *incident)
{
    return incident->error == ERROR_LAUNCH_FAILED && incident->assertion.condition;
}

bool assertion_is_same(const struct trace_assertion *one, const struct trace_assertion *other)
{
    return one->condition && other->condition && one->line == other->line &&
           strcmp(one->condition, other->condition) == 0;
}
