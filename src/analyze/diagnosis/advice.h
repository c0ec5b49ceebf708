/* What to do next. Both read a diagnosis that is otherwise complete. Private to analysis. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_ADVICE_H
#define GTRACE_ANALYZE_DIAGNOSIS_ADVICE_H

#include "analyze/diagnosis/diagnosis.h"

/* One line, or NULL. */
const char *advice_for(const struct diagnosis *diagnosis, struct arena *arena);

/* A command that runs the program again with its suspects checked; NULL where it would not help. */
const char *sanitizer_command_for(const struct diagnosis *diagnosis, struct arena *arena);

#endif
