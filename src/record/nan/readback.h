/* Looks at the float scalars that the program reads back, once it has itself waited for them. */
#ifndef GTRACE_RECORD_NAN_READBACK_H
#define GTRACE_RECORD_NAN_READBACK_H

#include "record/state/thread.h"

/* Hooks for struct call: after a copy to the host, and before and after a stream's synchronisation.
 */
void readback_copied(struct call_frame *frame);
void readback_awaiting(struct call_frame *frame);
void readback_awaited(struct call_frame *frame);

#endif
