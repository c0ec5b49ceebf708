/* The driver's own explanations of its errors, from CUDA 12.9 on. */
#ifndef GTRACE_RECORD_CUDA_DRIVER_LOG_H
#define GTRACE_RECORD_CUDA_DRIVER_LOG_H

#include <stdint.h>

/* Call once, after driver_load(). */
void driver_log_start(void);

/* The calling thread's latest message, if it is not older than this; otherwise NULL. */
const char *driver_log_since(uint64_t time_ns);

#endif
