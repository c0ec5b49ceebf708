#include "report/words/origin.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "analyze/values/element.h"
#include "report/words/nans.h"
#include "report/words/things.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_INPUTS = 3,
    MAX_LEAD_UP = 3,
};

static const struct {
    const char *name;
    const char *reason;
} limits[] = {
    [GTRACE_LIMIT_HISTORY] = {"history", "it is older than the calls that gtrace keeps"},
    [GTRACE_LIMIT_OPTIMIZER] = {"optimizer", "the optimizer has changed what earlier work read"},
    [GTRACE_LIMIT_COLLECTIVE] = {"collective", "a collective comes before, and is never run again"},
    [GTRACE_LIMIT_UNKNOWN_WORK] =
        {"unknown-work", "the record does not say enough of the work or the buffers before"},
    [GTRACE_LIMIT_INPUTS] = {"inputs", "what the work before it read is gone"},
    [GTRACE_LIMIT_DIFFERS] = {"differs",
                              "run again, the earlier work does not give the job's results"},
    [GTRACE_LIMIT_ROOM] = {"room", "the GPU had too little free memory"},
    [GTRACE_LIMIT_TIME] = {"time", "the time ran out"},
    [GTRACE_LIMIT_FAILURE] = {"failure", "the earlier work could not be run again"},
};

const char *origin_kind_name(uint32_t kind)
{
    static const char *const names[] = {NULL, "made", "uploaded", "unwritten", "refilled", "held"};
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

const char *origin_limit_name(uint32_t limit)
{
    return limit < COUNT_OF(limits) ? limits[limit].name : NULL;
}

static const struct trace_signature *call_of(const struct diagnosis *diagnosis, size_t link)
{
    const struct trace_origin *origin = diagnosis->origin;
    return trace_signature(&diagnosis->incident->dictionary,
                           link < origin->links.count ? origin->links.items[link].signature : 0);
}

uint32_t origin_site(const struct diagnosis *diagnosis)
{
    const struct trace_origin *origin = diagnosis->origin;
    if (!origin || !origin->kind)
        return 0;
    bool is_tensors = origin->kind == GTRACE_ORIGIN_UNWRITTEN || origin->kind == GTRACE_ORIGIN_HELD;
    return is_tensors ? origin->site : call_of(diagnosis, 0)->site;
}

static const struct trace_values *guilty_of(const struct diagnosis *diagnosis)
{
    return suspect_guilty_values(diagnosis->culprit, diagnosis->incident);
}

bool origin_is_of_index(const struct diagnosis *diagnosis)
{
    const struct trace_values *guilty = guilty_of(diagnosis);
    return guilty && guilty->outliers.count && !element_type(guilty->element)->is_float;
}

/* "24", "the NaN" or "the infinity". */
static const char *value_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_values *result = &diagnosis->origin->result, *guilty = guilty_of(diagnosis);
    if (origin_is_of_index(diagnosis))
        return element_words(guilty->element, guilty->outliers.items->value, arena);
    if (!result->outliers.count && guilty)
        return guilty->nans ? "the NaN" : "the infinity";
    if (!result->outliers.count)
        return "the bad value";
    return words_format(arena, "the %s",
                        element_words(result->element, result->outliers.items->value, arena));
}

static const char *type_words(const struct trace_values *values, struct arena *arena)
{
    const char *layout = layout_words(&values->layout, arena);
    return layout ? layout : values->element ? element_type(values->element)->name : NULL;
}

/* "the float32 [4, 32] tensor", "the int64 buffer" or "a buffer". */
static const char *tensor_words(const struct trace_values *values, struct arena *arena)
{
    const char *type = type_words(values, arena);
    return type ? words_format(arena, "the %s %s", type, values->layout.type ? "tensor" : "buffer")
                : "a buffer";
}

/* "[2, 0] and 15 more" or "element 64". */
static const char *position_words(const struct trace_values *values, struct arena *arena)
{
    uint64_t position = values->outliers.items->position;
    const char *first = values->layout.type ? layout_index_words(&values->layout, position, arena)
                                            : words_format(arena, "element %" PRIu64, position);
    if (values->outlier_count < 2)
        return first;
    return words_format(arena, "%s and %s%s more", first, values->cut_short ? "at least " : "",
                        words_count(arena, values->outlier_count - 1));
}

