#include "analyze/diagnosis/rejection.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <string.h>

static const char *const probing_libraries[] = {
    "libnccl",    "libcublas",  "libcudnn", "libcufft", "libcusolver", "libcusparse",
    "libnvinfer", "libnvshmem", "libucs",   "libuct",   "libmpi",      "xla_cuda_plugin",
};

static const struct trace_signature *call_of(const struct summary *summary,
                                             const struct trace_error_total *error)
{
    return trace_signature(&summary->dictionary, error->signature);
}

static bool is_call(const struct trace_signature *call, const char *name)
{
    return call->call && strcmp(call->call, name) == 0;
}

static bool is_launch(const struct trace_signature *call)
{
    return call->kernel || is_call(call, TRACE_RUNTIME_LAUNCH_CALL);
}

/* A trace that just ends, as at a kill, may lack the calls that came next. */
static bool was_last_call(const struct summary *summary, const struct trace_error_total *error)
{
    return summary->has_end && summary->last_call_ns <= error->last_ns;
}

/* A library made the call to see if it would work. */
static bool error_was_provoked(const struct summary *summary, const struct trace_error_total *error)
{
    const struct trace_dictionary *dictionary = &summary->dictionary;
    uint32_t site = call_of(summary, error)->site;
    /* Nobody breaks a capture, or launches code that did not load, on purpose. */
    if (was_last_call(summary, error) || error_info(error->code)->breaks_capture ||
        is_call(call_of(summary, error), TRACE_RUNTIME_LAUNCH_CALL))
        return false;
    for (size_t i = 0; i < COUNT_OF(probing_libraries); i++) {
        if (site_passes_through(dictionary, site, probing_libraries[i]))
            return true;
    }
    return site_is_autotuning(dictionary, site);
}

static enum rejection_kind kind_of(const struct summary *summary,
                                   const struct trace_error_total *error)
{
    const struct trace_signature *call = call_of(summary, error);
    const struct error_info *info = error_info(error->code);
    if (info->sticky || error->code == ERROR_OUT_OF_MEMORY || error_was_provoked(summary, error))
        return REJECTION_NONE;
    if (is_call(call, TRACE_FORK_CALL))
        return REJECTION_FORKED_CHILD;
    if (info->breaks_capture)
        return REJECTION_BROKEN_CAPTURE;
    /* A program may try to load several images, and use the one that fits. */
    if (info->lacks_image)
        return is_launch(call) || was_last_call(summary, error) ? REJECTION_NO_IMAGE
                                                                : REJECTION_NONE;
    if (is_launch(call))
        return REJECTION_REFUSED_LAUNCH;
    return name_starts_with_any(call->call, "cuMemcpy|cuMemset|cuGraphLaunch")
               ? REJECTION_REFUSED_WORK
               : REJECTION_NONE;
}

static struct trace_error_detail detail_of(const struct summary *summary,
                                           const struct trace_error_total *error)
{
    const struct trace_signature *call = call_of(summary, error);
    array_for_each(detail, &summary->error_details) {
        const struct trace_signature *first =
            trace_signature(&summary->dictionary, detail->signature);
        if (detail->code == error->code && first->site == call->site && call->call &&
            is_call(first, call->call))
            return *detail;
    }
    return (struct trace_error_detail){.signature = error->signature, .code = error->code};
}

/* "Invalidated" only follows from another error, so it is the answer only if there is none. */
static const struct trace_error_total *latest_error(const struct summary *summary)
{
    const struct trace_error_total *latest = NULL, *invalidated = NULL;
    array_for_each(error, &summary->errors) {
        if (!kind_of(summary, error))
            continue;
        if (error->code == ERROR_CAPTURE_INVALIDATED)
            invalidated = invalidated ? invalidated : error;
        else if (!latest || error->last_ns >= latest->last_ns)
            latest = error;
    }
    return latest ? latest : invalidated;
}

/* The first that concerns the same capture is the one that broke it. */
static const struct trace_error_total *breaking_error(const struct summary *summary,
                                                      const struct trace_error_total *latest)
{
    uint32_t capture = detail_of(summary, latest).capture;
    array_for_each(detail, &summary->error_details) {
        if (!capture || detail->capture != capture || detail->code == ERROR_CAPTURE_INVALIDATED)
            continue;
        uint32_t site = trace_signature(&summary->dictionary, detail->signature)->site;
        array_for_each(error, &summary->errors) {
            if (error->code == detail->code && call_of(summary, error)->site == site)
                return error;
        }
    }
    return latest;
}

/* Code is loaded as its first launch is made, so the load that failed is the one just before. */
static const struct trace_error_total *failed_load(const struct summary *summary,
                                                   const struct trace_error_total *latest)
{
    const struct trace_error_total *load = NULL;
    array_for_each(error, &summary->errors) {
        if (!error_info(error->code)->lacks_image)
            continue;
        if (!is_launch(call_of(summary, error)))
            load = error;
        else if (kind_of(summary, error))
            return load ? load : error;
    }
    return latest;
}

/* A launch that the driver fails may be counted by the runtime too. */
static uint64_t launches_without_image(const struct summary *summary)
{
    uint64_t by_driver = 0, by_runtime = 0;
    array_for_each(error, &summary->errors) {
        const struct trace_signature *call = call_of(summary, error);
        if (error_info(error->code)->lacks_image && is_launch(call) && kind_of(summary, error))
            *(call->kernel ? &by_driver : &by_runtime) += error->count;
    }
    return by_driver > by_runtime ? by_driver : by_runtime;
}

struct rejection rejection_find(const struct summary *summary)
{
    const struct trace_error_total *error = summary ? latest_error(summary) : NULL;
    if (!error)
        return (struct rejection){0};
    struct rejection rejection = {.kind = kind_of(summary, error)};
    if (rejection.kind == REJECTION_BROKEN_CAPTURE)
        error = breaking_error(summary, error);
    if (rejection.kind == REJECTION_NO_IMAGE)
        error = failed_load(summary, error);
    rejection.error = error;
    rejection.detail = detail_of(summary, error);
    rejection.count =
        rejection.kind == REJECTION_NO_IMAGE ? launches_without_image(summary) : error->count;
    return rejection;
}

bool error_is_other_news(const struct summary *summary, const struct rejection *rejection,
                         const struct trace_error_total *error)
{
    bool covered =
        error == rejection->error ||
        (rejection->kind == REJECTION_NO_IMAGE && error_info(error->code)->lacks_image) ||
        (rejection->kind == REJECTION_BROKEN_CAPTURE && error_info(error->code)->breaks_capture);
    return !covered && !error_was_provoked(summary, error);
}

const char *rejection_kind_name(enum rejection_kind kind)
{
    static const char *const names[] = {
        [REJECTION_BROKEN_CAPTURE] = "broken-capture",
        [REJECTION_REFUSED_LAUNCH] = "refused-launch",
        [REJECTION_REFUSED_WORK] = "refused-work",
        [REJECTION_NO_IMAGE] = "no-kernel-image",
        [REJECTION_FORKED_CHILD] = "forked-child",
    };
    return names[kind];
}
