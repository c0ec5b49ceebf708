/* What the kernel module knows of a fault: the access, the instruction, and the mapped memory. */
#ifndef GTRACE_RECORD_INCIDENT_ACCESS_H
#define GTRACE_RECORD_INCIDENT_ACCESS_H

#include "kmd/kmd.h"
#include "record/incident/snapshot.h"

/*
 * Once, after snapshot_take(). Gives whether memory can be read. The module is asked on another
 * thread, and what it has not answered within a second is left out.
 */
enum kmd_reach access_take(struct snapshot *snapshot);

#endif
