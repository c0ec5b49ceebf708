/*
 * Source lines of GPU code. libdw reads these tables too, but NVIDIA numbers an inlined call's
 * caller within its kernel and libdw within the file, which differ in a cubin of several kernels.
 */
#ifndef GTRACE_SYMBOLS_DEVICE_LINES_H
#define GTRACE_SYMBOLS_DEVICE_LINES_H

#include "trace/model.h"

/*
 * Appends the place of an address to the instruction's frames, and then each call that was inlined
 * around it. Takes .debug_line and .debug_str, which may be malformed.
 */
void device_lines_find(trace_bytes lines, trace_bytes names, uint64_t address,
                       struct trace_instruction *instruction, struct arena *arena);

#endif
