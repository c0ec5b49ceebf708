/* What running the suspects again says of them. It is evidence, and never proof. */
#ifndef GTRACE_ANALYZE_BLAME_RERUNS_H
#define GTRACE_ANALYZE_BLAME_RERUNS_H

#include "analyze/blame/suspect.h"

/* As struct trace_rerun numbers the suspect's node. */
uint32_t suspect_node_number(const struct suspect *suspect);

/* Tells the work of one incident apart. */
uint64_t rerun_key(uint64_t operation, uint32_t node);

/* Sets each suspect's rerun, where the incident has one. */
void reruns_attach(struct blame *blame, const struct trace_incident *incident);

/*
 * The error that it would have raised alone, if it is the culprit. That is the incident's, unless
 * it may have printed an assertion that ended otherwise.
 */
uint32_t suspect_error(const struct suspect *suspect, const struct trace_incident *incident);

/* Those of its values that could explain that error, or NULL. */
const struct trace_values *suspect_guilty_values(const struct suspect *suspect,
                                                 const struct trace_incident *incident);

/* Whether it ended with the fault's own error or assert, and not at another page or instruction. */
bool attempt_matches(struct trace_attempt attempt, const struct trace_incident *incident);

/* Whether it failed alone as the job did: by the assertion if both have one. It may be NULL. */
bool rerun_matches(const struct trace_rerun *rerun, const struct trace_incident *incident);

/* The same, and it lacked nothing. */
bool rerun_reproduces(const struct trace_rerun *rerun, const struct trace_incident *incident);

/* Whether it matches, and was also the first of its stream to fail. */
bool rerun_failed_both_ways(const struct trace_rerun *rerun, const struct trace_incident *incident);

/* Whether its failures count: it lacked nothing, or it tripped the job's own assertion. */
bool rerun_is_telling(const struct trace_rerun *rerun, const struct trace_incident *incident);

/* How the reruns single out the first of the ranked suspects, if they do. */
struct lead reruns_single_out(const struct blame *blame, const struct trace_incident *incident);

/* Whether there are suspects, and each was run again with all it needs and did not fail. */
bool reruns_all_passed(const struct blame *blame);

/* "reproduced", "other-failure", "passed", "timed-out", "not-replayable" or "not-run". */
const char *rerun_verdict(const struct trace_rerun *rerun, const struct trace_incident *incident);

#endif
