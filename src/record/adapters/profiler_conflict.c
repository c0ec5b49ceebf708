#include "record/adapters/profiler_conflict.h"

#include "record/host/notice.h"
#include "record/host/own_thread.h"

#include <string.h>

void profiler_conflict_check(const struct profiler *profiler,
                             const struct trace_dictionary *new_entries)
{
    array_for_each(frame, &new_entries->frames) {
        if (tracing_is_active && frame->file && frame->function &&
            strstr(frame->function, profiler->function) && strstr(frame->file, profiler->file))
            notice(GTRACE_NOTE_GENERAL,
                   "gtrace holds CUPTI, so %s may see no GPU work: run it without gtrace, or "
                   "set GTRACE_HANDOVER=1 and call cudaProfilerStart() before it",
                   profiler->name);
    }
}
