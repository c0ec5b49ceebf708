/* The structs that libraries attach to NVTX ranges, read by the schemas that they registered. */
#ifndef GTRACE_RECORD_ADAPTERS_NVTX_PAYLOAD_H
#define GTRACE_RECORD_ADAPTERS_NVTX_PAYLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NVTX's nvtxPayloadData_t. All zeros is none. */
struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const void *data;
};

/* Takes an nvtxPayloadSchemaAttr_t, and gives its id. Thread-safe, as are the others. */
uint64_t nvtx_schema_register(const void *attributes);

/* False if the payload has no integer of this name. A signed one is widened with its sign. */
bool nvtx_payload_number(const struct nvtx_payload *payload, const char *name, uint64_t *value);

/* NULL if it has no registered string of this name, and "" for a null handle. */
const char *nvtx_payload_text(const struct nvtx_payload *payload, const char *name);

#endif
