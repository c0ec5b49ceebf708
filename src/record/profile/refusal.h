/* Why a profile tier cannot be had, in the user's words. Needs no CUDA headers. Thread-safe. */
#ifndef GTRACE_RECORD_PROFILE_REFUSAL_H
#define GTRACE_RECORD_PROFILE_REFUSAL_H

#include <stdbool.h>

struct refusal {
    char reason[200];
    const char *remedy; /* static */
    int result;         /* CUPTI's, if it refused; otherwise 0 */
};

/* Each fills in the refusal and returns false, for the caller to pass on. */
bool refuse(struct refusal *refusal, const char *reason, const char *remedy);
bool refuse_missing_function(struct refusal *refusal, const char *function);
bool refuse_out_of_memory(struct refusal *refusal);

/* True for CUPTI_SUCCESS. Any other result of the function is a refusal. */
bool cupti_allowed(struct refusal *refusal, const char *function, int result);

#endif
