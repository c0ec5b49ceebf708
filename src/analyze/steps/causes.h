/* Prices and words the causes of a phase's idle time. Private to the search for steps. */
#ifndef GTRACE_ANALYZE_STEPS_CAUSES_H
#define GTRACE_ANALYZE_STEPS_CAUSES_H

#include "analyze/steps/phase.h"

/* The phase may be NULL, for none. Its accounts are used up. */
void causes_conclude(struct steady_step *step, struct phase *phase, const struct copies *copies,
                     enum step_framework framework, struct arena *arena);

#endif
