/* Records a process that stands still, and takes that back if it moves. For the incident thread. */
#ifndef GTRACE_RECORD_INCIDENT_HANG_H
#define GTRACE_RECORD_INCIDENT_HANG_H

#include "record/incident/snapshot.h"

/* Call a few times a second. */
void hang_review(void);

/*
 * A communicator is about to be aborted. That ends its kernels as if they had finished, so a
 * collective that has waited long is recorded now, as a hang that stands.
 */
void hang_cancel(void);

/* That hang, or NULL. */
struct snapshot *hang_cancelled(void);

/* Another incident has taken the place of what was recorded. */
void hang_forget(void);

#endif