/* ", at [2, 0] of the float32 [4, 32] tensor", or as much of it as is known. */
static const char *place_words(const struct trace_values *values, struct arena *arena)
{
    if (!values->outliers.count || values->count == 1)
        return "";
    return words_format(arena, ", at %s of %s", position_words(values, arena),
                        tensor_words(values, arena));
}

static const char *range_words(const struct trace_values *values, struct arena *arena)
{
    const char *least = element_words(values->element, values->least, arena);
    if (values->outlier_count >= values->count)
        return "NaN";
    const char *range = values->least == values->greatest
                            ? least
                            : words_format(arena, "%s to %s", least,
                                           element_words(values->element, values->greatest, arena));
    return words_format(arena, "%s%s%s", range, values->nans ? " and NaN" : "",
                        values->cut_short ? " at its start" : "");
}

static const char *inputs_words(const struct trace_origin *origin, struct arena *arena)
{
    const char *list = "";
    size_t count = origin->inputs.count < MAX_INPUTS ? origin->inputs.count : MAX_INPUTS;
    for (size_t i = 0; i < count; i++) {
        const struct trace_values *input = &origin->inputs.items[i];
        const char *type = type_words(input, arena);
        list = words_join(
            arena, list, i + 1 == count ? " and " : ", ",
            words_format(arena, "%s (%s)", range_words(input, arena), type ? type : "bytes"));
    }
    return count ? words_format(arena, ", from values of %s", list) : "";
}

static const char *operator_words(const struct diagnosis *diagnosis, size_t link,
                                  struct arena *arena)
{
    return words_operator(arena, &diagnosis->incident->dictionary, call_of(diagnosis, link));
}

static const char *at_line(const struct diagnosis *diagnosis, uint32_t site, struct arena *arena)
{
    return words_at_source(arena, &diagnosis->incident->dictionary, site);
}

static const char *link_words(const struct diagnosis *diagnosis, size_t link, struct arena *arena)
{
    return words_format(arena, "%s%s", operator_words(diagnosis, link, arena),
                        at_line(diagnosis, call_of(diagnosis, link)->site, arena));
}

static const char *earlier_words(const struct trace_origin *origin, struct arena *arena)
{
    uint64_t distance = origin->links.count ? origin->links.items->distance : 0;
    return distance > 1 ? words_format(arena, "%s operations earlier", words_count(arena, distance))
                        : "just before";
}

static const char *kept_words(const struct trace_origin *origin, struct arena *arena)
{
    if (!origin->turns)
        return "";
    return words_format(arena, ", and kept while the failed line ran %s",
                        origin->turns > 1
                            ? words_format(arena, "%s times", words_count(arena, origin->turns))
                            : "once");
}

static const char *held_words(const struct diagnosis *diagnosis, const char *value,
                              struct arena *arena)
{
    const struct trace_origin *origin = diagnosis->origin;
    const char *tensor = tensor_words(&origin->result, arena);
    uint64_t failed_ns = diagnosis->incident->time_ns;
    if (origin->is_optimizers)
        return words_format(
            arena,
            "%s was already in the weights or the optimizer's state, in %s that was made here",
            value, tensor);
    const char *left = origin->links.count ? words_format(arena, ", as %s left it %s",
                                                          link_words(diagnosis, 0, arena),
                                                          earlier_words(origin, arena))
                                           : "";
    return words_format(
        arena, "%s goes back to %s%s. That was made %s before the fault%s", value, tensor, left,
        words_duration(arena, failed_ns > origin->time_ns ? failed_ns - origin->time_ns : 0),
        kept_words(origin, arena));
}

static const char *claim_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_origin *origin = diagnosis->origin;
    const char *value = value_words(diagnosis, arena);
    switch (origin->kind) {
    case GTRACE_ORIGIN_MADE:
        return words_format(arena, "%s was made %s by %s%s%s%s", value,
                            earlier_words(origin, arena), operator_words(diagnosis, 0, arena),
                            place_words(&origin->result, arena), inputs_words(origin, arena),
                            kept_words(origin, arena));
    case GTRACE_ORIGIN_UPLOADED:
        return words_format(arena, "%s %s from the host, in a copy %s%s%s", value,
                            origin->is_inferred ? "seems to have come" : "came",
                            earlier_words(origin, arena), place_words(&origin->result, arena),
                            kept_words(origin, arena));
    case GTRACE_ORIGIN_UNWRITTEN:
        return words_format(arena,
                            "%s comes from a leftover in %s: no recorded work wrote that part of "
                            "it after it was made",
                            value, tensor_words(&origin->result, arena));
    case GTRACE_ORIGIN_REFILLED:
        return words_format(arena,
                            "the host overwrote a pinned buffer while a copy from it was still "
                            "queued, so the GPU got the later contents. The copy was enqueued %s",
                            earlier_words(origin, arena));
    default:
        return held_words(diagnosis, value, arena);
    }
}

