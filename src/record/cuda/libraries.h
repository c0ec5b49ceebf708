/* Finds NVIDIA's libraries at run time. None is linked. Thread-safe after libraries_load(). */
#ifndef GTRACE_RECORD_CUDA_LIBRARIES_H
#define GTRACE_RECORD_CUDA_LIBRARIES_H

#include <stdbool.h>

/* False, after a notice, if libcuda or libcupti is missing. */
bool libraries_load(void);

/* NULL when this version of the library lacks the symbol. */
void *libraries_cuda_symbol(const char *name);
void *libraries_cupti_symbol(const char *name);

/* Whether the driver may have functions that this libcupti gives no callback for. */
bool libraries_driver_is_newer(void);

#endif
