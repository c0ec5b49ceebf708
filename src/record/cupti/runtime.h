/* The two runtime API calls whose meaning does not show in the driver's callbacks. */
#ifndef GTRACE_RECORD_CUPTI_RUNTIME_H
#define GTRACE_RECORD_CUPTI_RUNTIME_H

#include <cupti.h>
#include <stdbool.h>

/* Whether runtime_dispatch() has a use for this callback id. */
bool runtime_wants(uint32_t callback_id);

void runtime_dispatch(uint32_t callback_id, const CUpti_CallbackData *data);

/* These cost every launch, so runtime_wants() leaves them out until some code has failed to load.
 */
bool runtime_is_launch(uint32_t callback_id);

/* For when tracing has stopped, as in a forked child. Takes no lock. */
void runtime_dispatch_untraced(uint32_t callback_id, const CUpti_CallbackData *data);

#endif
