#include "record/adapters/profiler_conflict.h"

#include "record/host/notice.h"
#include "record/host/own_thread.h"

#include <string.h>

static void tell(const struct profiler *profiler)
{
    if (tracing_is_active)
        notice(GTRACE_NOTE_GENERAL,
               "gtrace holds CUPTI, so %s may see no GPU work: run it without gtrace",
               profiler->name);
}

void profiler_conflict_check(const struct profiler *profiler,
                             const struct trace_dictionary *new_entries)
{
    /* One that does not use dlsym() may have a copy of CUPTI built in. */
    if (profiler->uses_dlsym ? profiler->is_intercepted : profiler->has_started)
        return;
    array_for_each(frame, &new_entries->frames) {
        if (frame->file && frame->function && strstr(frame->function, profiler->function) &&
            strstr(frame->file, profiler->file))
            tell(profiler);
    }
}
