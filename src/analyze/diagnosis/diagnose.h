/* Works out the diagnosis of one trace. Pure. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSE_H
#define GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSE_H

#include "analyze/diagnosis/diagnosis.h"

void diagnose(struct diagnosis *diagnosis, const struct trace_facts *facts, struct arena *arena);

#endif
