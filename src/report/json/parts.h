/* The objects that JSON reports are made of. docs/json.md describes each field. */
#ifndef GTRACE_REPORT_JSON_PARTS_H
#define GTRACE_REPORT_JSON_PARTS_H

#include "analyze/diagnosis/diagnosis.h"
#include "analyze/steps/steps.h"
#include "report/json/json.h"
#include "support/map.h"

enum {
    JSON_SCHEMA = 1
};

/* Turns one dictionary's ids into JSON. Set the dictionary and leave the rest zero. */
struct json_source {
    const struct trace_dictionary *dictionary;
    struct map
        sites; /* to the members that describe each, since thousands of calls may share one */
    struct arena arena;
};

void json_source_deinit(struct json_source *source);

/* Adds location, python, native, borrowed, operator and autograd_node. */
void json_put_site(json_t *object, struct json_source *source, uint32_t site);

/* Adds kind, kernel and the launch's shape. */
void json_put_work(json_t *object, struct json_source *source,
                   const struct trace_signature *signature);

/* Adds the driver call, its thread, stream and device, and its site. */
void json_put_caller(json_t *object, struct json_source *source,
                     const struct trace_signature *signature);

/* Adds both of those. */
void json_put_call(json_t *object, struct json_source *source, uint32_t signature);

/* Adds a suspect's values, rerun and instruction. */
void json_put_rerun(json_t *object, const struct trace_incident *incident,
                    const struct suspect *suspect, struct arena *arena);

/* Adds assertion and postmortem. */
void json_put_postmortem(json_t *object, const struct diagnosis *diagnosis);

/* Adds those two, time, suspects, reported_by, hang, crash, threads and health. */
void json_put_incident(json_t *object, const struct diagnosis *diagnosis);

/* Adds an event's values, by their names. */
void json_put_values(json_t *object, uint32_t kind, const uint64_t *values);

/* These give new references. */
json_t *json_count_or_null(uint64_t count); /* null for 0 */
json_t *json_dimensions(const uint32_t size[3]);
json_t *json_texts(const trace_strings *texts);
json_t *json_refusal(const struct summary *summary); /* null when there was none */
json_t *json_ending(const struct diagnosis *diagnosis);
json_t *json_address_history(const struct summary *summary);

/* The members of a report that need only the incident: all of `gtrace replay --json`. */
json_t *json_failure(const struct diagnosis *diagnosis);

/* All of `gtrace mem --json`, with at most this many holders. */
json_t *json_memory(const struct summary *summary, const struct trace_status *status, size_t most);

/* Null when the trace says nothing of steps. */
json_t *json_step(const struct steady_step *step);
json_t *json_wall_clock(const struct wall_clock *wall);
json_t *json_copies(const struct copies *copies, size_t most);

#endif
