/* Which memory object lies at each GPU address. Private to this folder, and not thread-safe. */
#ifndef GTRACE_KMD_MAPPINGS_H
#define GTRACE_KMD_MAPPINGS_H

#include "support/array.h"

#include <stdint.h>

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the object */
    uint64_t gpus;   /* a bit for each that can reach it */
    uint64_t object; /* its key */
    uint64_t serial; /* tells it from a later object with that key; 0 if it is not to be read */
};

/* In rising order, and none overlap. On the heap, so that it holds only what is mapped. */
typedef ARRAY(struct mapping) mapping_table;

/* Replaces what was there, unless that is the same memory, which more GPUs can now reach. */
void mappings_add(mapping_table *table, struct mapping mapping);

/* These GPUs no longer reach the range. */
void mappings_remove(mapping_table *table, uint64_t start, uint64_t end, uint64_t gpus);

/* NULL if nothing is mapped there. */
const struct mapping *mappings_find(const mapping_table *table, uint64_t address);

#endif
