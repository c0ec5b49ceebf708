/* A finding in whole sentences, which name its places where their lines are known. */
#ifndef GTRACE_REPORT_WORDS_FINDINGS_H
#define GTRACE_REPORT_WORDS_FINDINGS_H

#include "analyze/findings/finding.h"

const char *finding_words(const struct finding *finding, struct arena *arena);

#endif
