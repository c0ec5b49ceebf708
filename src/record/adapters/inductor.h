/* What torch.compile's generated file and its compiled graph say of a kernel. */
#ifndef GTRACE_RECORD_ADAPTERS_INDUCTOR_H
#define GTRACE_RECORD_ADAPTERS_INDUCTOR_H

#include "record/stack/compiled.h"

/* The adapter's describe_compiled hook. */
void inductor_describe(struct compiled *compiled, const struct python_stack *stack);

#endif
