/*
 * The parameters of CUPTI's range profiler. They are declared here because its headers came with
 * CUDA 12.6, one of them is C++, and `gtrace doctor` is built without any.
 * tests/unit/test_range_profiler_abi.c checks them against NVIDIA's.
 */
#ifndef GTRACE_RECORD_PROFILE_COUNTERS_RANGE_PROFILER_ABI_H
#define GTRACE_RECORD_PROFILE_COUNTERS_RANGE_PROFILER_ABI_H

#include <stddef.h>
#include <stdint.h>

/* Starts every call's parameters. The size runs to the end of the last field, without padding. */
struct abi_header {
    size_t size;
    void *reserved;
};

#define ABI_SIZE(type, last) (offsetof(type, last) + sizeof(((type *)0)->last))

enum {
    ABI_RANGE_PER_KERNEL = 1,
    ABI_REPLAY_KERNEL = 2,
};

struct abi_chip_name {
    struct abi_header header;
    size_t device;
    const char *name;
};

struct abi_availability {
    struct abi_header header;
    void *context;
    size_t size;
    uint8_t *image;
};

struct abi_host_initialize {
    struct abi_header header;
    int profiler_type; /* 0 is the range profiler */
    const char *chip;
    const uint8_t *availability;
    void *host;
};

/* For the calls that take nothing but a host object or a profiler. */
struct abi_object {
    struct abi_header header;
    void *object;
};

struct abi_add_metrics {
    struct abi_header header;
    void *host;
    const char *const *names;
    size_t count;
};

/* A configuration image, for a host object, or a counter data image, for a profiler. */
struct abi_image {
    struct abi_header header;
    void *object;
    size_t size;
    uint8_t *image;
};

struct abi_enable {
    struct abi_header header;
    void *context;
    void *profiler;
};

struct abi_data_size {
    struct abi_header header;
    void *profiler;
    const char *const *names;
    size_t count;
    size_t max_ranges;
    uint32_t max_tree_nodes;
    size_t size;
};

struct abi_set_config {
    struct abi_header header;
    void *profiler;
    size_t config_size;
    const uint8_t *config;
    size_t data_size;
    uint8_t *data;
    int range_mode;
    int replay_mode;
    size_t max_ranges;
    uint16_t nesting_levels;
    uint16_t min_nesting_level;
    size_t pass;
    uint16_t target_nesting_level;
};

struct abi_stop {
    struct abi_header header;
    void *profiler;
    size_t pass;
    size_t target_nesting_level;
    uint8_t all_passes_done;
};

struct abi_decode {
    struct abi_header header;
    void *profiler;
    size_t ranges_dropped;
};

struct abi_data_info {
    struct abi_header header;
    const uint8_t *data;
    size_t size;
    size_t ranges;
};

struct abi_evaluate {
    struct abi_header header;
    void *host;
    const uint8_t *data;
    size_t size;
    size_t range;
    const char *const *names;
    size_t count;
    double *values;
};

#endif
