/* Names functions from an ELF file's own symbol table. Thread-safe. */
#ifndef GTRACE_SYMBOLS_SYMBOL_TABLE_H
#define GTRACE_SYMBOLS_SYMBOL_TABLE_H

#include "trace/model.h"

/*
 * Sets the function of those frames of this module that a symbol covers, in one pass over the
 * table, and reorders the pointers. Does nothing if the file is missing, damaged or of another
 * build, or if the deadline comes first.
 */
void symbol_table_name(const struct trace_module *module, struct trace_frame **frames, size_t count,
                       struct arena *arena, uint64_t deadline_ns);

#endif
