/* A capsule: a fault, with the code and the memory to run its suspects again. gtrace-capsule(5). */
#ifndef GTRACE_CAPSULE_CAPSULE_H
#define GTRACE_CAPSULE_CAPSULE_H

#include "analyze/values/memory_source.h"

#define CAPSULE_MAGIC "\x89GTCAP\r\n"
#define CAPSULE_SUFFIX ".capsule"
#define CAPSULE_MAX_CONTENTS (4ULL << 30)

enum {
    CAPSULE_VERSION = 1,
    CAPSULE_MAGIC_SIZE = 8,
    CAPSULE_HEADER_SIZE = 16,
    CAPSULE_PAGE = 64 * 1024,
    CAPSULE_MAX_MANIFEST = 64 << 20,
    CAPSULE_MAX_CODE = 1 << 30, /* of one cubin, unpacked */
};

/* Whole pages. Runs are in rising order, and do not overlap. */
struct capsule_run {
    uint64_t address;
    uint64_t size;
    const uint8_t *bytes;
};

/* A cubin, packed by itself since few of them are needed at a time. */
struct capsule_code {
    uint32_t number;      /* as in struct trace_kernel */
    const char *variable; /* one that the job may have changed, at an unknown address; or NULL */
    trace_mappings variables; /* those that can be put back, with their names */
    uint64_t size;
    uint64_t packed_size;
    const uint8_t *packed;
};

/* Why an allocation could not be read. */
struct capsule_gap {
    uint64_t address;
    const char *reason; /* follows "memory that": "is managed" */
};

struct capsule {
    const char *gtrace_version;
    uint64_t saved_unix_ns;
    uint32_t markers;      /* enum gtrace_markers */
    uint32_t architecture; /* 90 for sm_90; 0 when unknown */
    struct trace_incident incident;
    ARRAY(struct capsule_code) code;
    ARRAY(struct capsule_run) runs;
    ARRAY(struct capsule_gap) gaps;

    struct arena arena;
    void *contents;
    size_t contents_size;
};

void capsule_deinit(struct capsule *capsule);

/* False, with errno set, if it could not all be written. */
bool capsule_write(const struct capsule *capsule, int file);

/* How many bytes it takes beside its code and memory, at most. */
uint64_t capsule_overhead(const struct capsule *capsule);

/* Reads a zeroed capsule from where the file stands. Gives what is wrong with it, or NULL. */
const char *capsule_read(struct capsule *capsule, int file, uint64_t max_contents);

struct memory_source capsule_memory(const struct capsule *capsule, struct arena *arena);

/* NULL if it has none of that number. */
const struct capsule_code *capsule_code(const struct capsule *capsule, uint32_t number);

/* The cubin and a zero byte, in the arena. NULL if it is damaged. */
void *capsule_unpack(const struct capsule_code *code, struct arena *arena);

#endif
