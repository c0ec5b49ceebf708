/* Finds a faulting instruction in a kernel, by comparing the code around it with the cubin's. */
#ifndef GTRACE_KMD_INSTRUCTION_H
#define GTRACE_KMD_INSTRUCTION_H

#include "symbols/cubin.h"

#include <gtrace/format.h>

/* `pc` is an address in this process's GPU memory. The offset is set for the same code. */
enum gtrace_match instruction_find(const struct cubin *cubin, const char *kernel, uint64_t pc,
                                   uint64_t *offset);

#endif
