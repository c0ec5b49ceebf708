/*
 * Tells the user of tools that cannot work beside gtrace. CUPTI does not tell its subscriber of a
 * second one, so this looks for the other profilers' own frames. Thread-safe.
 */
#ifndef GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H
#define GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H

#include "record/stack/site.h"
#include "trace/model.h"

void rivals_look_for(const struct trace_dictionary *new_entries);

/* For a call that does not go into the trace. Slow. */
void rivals_look_at(const struct site *site);

/* The driver drops core dumps without a word. The second looks at the environment. */
void rivals_warn_of_core_dumps(const char *asker);
void rivals_check_core_dumps(void);

#endif
