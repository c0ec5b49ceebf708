/* Events as lines of text or of JSON. What repeats is put into words once for each signature. */
#ifndef GTRACE_REPORT_LOG_EVENT_LOG_H
#define GTRACE_REPORT_LOG_EVENT_LOG_H

#include "report/common/style.h"
#include "report/json/parts.h"

/* Set the first three members and leave the rest zero. */
struct event_log {
    struct printer *out;
    bool json;
    bool full; /* with each event's whole stack */

    struct json_source source;
    struct map phrases; /* by signature */
};

/* Forgets all ids, as the start of a segment demands. The log can be used again. */
void event_log_deinit(struct event_log *log);

void event_log_write(struct event_log *log, const struct trace_dictionary *dictionary,
                     const struct trace_event *event);

#endif
