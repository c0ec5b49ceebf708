/* Modules and libraries. Any image but a fat binary holds every kernel name. */
#ifndef GTRACE_FAKE_DRIVER_MODULE_H
#define GTRACE_FAKE_DRIVER_MODULE_H

#include "call.h"

/* Also stands for a CUkernel. Never freed: an unloaded function's handle goes to the next one. */
struct CUfunc_st {
    char *name;
    const struct fake_kernel *kernel; /* NULL while it is unloaded */
    CUcontext context;                /* NULL for a CUkernel, which runs in any */
    CUmodule module;
};

void module_unload_all(CUcontext context);

const struct fake_kernel *kernel_named(const char *name);
size_t kernel_parameter_count(const struct fake_kernel *kernel);

#endif
