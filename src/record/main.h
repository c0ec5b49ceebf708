/* The library as a whole. */
#ifndef GTRACE_RECORD_MAIN_H
#define GTRACE_RECORD_MAIN_H

#include <stdbool.h>

/* False in a forked child too. */
bool library_has_started(void);

/* Brings the trace up to date. It waits for a post-mortem, but not for the GPU. */
void library_flush(void);

#endif
