/* Kernels that were seen to finish, and may have faulted even so. Private to analysis. */
#ifndef GTRACE_ANALYZE_BLAME_FINISHED_H
#define GTRACE_ANALYZE_BLAME_FINISHED_H

#include "analyze/blame/suspect.h"

enum finished_work {
    FINISHED_BESIDE_OTHERS, /* each stream's last, if several streams may have been at work */
    FINISHED_LAST,          /* each stream's last */
    FINISHED_EARLIER,       /* each stream's last of those that hold the faulting instruction */
};

/* Appends them to the suspects, if the fault is of a kind that can outlast its kernel. */
void finished_find(struct blame *blame, const struct trace_incident *incident,
                   enum finished_work which, struct arena *arena);

#endif
