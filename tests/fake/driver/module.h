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
    CUdeviceptr code; /* 0 unless its module is a cubin that has code for it */
};

void module_unload_all(CUcontext context);

/* The address of its first store to global or to shared memory, or 0 if it has no code. */
uint64_t function_find_store(CUfunction function, bool to_shared);

/* The one variable of its module. */
CUdeviceptr module_variable(CUfunction function);

/* For a kernel's function: its own. */
extern CUfunction starting_function;

const struct fake_kernel *kernel_named(const char *name);
const struct fake_kernel *operator_named(const char *name); /* or NULL */
size_t kernel_parameter_count(const struct fake_kernel *kernel);

#endif
