/* What debug information says about one address. */
#ifndef GTRACE_SYMBOLS_DWARF_FRAMES_H
#define GTRACE_SYMBOLS_DWARF_FRAMES_H

#include "trace/model.h"

#include <elfutils/libdw.h>

typedef ARRAY(struct trace_frame) frame_list;

/*
 * Appends the function, file and line of each inlined call at the address, innermost first, and
 * then of the function that holds them. Appends nothing when the address has no line.
 */
void dwarf_frames_find(Dwarf *dwarf, uint64_t address, frame_list *frames, struct arena *arena);

#endif
