/* Calls into NVIDIA's libraries without their headers. */
#ifndef GTRACE_TOOLS_DOCTOR_DRIVER_H
#define GTRACE_TOOLS_DOCTOR_DRIVER_H

#include <dlfcn.h>

enum {
    CUDA_NOT_FOUND = 500
};

/* Calls a function whose parameters are in brackets, or gives `missing`. */
#define CALL(library, missing, name, parameters, ...)                                              \
    (dlsym(library, #name) ? ((int(*) parameters)dlsym(library, #name))(__VA_ARGS__) : (missing))

/* For where `cuda` is the driver's handle. */
#define CUDA(...) CALL(cuda, CUDA_NOT_FOUND, __VA_ARGS__)

#endif
