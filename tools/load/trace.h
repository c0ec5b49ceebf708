/* Reads one trace as far as a question needs, and diagnoses it. */
#ifndef GTRACE_TOOLS_LOAD_TRACE_H
#define GTRACE_TOOLS_LOAD_TRACE_H

#include "load/input.h"

#include "analyze/diagnosis/diagnosis.h"
#include "analyze/usage/profile.h"

enum depth {
    DEPTH_INCIDENT,     /* no events, so no summary, profile or notes */
    DEPTH_LAST_SEGMENT, /* its checkpoint stands in for all before, so any trace is quick */
    DEPTH_WHOLE,
};

/* Start from all zeros, and open the input. It must not move afterwards. */
struct examination {
    struct input input;
    struct arena arena;
    struct trace_incident incident; /* with native symbols */
    struct summary summary;
    struct profile profile;
    struct trace_facts facts;
    struct diagnosis diagnosis;
};

void examination_deinit(struct examination *examination);

/* Call once. The symbols must outlive the examination. False when memory ran out. */
bool examine(struct examination *examination, struct symbols *symbols, enum depth depth);

/* Its two halves. The second touches nothing but the examination, so any thread may run it. */
void examine_read(struct examination *examination, struct symbols *symbols, enum depth depth);
void examine_diagnose(struct examination *examination);

#endif
