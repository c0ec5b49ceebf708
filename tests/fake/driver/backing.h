/* The bytes behind device memory, in a file that another process can open. */
#ifndef GTRACE_FAKE_DRIVER_BACKING_H
#define GTRACE_FAKE_DRIVER_BACKING_H

#include "call.h"

struct backing {
    unsigned references;
    int file;       /* -1 unless FAKE_CUDA_HOLDS_DATA is set */
    uint8_t *bytes; /* likewise NULL */
    size_t size;
    uint32_t handle; /* the kernel module's */
};

/* These give a reference. The second takes over the file, and gives NULL for a bad one. */
struct backing *backing_create(size_t size);
struct backing *backing_open(int file);

/* Both take NULL. */
struct backing *backing_retain(struct backing *backing);
void backing_release(struct backing *backing);

#endif
