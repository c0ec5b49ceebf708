/* What a cubin says of itself. Any bytes are safe. */
#ifndef GTRACE_SYMBOLS_DEVICE_CODE_H
#define GTRACE_SYMBOLS_DEVICE_CODE_H

#include "trace/model.h"

/* The mangled name of a variable that the program may have changed since the load, or NULL. */
const char *device_code_variable(trace_bytes image, struct arena *arena);

/* Sets the function, offset and frames from a relocated image. False if it lacks the address. */
bool device_code_locate(trace_bytes image, uint64_t address, struct trace_instruction *instruction,
                        struct arena *arena);

#endif
