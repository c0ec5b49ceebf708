#include "analyze/blame/reruns.h"

#include "analyze/incident/assertion.h"
#include "analyze/values/suspicion.h"
#include "support/map.h"
#include "trace/errors.h"
#include "trace/lookup.h"

uint32_t suspect_node_number(const struct suspect *suspect)
{
    /* A graph that was launched from the GPU is not the operation's own. */
    if (suspect->from_device)
        return UINT32_MAX;
    return suspect->node ? (uint32_t)(suspect->node - suspect->graph->nodes.items) + 1 : 0;
}

uint64_t rerun_key(uint64_t operation, uint32_t node)
{
    return hash_mix(hash_mix(0, operation), node);
}

void reruns_attach(struct blame *blame, const struct trace_incident *incident)
{
    CLEANUP(map_deinit) struct map by_key = {0};
    array_for_each(rerun, &incident->postmortem.reruns)
        map_put_pointer(&by_key, rerun_key(rerun->operation, rerun->node), rerun);
    array_for_each(suspect, &blame->suspects) {
        suspect->rerun = map_get_pointer(
            &by_key, rerun_key(suspect->operation->id, suspect_node_number(suspect)));
    }
}

static bool fails_with_no_assert(const struct trace_rerun *rerun)
{
    return rerun && !rerun->obstacle && rerun->alone.outcome == GTRACE_OUTCOME_FAILED &&
           rerun->alone.error != ERROR_ASSERT && !rerun->assertion.condition;
}

uint32_t suspect_error(const struct suspect *suspect, const struct trace_incident *incident)
{
    if (!assertion_ended_otherwise(incident) || fails_with_no_assert(suspect->rerun))
        return incident->error;
    const struct trace_kernel *kernel =
        trace_kernel(&incident->dictionary, suspect->signature->kernel);
    return kernel->assertion == GTRACE_ASSERTION_ABSENT ? incident->error : ERROR_ASSERT;
}

const struct trace_values *suspect_guilty_values(const struct suspect *suspect,
                                                 const struct trace_incident *incident)
{
    return suspect->rerun ? values_most_guilty(suspect->rerun, suspect_error(suspect, incident))
                          : NULL;
}

static bool failed_in_same_place(struct trace_attempt attempt)
{
    return attempt.outcome == GTRACE_OUTCOME_FAILED && !attempt.elsewhere;
}

bool attempt_matches(struct trace_attempt attempt, const struct trace_incident *incident)
{
    return failed_in_same_place(attempt) &&
           (attempt.error == incident->error ||
            (attempt.error == ERROR_ASSERT && assertion_ended_otherwise(incident)));
}

bool rerun_matches(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    if (!rerun || !failed_in_same_place(rerun->alone))
        return false;
    /* Either run's assert may have ended as another error. */
    if (rerun->assertion.condition && incident->assertion.condition)
        return assertion_is_same(&rerun->assertion, &incident->assertion);
    return rerun->alone.error == incident->error;
}

bool rerun_reproduces(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    return rerun_matches(rerun, incident) && !rerun->obstacle;
}

bool rerun_is_telling(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    return !rerun->obstacle || assertion_is_same(&rerun->assertion, &incident->assertion);
}

bool rerun_failed_both_ways(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    return rerun_matches(rerun, incident) && attempt_matches(rerun->in_order, incident);
}

/*
 * Innocent work can fail alone, on buffers that were recycled, and in order, on inputs that its
 * stream had already changed. So it must fail both ways, or be the only one to fail at all.
 */
struct lead reruns_single_out(const struct blame *blame, const struct trace_incident *incident)
{
    const struct trace_rerun *first = blame->suspects.count ? blame->suspects.items->rerun : NULL;
    if (!rerun_matches(first, incident) || !rerun_is_telling(first, incident))
        return (struct lead){0};
    bool all_others_passed = true;
    for (size_t i = 1; i < blame->suspects.count; i++) {
        const struct trace_rerun *other = blame->suspects.items[i].rerun;
        if (rerun_failed_both_ways(other, incident) && rerun_is_telling(other, incident))
            return (struct lead){0};
        all_others_passed &=
            other && !other->obstacle && other->alone.outcome == GTRACE_OUTCOME_PASSED;
    }
    if (all_others_passed)
        return (struct lead){.kind = LEAD_ONLY_IT_FAILED};
    return (struct lead){.kind = rerun_failed_both_ways(first, incident) ? LEAD_IT_FAILED_FIRST
                                                                         : LEAD_NONE};
}

const char *rerun_verdict(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    static const char *const names[] = {
        [GTRACE_OUTCOME_NOT_RUN] = "not-run",
        [GTRACE_OUTCOME_PASSED] = "passed",
        [GTRACE_OUTCOME_FAILED] = "other-failure",
        [GTRACE_OUTCOME_TIMED_OUT] = "timed-out",
    };
    if (rerun->obstacle)
        return "not-replayable";
    if (rerun_matches(rerun, incident))
        return "reproduced";
    if (!rerun->alone.outcome && rerun->in_order.outcome == GTRACE_OUTCOME_PASSED)
        return names[GTRACE_OUTCOME_PASSED];
    return names[rerun->alone.outcome];
}

bool reruns_all_passed(const struct blame *blame)
{
    array_for_each(suspect, &blame->suspects) {
        const struct trace_rerun *rerun = suspect->rerun;
        if (!rerun || rerun->obstacle || rerun->alone.outcome != GTRACE_OUTCOME_PASSED ||
            rerun->in_order.outcome == GTRACE_OUTCOME_FAILED)
            return false;
    }
    return blame->suspects.count > 0;
}
