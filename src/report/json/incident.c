/* A failure as JSON: the suspects and their findings, the threads and the GPUs' health. */
#include "report/json/parts.h"

#include "report/words/blame.h"
#include "report/words/ending.h"
#include "report/words/findings.h"
#include "report/words/names.h"
#include "report/words/verdict.h"
#include "support/words.h"
#include "trace/lookup.h"

/* No driver call made or freed a tensor, but every place has a call's members. */
static void put_tensor_place(json_t *object, struct json_source *source, uint32_t site)
{
    static const char *const names[] = {"kernel",      "kind",   "call",  "thread",
                                        "thread_name", "stream", "device"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_put(object, names[i], json_null());
    json_put_site(object, source, site);
}

static json_t *finding_json(struct json_source *source, const struct finding *finding)
{
    const struct argument *argument = &finding->argument;
    json_t *places = json_array();
    array_for_each(place, &finding->places) {
        json_t *object = json_object();
        json_put(object, "role", json_text(finding_role_name(place->role)));
        json_put(object, "time", json_seconds(place->time_ns));
        json_put(object, "launch", json_count_or_null(place->launch));
        if (place->signature)
            json_put_call(object, source, place->signature);
        else
            put_tensor_place(object, source, place->site);
        json_array_append_new(places, object);
    }
    json_t *object = json_object();
    json_put(object, "kind", json_text(finding_kind_name(finding->kind)));
    json_put(object, "text", json_text(finding_words(finding, &source->arena)));
    json_put(object, "accuses", json_boolean(finding_accuses(finding->kind)));
    json_put(object, "guess", json_boolean(finding->guess));
    json_put(object, "address", argument->value ? json_address(argument->value) : json_null());
    json_put(object, "parameter", json_count_or_null(argument->parameter));
    json_put(object, "offset",
             argument->parameter ? json_count(argument->position - argument->start) : json_null());
    json_put(object, "places", places);
    return object;
}

static json_t *graph_json(const struct suspect *suspect)
{
    if (!suspect->replay)
        return json_null();
    json_t *object = json_object();
    json_put(object, "number", json_count(suspect->operation->launch.graph));
    json_put(object, "replay", json_count(suspect->replay));
    json_put(object, "node", json_count_or_null(suspect->node ? suspect->node->number : 0));
    json_put(object, "nodes", json_count_or_null(suspect->node_count));
    json_put(object, "launched_from_gpu", json_boolean(suspect->from_device));
    return object;
}

static json_t *capture_json(struct json_source *source, const struct suspect *suspect)
{
    if (!suspect->node)
        return json_null();
    json_t *object = json_object();
    json_put_site(object, source, suspect->signature->site);
    return object;
}

static json_t *suspect_json(struct json_source *source, const struct trace_incident *incident,
                            const struct suspect *suspect)
{
    const struct trace_signature *work = suspect->signature;
    const struct trace_operation *operation = suspect->operation;
    json_t *object = json_object(), *evidence = json_array(), *findings = json_array();
    json_put_work(object, source, work);
    if (json_is_null(json_object_get(object, "kernel")))
        json_put(object, "kernel",
                 json_text(words_format(&source->arena, "[%s]", trace_kind(work->kind)->name)));
    if (!trace_kind(work->kind)->numbered)
        json_put_values(object, work->kind, suspect_values(suspect));
    json_put(object, "launch", json_count_or_null(suspect->launch));
    json_put(object, "time", json_seconds(operation->entered_ns));
    json_put(object, "in_flight", json_boolean(!operation->returned_ns));
    json_put(object, "stalled_seconds",
             suspect->stalled_ns ? json_seconds(suspect->stalled_ns) : json_null());
    json_put(object, "graph", graph_json(suspect));
    json_put_caller(object, source, trace_signature(source->dictionary, operation->signature));
    json_put(object, "captured_at", capture_json(source, suspect));
    array_for_each(clue, &suspect->evidence)
        json_array_append_new(evidence, json_text(clue_words(*clue)));
    json_put(object, "evidence", evidence);
    array_for_each(finding, &suspect->findings)
        json_array_append_new(findings, finding_json(source, finding));
    json_put(object, "findings", findings);
    json_put_rerun(object, incident, suspect, &source->arena);
    return object;
}

static json_t *reporter_json(struct json_source *source, const struct diagnosis *diagnosis)
{
    const struct trace_operation *call = &diagnosis->incident->reported_by;
    if (!call->signature)
        return json_null();
    json_t *object = json_object();
    json_put(object, "text", json_text(reporter_words(diagnosis, &source->arena)));
    json_put(object, "time", json_seconds(call->entered_ns));
    json_put_caller(object, source, trace_signature(source->dictionary, call->signature));
    return object;
}

static json_t *crash_json(struct json_source *source, const struct trace_incident *incident)
{
    if (!incident->signal)
        return json_null();
    const struct trace_thread *thread = trace_thread(source->dictionary, incident->signal_thread);
    json_t *object = json_object();
    json_put(object, "signal", json_count(incident->signal));
    json_put(object, "name", json_text(words_signal(&source->arena, incident->signal)));
    json_put(object, "address", json_address(incident->signal_address));
    json_put(object, "thread", json_count(thread->tid));
    json_put(object, "thread_name", json_text(thread->name));
    json_put_site(object, source, incident->signal_site);
    return object;
}

static json_t *thread_json(struct json_source *source, const struct trace_thread_state *state)
{
    const struct trace_thread *thread = trace_thread(source->dictionary, state->thread);
    json_t *last = state->last.signature ? json_object() : json_null();
    if (state->last.signature) {
        json_put(last, "time", json_seconds(state->last.entered_ns));
        json_put(last, "in_flight", json_boolean(!state->last.returned_ns));
        json_put_call(last, source, state->last.signature);
    }
    return json_pack("{so so so}", "thread", json_count(thread->tid), "thread_name",
                     json_text(thread->name), "last", last);
}

static json_t *health_json(const struct trace_health *health)
{
    json_t *object = json_object(), *xids = json_array();
    array_for_each(xid, &health->xids)
        json_array_append_new(xids, json_count(*xid));
    json_put(object, "device", json_count(health->device));
    json_put(object, "xids", xids);
    json_put(object, "corrected_errors", json_count_if(health->has_ecc, health->corrected_errors));
    json_put(object, "uncorrected_errors",
             json_count_if(health->has_ecc, health->uncorrected_errors));
    json_put(
        object, "earlier_uncorrected_errors",
        json_count_if(health->has_ecc && health->has_baseline, health->earlier_uncorrected_errors));
    json_put(object, "remapped_rows", json_count_if(health->has_rows, health->remapped_rows));
    json_put(object, "remap_pending", json_boolean(health->remap_pending));
    json_put(object, "remap_failed", json_boolean(health->remap_failed));
    json_put(object, "celsius", json_count_or_null(health->celsius));
    return object;
}

static json_t *exception_json(struct json_source *source, const struct trace_exception *exception)
{
    if (!exception)
        return json_null();
    json_t *object = json_object();
    json_put(object, "type", json_text(exception->type));
    json_put(object, "message", json_text(exception->message));
    json_put(object, "time", json_seconds(exception->time_ns));
    json_put_site(object, source, exception->site);
    return object;
}

static json_t *stack_json(struct json_source *source, const struct trace_stack *stack)
{
    const struct trace_thread *thread = trace_thread(source->dictionary, stack->thread);
    json_t *object = json_object();
    json_put(object, "thread", json_count(thread->tid));
    json_put(object, "thread_name", json_text(thread->name));
    json_put(object, "leads", json_boolean(stack->leads));
    json_put(object, "wait", json_text(wait_name(stack->wait)));
    json_put_site(object, source, stack->site);
    return object;
}

json_t *json_ending(const struct diagnosis *diagnosis)
{
    static const struct trace_incident none;
    const struct ending *ending = &diagnosis->ending;
    const struct trace_incident *incident = ending->incident ? ending->incident : &none;
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &incident->dictionary};
    json_t *object = json_object(), *stacks = json_array();
    array_for_each(stack, &incident->stacks)
        json_array_append_new(stacks, stack_json(&source, stack));
    json_put(object, "exit_status",
             json_count_if(diagnosis->facts.status.exit_status, ending->status));
    json_put(object, "exception", exception_json(&source, ending->exception));
    json_put(object, "quiet_seconds",
             ending->quiet_ns ? json_seconds(ending->quiet_ns) : json_null());
    json_put(object, "cancelled", json_boolean(incident->cancelled_ns));
    json_put(object, "stacks", stacks);
    return object;
}

