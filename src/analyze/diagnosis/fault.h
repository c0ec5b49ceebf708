/* The driver's record of a fault, in words. Safe on any decoded incident. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_FAULT_H
#define GTRACE_ANALYZE_DIAGNOSIS_FAULT_H

#include "analyze/diagnosis/diagnosis.h"

/* Sets the diagnosis's place and its sentence on the access, once it has its blame. */
void diagnose_access(struct diagnosis *diagnosis, struct arena *arena);

#endif
