/* C++ names for people. Results live in the arena or are the argument; none is made printable. */
#ifndef GTRACE_SUPPORT_DEMANGLE_H
#define GTRACE_SUPPORT_DEMANGLE_H

#include "support/arena.h"
#include "support/buffer.h"

/* The full name. One that is not mangled, or cannot be demangled, comes back as it is; NULL too. */
const char *name_demangle(struct arena *arena, const char *symbol);

/* The same without its parameters, in the buffer. It may lack its template arguments too. */
const char *name_demangle_function(struct buffer *text, const char *symbol);

/*
 * A kernel in about 80 characters, from its mangled or full name: no return type, parameters or
 * namespaces, and the template arguments that tell most. Never NULL.
 *   vectorized_elementwise_kernel<4, sin_kernel_cuda::lambda, array<char*, 2>>
 */
const char *name_short_kernel(struct arena *arena, const char *symbol);

/* A host function with its namespaces, but no return type, template arguments or parameters. */
const char *name_short_function(struct arena *arena, const char *symbol);

#endif
