/* What a kernel's mangled name says about its parameters. Thread-safe. */
#ifndef GTRACE_ANALYZE_INCIDENT_PROTOTYPE_H
#define GTRACE_ANALYZE_INCIDENT_PROTOTYPE_H

#include "trace/model.h"

enum type_class {
    TYPE_UNKNOWN, /* a struct, or anything that the name does not tell */
    TYPE_NUMBER,
    TYPE_POINTER,
};

struct type {
    enum type_class class;
    uint32_t alignment;          /* its own, or for a pointer its target's; 0 when unknown */
    enum gtrace_element element; /* likewise. Plain char and void say nothing, and are unknown */
};

enum {
    PROTOTYPE_LENGTH = 64
};

struct prototype {
    struct type parameters[PROTOTYPE_LENGTH];
};

/* Parameters are unknown from the first construct that is not understood, such as a lambda. */
void prototype_read(struct prototype *prototype, const struct trace_kernel *kernel);

#endif