const char *origin_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (!diagnosis->origin || !diagnosis->origin->kind)
        return NULL;
    return words_capital(arena, claim_words(diagnosis, arena));
}

const char *origin_lead_up_sentence(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_origin *origin = diagnosis->origin;
    const char *list = "", *previous = "";
    for (size_t i = 1; origin && i < origin->links.count && i <= MAX_LEAD_UP; i++) {
        const char *link = link_words(diagnosis, i, arena);
        /* One operator may take several kernels. */
        if (strcmp(link, previous) != 0)
            list = words_join(arena, list, ", after ", link);
        previous = link;
    }
    return *list ? words_format(arena, "Its input came from %s.", list) : NULL;
}

const char *origin_proof_sentence(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_origin *origin = diagnosis->origin;
    if (!origin || (origin->limit == GTRACE_LIMIT_OPTIMIZER && origin->is_optimizers))
        return NULL;
    if (origin->limit && origin->limit < COUNT_OF(limits))
        return words_format(
            arena, "%s %s: %s.", words_capital(arena, value_words(diagnosis, arena)),
            origin->kind ? "could be followed no further" : "could not be followed back",
            limits[origin->limit].reason);
    if (origin->is_inferred)
        return "That copy's bytes were not kept, but no other recorded work wrote them.";
    if (origin->kind == GTRACE_ORIGIN_UNWRITTEN)
        return "Run again with other leftovers, the result changes with them.";
    return origin->matched ? "Run again from there, the results match the job's memory." : NULL;
}

bool origin_has_checked_tensor(const struct diagnosis *diagnosis)
{
    return diagnosis->origin && diagnosis->origin->checked.outliers.count;
}

const char *origin_checked_sentence(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (!origin_has_checked_tensor(diagnosis))
        return NULL;
    const struct trace_values *checked = &diagnosis->origin->checked;
    return words_format(arena, "It checks %s, which held %s at %s.", tensor_words(checked, arena),
                        element_words(checked->element, checked->outliers.items->value, arena),
                        position_words(checked, arena));
}

/* Whether the watch or the rewind followed a NaN that the failed kernel was given. */
static bool failed_on_nan(const struct diagnosis *diagnosis)
{
    const struct trace_origin *origin = diagnosis->origin;
    const struct trace_values *guilty = diagnosis->culprit ? guilty_of(diagnosis) : NULL;
    uint32_t harm = diagnosis_nans(diagnosis)->origin.harm;
    if (harm == GTRACE_HARM_ASSERT || (harm && guilty && guilty->nans))
        return true;
    return origin && !origin_is_of_index(diagnosis) && (origin->kind || guilty);
}

const char *origin_advice(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_origin *origin = diagnosis->origin;
    const char *line = origin ? at_line(diagnosis, origin_site(diagnosis), arena) : NULL;
    switch (origin ? origin->kind : GTRACE_ORIGIN_NONE) {
    case GTRACE_ORIGIN_MADE:
        return words_format(arena, "Start from %s, which made %s.", link_words(diagnosis, 0, arena),
                            value_words(diagnosis, arena));
    case GTRACE_ORIGIN_UPLOADED:
        return words_format(arena, "Find how %s got into the data that is copied to the GPU%s.",
                            value_words(diagnosis, arena), line);
    case GTRACE_ORIGIN_UNWRITTEN:
        return words_format(
            arena, "Give every element of the memory allocated%s a value before it is used.", line);
    case GTRACE_ORIGIN_REFILLED:
        return words_format(arena,
                            "Wait for the copy%s, with an event, before its pinned buffer is "
                            "written again. Or give each copy a buffer of its own.",
                            line);
    default:
        return failed_on_nan(diagnosis) ? nan_advice(diagnosis, arena) : NULL;
    }
}
