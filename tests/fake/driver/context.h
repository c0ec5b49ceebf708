/* Contexts, and the fault that ends one. */
#ifndef GTRACE_FAKE_DRIVER_CONTEXT_H
#define GTRACE_FAKE_DRIVER_CONTEXT_H

#include "gpu.h"

enum {
    MAX_DEVICES = 16
};

/* Never freed. A primary context keeps its handle across a reset, and gets a new id. */
struct CUctx_st {
    _Atomic uint32_t id; /* 0 while it is destroyed */
    CUdevice device;
    unsigned retained;
    CUresult error;
    uint64_t peers;
    CUstream legacy;
    struct list streams;
    struct task *orphans; /* follows the work of destroyed streams */
    uint64_t frozen_ns;
    bool error_shows;
    uint64_t live_events;
    uint64_t stack_limit;
    uint32_t debugger;         /* its handle in the kernel module */
    struct fake_outcome fault; /* if its own work froze the GPU */
    uint64_t pc;               /* of that, if an SM recorded it */
};

/* May be NULL or destroyed. Needs no lock. */
CUcontext context_current(void);

/* What a call in this context fails with, if anything. */
CUresult context_status(CUcontext context);

/* Every context on its device fails with it. */
void context_freeze(CUcontext context, CUresult error, uint64_t time_ns);

/* Starts a freeze's time again, so that a test does not depend on how fast its program enqueues. */
void context_prolong_freeze(CUcontext context);

void context_set_assert_message(const char *text);

/* For the driver's own thread. It lets go of the lock while it prints. */
void context_print_due_message(void);

/* Blocks until the work so far has finished. */
CUresult context_drain(CUcontext context);

CUresult device_check(CUdevice device);

#endif
