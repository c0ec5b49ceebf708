/* CUPTI's resource callbacks. No CUDA call may be made from them. */
#ifndef GTRACE_RECORD_CUPTI_RESOURCES_H
#define GTRACE_RECORD_CUPTI_RESOURCES_H

#include <cupti.h>
#include <stdbool.h>

/* Whether resources_dispatch() has a use for this callback id. */
bool resources_wants(uint32_t callback_id);

void resources_dispatch(uint32_t callback_id, const CUpti_ResourceData *data);

#endif
