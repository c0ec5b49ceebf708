/* Whether a stack is a compiler's, an autotuner's or a data loader's. Any id is safe. Thread-safe.
 */
#ifndef GTRACE_ANALYZE_STEPS_ACTIVITY_H
#define GTRACE_ANALYZE_STEPS_ACTIVITY_H

#include "trace/model.h"

enum activity_kind {
    ACTIVITY_OTHER,
    ACTIVITY_LOADING_DATA,
    ACTIVITY_LOADING_KERNELS,
    ACTIVITY_COMPILING,
    ACTIVITY_TUNING,
};

enum compiler {
    COMPILER_OTHER,
    COMPILER_TRITON,
    COMPILER_TORCH,
    COMPILER_XLA,
    COMPILER_CUDNN,
    COMPILER_COUNT,
};

struct activity {
    enum activity_kind kind;
    enum compiler compiler;
    bool may_be_trial; /* a call that is an autotuner's if one of the autotuner's own follows */
};

/* Of a driver call, or of a look at the host. */
struct activity activity_of(const struct trace_dictionary *dictionary,
                            const struct trace_signature *signature);

#endif
