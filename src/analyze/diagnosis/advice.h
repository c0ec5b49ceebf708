/* What to do next. It reads a diagnosis that is otherwise complete. Private to analysis. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_ADVICE_H
#define GTRACE_ANALYZE_DIAGNOSIS_ADVICE_H

#include "analyze/diagnosis/diagnosis.h"

/* One line, or NULL. */
const char *advice_for(const struct diagnosis *diagnosis, struct arena *arena);

#endif
