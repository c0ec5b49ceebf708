/* Counts the heap blocks that the injected library holds. Needs no lock. */
#ifndef GTRACE_FAKE_DRIVER_HEAP_H
#define GTRACE_FAKE_DRIVER_HEAP_H

/* Before the library starts. */
void heap_attach(void *library);

#endif
