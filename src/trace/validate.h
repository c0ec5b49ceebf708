/* The schemas' finish functions, which keep the promises that reader.h makes. */
#ifndef GTRACE_TRACE_VALIDATE_H
#define GTRACE_TRACE_VALIDATE_H

const char *finish_signature(void *record);
const char *finish_columns(void *record);
const char *finish_progress(void *record);
const char *finish_graph(void *record);
const char *finish_layout(void *record);
const char *finish_incident(void *record);

#endif
