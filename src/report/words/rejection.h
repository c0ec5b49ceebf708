/* What to say of an error that was not sticky. */
#ifndef GTRACE_REPORT_WORDS_REJECTION_H
#define GTRACE_REPORT_WORDS_REJECTION_H

#include "analyze/diagnosis/diagnosis.h"

/* All are NULL if there is no rejection. Otherwise only the last three may be. */
struct rejection_words {
    const char *headline;
    const char *call;        /* introduces the stack of the detail's signature */
    const char *explanation; /* the driver's, where that helps */
    const char *cause;
    const char *advice;
};

struct rejection_words rejection_words_of(const struct diagnosis *diagnosis, struct arena *arena);

#endif
