/* All that repeats from one call to the next. Unchanged once made, and counted by reference. */
#ifndef GTRACE_RECORD_STATE_SIGNATURE_H
#define GTRACE_RECORD_STATE_SIGNATURE_H

#include "record/stack/site.h"
#include "record/state/kernel.h"

enum {
    THREAD_NAME_SIZE = 16
};

struct operation_shape {
    const char *call; /* static */
    uint32_t tid;
    char thread_name[THREAD_NAME_SIZE];
    uint32_t stream; /* its number, or 0 */
    uint32_t context;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    union {
        struct {
            uint16_t registers;
            uint16_t occupancy;
        };
        uint8_t cluster[4]; /* of a LAUNCH; the last is 0 */
    };
    uint32_t device;
    uint32_t flags;
    uint8_t kind;
    uint8_t subject;
    uint8_t memory;
    uint8_t stream_flags;
};

/* One that is only passed to an exporter may be a plain variable, with no key and no references. */
struct signature {
    struct kernel *kernel; /* may be NULL */
    struct site *site;     /* likewise */
    uint64_t key;
    atomic_uint references;
    struct operation_shape shape;
};

/*
 * Takes references of its own, and gives one. When memory runs out, the result is a signature of
 * unknown work. These are all thread-safe.
 */
struct signature *signature_create(const struct operation_shape *shape, struct site *site,
                                   struct kernel *kernel);

/* A reference to a signature with this one's site and kernel, and another shape. */
struct signature *signature_reshape(struct signature *signature,
                                    const struct operation_shape *shape);

struct signature *signature_retain(struct signature *signature);
void signature_release(struct signature *signature); /* takes NULL */

/* A hash of the contents. */
uint64_t signature_key(const struct signature *signature);

/* Takes a launch attribute, from a launch or a graph's node. */
static inline void shape_set_attribute(struct operation_shape *shape, CUlaunchAttributeID id,
                                       const CUlaunchAttributeValue *value)
{
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
        value->programmaticStreamSerializationAllowed)
        shape->flags |= GTRACE_FLAG_PROGRAMMATIC;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value->cooperative)
        shape->flags |= GTRACE_FLAG_COOPERATIVE;
    if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        return;
    shape->cluster[0] = (uint8_t)value->clusterDim.x;
    shape->cluster[1] = (uint8_t)value->clusterDim.y;
    shape->cluster[2] = (uint8_t)value->clusterDim.z;
    if (value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1)
        shape->flags |= GTRACE_FLAG_CLUSTER;
}

/* From any of the driver's descriptions of a launch. */
#define SHAPE_SET_DIMENSIONS(shape, launch)                                                        \
    do {                                                                                           \
        (shape)->grid[0] = (launch)->gridDimX;                                                     \
        (shape)->grid[1] = (launch)->gridDimY;                                                     \
        (shape)->grid[2] = (launch)->gridDimZ;                                                     \
        (shape)->block[0] = (launch)->blockDimX;                                                   \
        (shape)->block[1] = (launch)->blockDimY;                                                   \
        (shape)->block[2] = (launch)->blockDimZ;                                                   \
        (shape)->shared_bytes = (launch)->sharedMemBytes;                                          \
    } while (0)

#endif
