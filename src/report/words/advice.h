/* What to do next. It never contradicts a fact of the same diagnosis. */
#ifndef GTRACE_REPORT_WORDS_ADVICE_H
#define GTRACE_REPORT_WORDS_ADVICE_H

#include "analyze/diagnosis/diagnosis.h"

/* One line, or NULL. */
const char *advice_for(const struct diagnosis *diagnosis, struct arena *arena);

#endif
