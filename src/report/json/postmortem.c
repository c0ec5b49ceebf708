/* Why the kernel failed, as JSON: its assertion, its values and its rerun. */
#include "report/json/parts.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/layout.h"
#include "analyze/values/element.h"
#include "report/words/commands.h"
#include "report/words/fault.h"
#include "report/words/origin.h"
#include "report/words/postmortem.h"
#include "report/words/values.h"
#include "support/demangle.h"
#include "trace/lookup.h"

#include <math.h>

static json_t *assertion_json(const struct trace_assertion *message)
{
    if (!message || !message->condition)
        return json_null();
    json_t *object = json_object();
    json_put(object, "condition", json_text(message->condition));
    json_put(object, "file", json_text(message->file));
    json_put(object, "line", json_count(message->line));
    json_put(object, "function", json_text(message->function));
    json_put(object, "block", json_dimensions(message->block));
    json_put(object, "thread", json_dimensions(message->thread));
    json_put(object, "threads", json_count(message->threads));
    json_put(object, "other_messages", json_count(message->others));
    return object;
}

/* What JSON has no number for is a string. */
static json_t *element_json(const struct trace_values *values, uint64_t value, struct arena *arena)
{
    const struct element_type *type = element_type(values->element);
    if (type->is_float && isfinite(element_as_double(value)))
        return json_real(element_as_double(value));
    if (!type->is_float && (type->is_signed || value <= INT64_MAX))
        return json_integer((json_int_t)value);
    return json_text(element_words(values->element, value, arena));
}

static json_t *whole_json(const struct trace_values *values, struct arena *arena)
{
    json_t *list = values->whole.count ? json_array() : json_null();
    for (size_t i = 0; i < values->whole.count / element_type(values->element)->size; i++) {
        uint64_t value = element_read(values->element, values->whole.items, i);
        json_array_append_new(list, element_json(values, value, arena));
    }
    return list;
}

static json_t *shape_json(const struct trace_layout *layout)
{
    json_t *list = layout->type ? json_array() : json_null();
    array_for_each(size, &layout->shape)
        json_array_append_new(list, json_count(*size));
    return list;
}

static json_t *index_json(const struct trace_values *values, uint64_t position)
{
    json_t *list = values->layout.type ? json_array() : json_null();
    uint64_t index[TRACE_MAX_DIMENSIONS];
    layout_index(&values->layout, values->first + position, index);
    for (size_t i = 0; i < values->layout.shape.count; i++)
        json_array_append_new(list, json_count(index[i]));
    return list;
}

static json_t *values_json(const struct trace_values *values, bool guilty, struct arena *arena)
{
    json_t *object = json_object(), *outliers = json_array();
    array_for_each(outlier, &values->outliers) {
        json_array_append_new(outliers,
                              json_pack("{so so so}", "position", json_count(outlier->position),
                                        "index", index_json(values, outlier->position), "value",
                                        element_json(values, outlier->value, arena)));
    }
    bool has_range = values->element && values->outlier_count < values->count;
    json_put(object, "text", json_text(values_sentence(values, arena)));
    json_put(object, "looks_guilty", json_boolean(guilty));
    json_put(object, "parameter", json_count_or_null(values->parameter));
    json_put(object, "offset", json_count(values->offset));
    json_put(object, "address", json_address(values->address));
    json_put(object, "type",
             json_text(values->element ? element_type(values->element)->name : NULL));
    json_put(object, "shape", shape_json(&values->layout));
    json_put(object, "type_is_guess", json_boolean(values->element_is_guess));
    json_put(object, "resembles",
             json_text(values->resembles ? element_type(values->resembles)->name : NULL));
    json_put(object, "count", json_count(values->count));
    json_put(object, "count_is_guess", json_boolean(values->count_is_guess));
    json_put(object, "cut_short", json_boolean(values->cut_short));
    json_put(object, "may_have_changed", json_boolean(values->changed));
    json_put(object, "min", has_range ? element_json(values, values->least, arena) : json_null());
    json_put(object, "max",
             has_range ? element_json(values, values->greatest, arena) : json_null());
    json_put(object, "nans", json_count(values->nans));
    json_put(object, "infinities", json_count(values->infinities));
    json_put(object, "outlier_count", json_count(values->outlier_count));
    json_put(object, "outliers", outliers);
    json_put(object, "all", whole_json(values, arena));
    return object;
}

static json_t *frames_json(const struct trace_instruction *instruction, struct arena *arena)
{
    json_t *frames = json_array();
    array_for_each(frame, &instruction->frames) {
        json_array_append_new(frames,
                              json_pack("{so so so so}", "function",
                                        json_text(name_demangle(arena, frame->function)), "file",
                                        json_text(frame->file), "line", json_count(frame->line),
                                        "source", json_text(frame->source)));
    }
    return frames;
}

static json_t *instruction_json(const struct trace_instruction *instruction, struct arena *arena)
{
    if (!instruction->exception)
        return json_null();
    json_t *object = json_object();
    bool has_warp = instruction->threads;
    json_put(object, "exception", json_text(instruction->exception));
    json_put(object, "function", json_text(name_demangle(arena, instruction->function)));
    json_put(object, "offset", json_count(instruction->offset));
    json_put(object, "block", has_warp ? json_dimensions(instruction->block) : json_null());
    json_put(object, "thread", has_warp ? json_dimensions(instruction->thread) : json_null());
    json_put(object, "threads", json_count_or_null(instruction->threads));
    json_put(object, "frames", frames_json(instruction, arena));
    return object;
}

