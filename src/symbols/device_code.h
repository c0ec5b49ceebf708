/* What a cubin says of itself. Any bytes are safe. */
#ifndef GTRACE_SYMBOLS_DEVICE_CODE_H
#define GTRACE_SYMBOLS_DEVICE_CODE_H

#include "symbols/cubin.h"
#include "trace/model.h"

struct device_variable {
    const char *name; /* mangled; lies in the image */
    uint64_t size;
    bool is_constant; /* only the host can write it */
};

/* Moves on to the next variable that the program may have changed. Start with an index of 0. */
bool device_code_next_variable(const struct cubin *cubin, size_t *index,
                               struct device_variable *variable);

/* Sets the function, offset and frames from a relocated image. False if it lacks the address. */
bool device_code_locate(const struct cubin *cubin, uint64_t address,
                        struct trace_instruction *instruction, struct arena *arena);

/* The same from an image as it was given to the driver, for an offset in a kernel. */
bool device_code_locate_in(const struct cubin *cubin, const char *kernel, uint64_t offset,
                           struct trace_instruction *instruction, struct arena *arena);

#endif
