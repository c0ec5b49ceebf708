/* The reserve of free space that gtrace leaves for the program's own files. Thread-safe. */
#ifndef GTRACE_SUPPORT_DISK_H
#define GTRACE_SUPPORT_DISK_H

#include <stdint.h>

/*
 * The most that a file may take on the descriptor's disk, if it has `size` bytes there now and so
 * many processes write one each. That is less than its size once the reserve is in use, but always
 * enough to explain a failure. UINT64_MAX if the disk does not tell.
 */
uint64_t disk_allowance(int descriptor, uint64_t size, uint32_t writers);

#endif
