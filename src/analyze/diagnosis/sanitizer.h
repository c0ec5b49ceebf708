/* The compute-sanitizer command that a report suggests. Private to analysis. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_SANITIZER_H
#define GTRACE_ANALYZE_DIAGNOSIS_SANITIZER_H

#include "analyze/diagnosis/diagnosis.h"

/* A command that runs the program again with its suspects checked; NULL where it would not help. */
const char *sanitizer_command_for(const struct diagnosis *diagnosis, struct arena *arena);

#endif
