#include "analyze/usage/launch_counts.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "trace/lookup.h"

enum {
    /* Native frames get their lines only later, so they cannot be told apart by line here. */
    NO_PYTHON_LINE = 1
};

void launch_counts_deinit(struct launch_counts *counts)
{
    map_deinit(&counts->by_key);
    map_deinit(&counts->site_keys);
    map_deinit(&counts->signature_keys);
}

static uint64_t site_key(const struct trace_dictionary *dictionary, uint32_t site)
{
    uint32_t source = site_source(dictionary, site);
    const struct trace_frame *frame = site_line_frame(dictionary, source);
    /* An autotuner's hundreds of trial runs would hide the step. */
    if (!frame || frame->module || !frame->file || !frame->line ||
        site_is_autotuning(dictionary, site))
        return NO_PYTHON_LINE;
    return hash_mix(line_key(dictionary, source), source != site);
}

/* `known` saves working a site's key out twice. */
static uint64_t launch_key(struct map *known, const struct trace_dictionary *dictionary,
                           uint32_t kernel, uint32_t site)
{
    uint64_t line = map_get(known, site);
    if (!line)
        map_put(known, site, line = site_key(dictionary, site));
    return line == NO_PYTHON_LINE ? line : hash_text(line, trace_kernel(dictionary, kernel)->name);
}

static void add(struct launch_counts *counts, uint64_t key, uint64_t launches)
{
    counts->total += launches;
    if (launches && !map_put(&counts->by_key, key, map_get(&counts->by_key, key) + launches))
        counts->is_partial = true;
}

void launch_counts_start_segment(struct launch_counts *counts,
                                 const struct trace_dictionary *dictionary,
                                 const struct trace_checkpoint *checkpoint)
{
    launch_counts_deinit(counts);
    *counts = (struct launch_counts){.dictionary = dictionary};
    array_for_each(total, &checkpoint->totals) {
        if (!trace_kind(total->kind)->numbered)
            continue;
        counts->is_partial |= total->calls && !total->site;
        add(counts, launch_key(&counts->site_keys, dictionary, total->kernel, total->site),
            total->calls);
    }
}

void launch_counts_add_event(struct launch_counts *counts, const struct trace_event *event)
{
    if (!counts->dictionary)
        return;
    const struct trace_signature *call = trace_signature(counts->dictionary, event->signature);
    if (!trace_kind(call->kind)->numbered || call->flags & GTRACE_FLAG_CAPTURED)
        return;
    uint64_t key = map_get(&counts->signature_keys, event->signature);
    if (!key) {
        key = launch_key(&counts->site_keys, counts->dictionary, call->kernel, call->site);
        map_put(&counts->signature_keys, event->signature, key);
    }
    add(counts, key, 1);
}

uint64_t launch_counts_ordinal(const struct launch_counts *counts,
                               const struct trace_incident *incident,
                               const struct trace_operation *launch)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    const struct trace_signature *own = trace_signature(dictionary, launch->signature);
    CLEANUP(map_deinit) struct map known = {0};
    uint64_t key = launch_key(&known, dictionary, own->kernel, own->site);
    if (own->kind != GTRACE_KIND_LAUNCH || key == NO_PYTHON_LINE || counts->is_partial ||
        counts->total != incident->counts.launches)
        return 0;

    /* The host ran ahead of the GPU, and those launches were counted too. */
    uint64_t ordinal = map_get(&counts->by_key, key);
    for (size_t i = incident->recent.count; i-- > 0 && ordinal;) {
        const struct trace_operation *later = &incident->recent.items[i];
        const struct trace_signature *call = trace_signature(dictionary, later->signature);
        if (later->id == launch->id)
            return ordinal;
        ordinal -= call->kind == GTRACE_KIND_LAUNCH && !(call->flags & GTRACE_FLAG_CAPTURED) &&
                   launch_key(&known, dictionary, call->kernel, call->site) == key;
    }
    return 0;
}
