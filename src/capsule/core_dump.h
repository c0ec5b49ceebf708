/* Reads the driver's GPU core dump. Any bytes are safe. */
#ifndef GTRACE_CAPSULE_CORE_DUMP_H
#define GTRACE_CAPSULE_CORE_DUMP_H

#include "trace/model.h"

/* Where the first warp with an exception stood. False if the dump shows none. */
bool core_dump_read(trace_bytes dump, struct trace_instruction *instruction, struct arena *arena);

#endif
