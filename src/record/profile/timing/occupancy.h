/* Theoretical occupancy: how many of an SM's warps a launch can keep resident. Pure. */
#ifndef GTRACE_RECORD_PROFILE_TIMING_OCCUPANCY_H
#define GTRACE_RECORD_PROFILE_TIMING_OCCUPANCY_H

#include <stdint.h>

/* Of one SM, as cuDeviceGetAttribute gives them. */
struct sm_limits {
    int compute_major;
    int threads;
    int blocks;
    int registers;
    int shared_bytes;
    int reserved_shared_bytes; /* that the driver adds to each block's */
};

/* In 0.01%. 0 when a limit is unknown or no block fits. */
uint32_t occupancy_of(const struct sm_limits *sm, uint32_t block_threads, uint32_t thread_registers,
                      uint32_t block_shared_bytes);

#endif
