#include "record/incident/publish.h"

#include "analyze/blame/reruns.h"
#include "record/host/settings.h"
#include "record/incident/announce.h"
#include "record/nan/watch.h"
#include "record/writer/collector.h"
#include "record/writer/output.h"
#include "support/clock.h"
#include "trace/lookup.h"

#define SYMBOL_TIMEOUT_NS (700 * NS_PER_MS)
#define DISK_TIMEOUT_NS (2 * NS_PER_SECOND)

enum {
    SUSPECTS_ANNOTATED = 64
};

struct site_list {
    const struct trace_dictionary *dictionary;
    struct arena *arena;
    trace_ids ids;
};

static void add_site_of(struct site_list *list, uint32_t signature)
{
    array_append(list->arena, &list->ids, trace_signature(list->dictionary, signature)->site);
}

static void add_suspect(struct site_list *list, const struct suspect *suspect)
{
    add_site_of(list, suspect->operation->signature);
    if (suspect->node)
        add_site_of(list, suspect->node->signature);
    array_for_each(finding, &suspect->findings) {
        array_for_each(place, &finding->places)
            array_append(list->arena, &list->ids, place->site);
    }
}

static trace_ids sites_shown(const struct trace_incident *incident, const struct blame *blame,
                             struct arena *arena)
{
    struct site_list list = {.dictionary = &incident->dictionary, .arena = arena};
    for (size_t i = 0; i < blame->suspects.count && i < SUSPECTS_ANNOTATED; i++)
        add_suspect(&list, &blame->suspects.items[i]);
    array_for_each(link, &incident->postmortem.origin.links)
        add_site_of(&list, link->signature);
    array_append(arena, &list.ids, incident->postmortem.origin.site);
    add_site_of(&list, incident->reported_by.signature);
    array_append(arena, &list.ids, incident->signal_site);
    array_for_each(thread, &incident->threads)
        add_site_of(&list, thread->last.signature);
    array_append(arena, &list.ids, incident->exception.site);
    array_for_each(stack, &incident->stacks)
        array_append(arena, &list.ids, stack->site);
    return list.ids;
}

static void annotate(struct snapshot *snapshot, const trace_ids *sites)
{
    struct exporter *exporter = &snapshot->exporter;
    site_annotate(sites, &exporter->dictionary, &exporter->arena, clock_now() + SYMBOL_TIMEOUT_NS);
}

void publish_annotate(struct snapshot *snapshot, uint32_t site)
{
    annotate(snapshot, &(trace_ids){.items = &site, .count = 1});
}

static void prepare_report(struct snapshot *snapshot, announcer *announce_blame)
{
    const struct trace_incident *incident = snapshot_incident(snapshot);
    struct arena arena CLEANUP(arena_deinit) = {0};
    struct blame blame;
    blame_incident(&blame, incident, settings.markers, &arena);
    const struct suspect *first = blame.suspects.items;
    if (settings.watch_nans && blame.confidence >= CONFIDENCE_LIKELY && first->work.arguments &&
        suspect_error(first, incident) == CUDA_ERROR_ASSERT)
        watch_note_assert(first->work.arguments);
    trace_ids sites = sites_shown(incident, &blame, &arena);
    annotate(snapshot, &sites);
    if (announce_blame)
        announce_blame(incident, &blame, &arena);
}

void publish_first(struct snapshot *snapshot, bool announces)
{
    output_add_incident(snapshot_incident(snapshot));
    prepare_report(snapshot, announces ? announce : NULL);
}

static void write_through(const struct trace_incident *incident)
{
    uint64_t deadline_ns = clock_now() + DISK_TIMEOUT_NS;
    output_add_incident(incident);
    collector_flush(deadline_ns);
    output_wait(deadline_ns);
}

void publish_final(struct snapshot *snapshot)
{
    write_through(snapshot_incident(snapshot));
}

void publish_revision(struct snapshot *snapshot, bool announces)
{
    prepare_report(snapshot, announces ? announce_rerun : NULL);
    publish_final(snapshot);
}

void publish_in_case(struct snapshot *snapshot)
{
    output_add_incident(snapshot_incident(snapshot));
}

void publish_withdrawal(enum gtrace_incident_kind kind, uint64_t time_ns)
{
    struct trace_incident withdrawal = {
        .kind = kind, .time_ns = time_ns, .withdrawn_ns = clock_now()};
    if (kind == GTRACE_INCIDENT_STALL || kind == GTRACE_INCIDENT_QUIET)
        output_add_incident(&withdrawal);
    else
        write_through(&withdrawal);
}
