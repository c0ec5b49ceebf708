/* Hashing and searching a buffer on the GPU, since a model's weights are too many to fetch. */
#ifndef GTRACE_CAPSULE_SCAN_H
#define GTRACE_CAPSULE_SCAN_H

#include "analyze/flow/sought.h"

#define SCAN_KERNEL "gtrace_scan"

enum {
    SCAN_THREADS = 256,
    SCAN_VARIETY = 13, /* of stand-ins, since a constant would make a variance zero */
};

struct digest {
    uint64_t hash;
    uint64_t hits;          /* elements that match the pattern */
    uint64_t replaced_hash; /* the hash if stand-ins were in their places */
};

/* The kernel's parameter. */
struct scan {
    uint64_t address;
    uint64_t count;
    struct pattern pattern;
    struct stand_in stand_in;
    uint64_t replaces; /* not 0 if the stand-ins are to be written */
    uint64_t digests;  /* SCAN_THREADS of them, to which each block's threads add their parts */
};

extern const char scan_code[];

#endif
