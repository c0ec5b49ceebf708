/* The two runtime API calls whose meaning does not show in the driver's callbacks. */
#ifndef GTRACE_RECORD_CUPTI_RUNTIME_H
#define GTRACE_RECORD_CUPTI_RUNTIME_H

#include <cupti.h>
#include <stdbool.h>

/* Whether runtime_dispatch() has a use for this callback id. */
bool runtime_wants(uint32_t callback_id);

void runtime_dispatch(uint32_t callback_id, const CUpti_CallbackData *data);

#endif
