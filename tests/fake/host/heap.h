/* Counts the heap blocks that the injected library holds. Needs no lock. */
#ifndef GTRACE_FAKE_HOST_HEAP_H
#define GTRACE_FAKE_HOST_HEAP_H

#include "../fake.h"

/* Before the library starts. */
FAKE_EXPORT void heap_attach(void *library);

#endif