void json_put_incident(json_t *object, const struct diagnosis *diagnosis)
{
    static const struct trace_incident none;
    const struct trace_incident *incident = diagnosis->incident ? diagnosis->incident : &none;
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &incident->dictionary};
    json_t *suspects = json_array(), *threads = json_array(), *health = json_array();
    array_for_each(suspect, &diagnosis->blame.suspects)
        json_array_append_new(suspects, suspect_json(&source, incident, suspect));
    array_for_each(thread, &incident->threads)
        json_array_append_new(threads, thread_json(&source, thread));
    array_for_each(device, &incident->health)
        json_array_append_new(health, health_json(device));

    json_put(object, "time", diagnosis->incident ? json_seconds(incident->time_ns) : json_null());
    json_put(object, "suspects", suspects);
    json_put(object, "occurrence", json_count_or_null(diagnosis->occurrence));
    json_put_postmortem(object, diagnosis);
    json_put(object, "reported_by",
             diagnosis->incident ? reporter_json(&source, diagnosis) : json_null());
    json_put(object, "hang",
             diagnosis->verdict == VERDICT_HANG
                 ? json_pack("{so}", "threshold_seconds", json_seconds(incident->hang_threshold_ns))
                 : json_null());
    json_put(object, "crash", crash_json(&source, incident));
    json_put(object, "threads", threads);
    json_put(object, "health", health);
}