static json_t *rerun_json(const struct trace_incident *incident, const struct trace_rerun *rerun,
                          struct arena *arena)
{
    json_t *object = json_object();
    json_put(object, "outcome", json_text(rerun_verdict(rerun, incident)));
    json_put(object, "text", json_text(rerun_sentence(rerun, incident, arena)));
    json_put(object, "obstacle", json_text(rerun->obstacle));
    json_put(object, "error", json_count_or_null(rerun->alone.error));
    json_put(object, "failed_first",
             json_boolean(rerun->in_order.outcome == GTRACE_OUTCOME_FAILED));
    json_put(object, "assertion", assertion_json(&rerun->assertion));
    json_put(object, "instruction", instruction_json(&rerun->instruction, arena));
    return object;
}

void json_put_rerun(json_t *object, const struct trace_incident *incident,
                    const struct suspect *suspect, struct arena *arena)
{
    const struct trace_rerun *rerun = suspect->rerun;
    json_t *buffers = json_array();
    json_put(object, "buffers", buffers);
    json_put(object, "rerun", rerun ? rerun_json(incident, rerun, arena) : json_null());
    if (!rerun)
        return;
    const struct trace_values *guilty = suspect_guilty_values(suspect, incident);
    array_for_each(values, &rerun->values)
        json_array_append_new(buffers, values_json(values, values == guilty, arena));
}

static json_t *postmortem_json(const struct diagnosis *diagnosis)
{
    if (!diagnosis->incident || !diagnosis->incident->postmortem.policy)
        return json_null();
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct trace_postmortem *postmortem = &diagnosis->incident->postmortem;
    json_t *object = json_object();
    json_put(object, "policy", json_text(postmortem->policy));
    json_put(object, "trouble", json_text(postmortem->trouble));
    json_put(object, "remark", json_text(postmortem_remark(diagnosis, &arena)));
    json_put(object, "capsule", json_text(postmortem->capsule));
    json_put(object, "capsule_bytes", json_count_or_null(postmortem->capsule_bytes));
    json_put(object, "no_capsule_because", json_text(postmortem->unkept));
    json_put(object, "replay_command", json_text(command_to_replay(diagnosis, &arena)));
    return object;
}

static json_t *site_json(const struct trace_incident *incident, uint32_t site)
{
    if (!site)
        return json_null();
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &incident->dictionary};
    json_t *object = json_object();
    json_put_site(object, &source, site);
    return object;
}

static json_t *access_json(const struct diagnosis *diagnosis)
{
    static const char *const kinds[] = {NULL,     "page",  "misaligned",
                                        "shared", "stack", "out-of-range"};
    static const char *const accesses[] = {NULL, "read", "write", "atomic"};
    CLEANUP(arena_deinit) struct arena arena = {0};
    const char *text = access_words(diagnosis, &arena);
    if (!text)
        return json_null();
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_fault *fault = &incident->fault;
    const char *kernel = trace_kernel(&incident->dictionary, fault->kernel)->name;
    json_t *object = json_object();
    json_put(object, "text", json_text(text));
    json_put(object, "kind", json_text(kinds[fault->kind]));
    json_put(object, "direction", json_text(accesses[fault->access]));
    json_put(object, "address", json_address(fault->address));
    json_put(object, "kernel", json_text(name_demangle(&arena, kernel)));
    json_put(object, "offset", kernel ? json_count(fault->offset) : json_null());
    json_put(object, "frames", frames_json(&incident->postmortem.instruction, &arena));
    json_put(object, "freed", site_json(incident, diagnosis->place.freed_site));
    return object;
}

static json_t *links_json(const struct trace_incident *incident, const struct trace_origin *origin)
{
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &incident->dictionary};
    json_t *links = json_array();
    array_for_each(link, &origin->links) {
        json_t *object = json_object();
        json_put_call(object, &source, link->signature);
        json_put(object, "operations_before", json_count(link->distance));
        json_array_append_new(links, object);
    }
    return links;
}

static json_t *values_or_null(const struct trace_values *values, struct arena *arena)
{
    return values->count ? values_json(values, false, arena) : json_null();
}

static json_t *origin_json(const struct diagnosis *diagnosis)
{
    const struct trace_origin *origin = diagnosis->origin;
    if (!origin)
        return json_null();
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *object = json_object(), *inputs = json_array();
    array_for_each(input, &origin->inputs)
        json_array_append_new(inputs, values_json(input, false, &arena));
    json_put(object, "kind", json_text(origin_kind_name(origin->kind)));
    json_put(object, "text", json_text(origin_words(diagnosis, &arena)));
    json_put(object, "limit", json_text(origin_limit_name(origin->limit)));
    json_put(object, "work", links_json(diagnosis->incident, origin));
    json_put(object, "inputs", inputs);
    json_put(object, "result", values_or_null(&origin->result, &arena));
    json_put(object, "allocated", site_json(diagnosis->incident, origin->site));
    json_put(object, "checked", values_or_null(&origin->checked, &arena));
    json_put(object, "tensors_matched", json_count(origin->matched));
    return object;
}

void json_put_postmortem(json_t *object, const struct diagnosis *diagnosis)
{
    json_put(object, "access", access_json(diagnosis));
    json_put(object, "assertion",
             assertion_json(diagnosis->assertion_is_from_rerun ? NULL : diagnosis->assertion));
    json_put(object, "postmortem", postmortem_json(diagnosis));
    json_put(object, "origin", origin_json(diagnosis));
}
