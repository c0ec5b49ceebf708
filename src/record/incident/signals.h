/* Records the signals of a crash, and then lets each take the course that it would have. */
#ifndef GTRACE_RECORD_INCIDENT_SIGNALS_H
#define GTRACE_RECORD_INCIDENT_SIGNALS_H

#include <stdbool.h>

/* In a forked child, signals are only passed on. */
void signals_install(void);

/* Whether the calling thread is inside the application's handler for one of them. */
bool signals_handler_is_running(void);

#endif
