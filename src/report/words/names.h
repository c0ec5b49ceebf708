/* Phrases that the text, JSON and HTML reports share. They hold raw text, and are never NULL. */
#ifndef GTRACE_REPORT_WORDS_NAMES_H
#define GTRACE_REPORT_WORDS_NAMES_H

#include "analyze/diagnosis/diagnosis.h"

/* Older PyTorch takes a graph from its cache whatever the setting. */
#define PROVENANCE_HINT                                                                            \
    "for the model's lines, set INDUCTOR_PROVENANCE=1 and clear Inductor's cache"

typedef ARRAY(const struct trace_frame *) frame_refs;

/* `cuda:0 = physical GPU 1, NVIDIA H100, GPU-15865bcc` */
const char *device_title(const struct trace_device *device, struct arena *arena);

/* "Failed kernel (exact)", for the best suspect. */
const char *suspect_title(const struct diagnosis *diagnosis, struct arena *arena);

/* A kernel's short name, or words such as "a copy of 4 MiB". */
const char *work_name(const struct trace_dictionary *dictionary,
                      const struct trace_signature *signature, const uint64_t *values,
                      struct arena *arena);

/* The values of the suspect's own work: its node's, or else its operation's. */
const uint64_t *suspect_values(const struct suspect *suspect);

/* As work_name(), but a framework's kernel goes by its operator: "embedding (gather_kernel)". */
const char *suspect_name(const struct trace_dictionary *dictionary, const struct suspect *suspect,
                         struct arena *arena);

/* ", its 40th launch from this line", or "". */
const char *occurrence_words(const struct diagnosis *diagnosis, struct arena *arena);

/* `launch 18,204, stream 7, thread 4121 "python", grid 600x1x1, block 64x1x1` */
const char *suspect_details(const struct trace_dictionary *dictionary,
                            const struct suspect *suspect, struct arena *arena);

/*
 * The user's frames of a site, outermost first, or the nearest thing to them; then the innermost
 * frame of a package that they called, and of their own extension.
 */
frame_refs shown_frames(const struct trace_dictionary *dictionary, uint32_t site,
                        struct arena *arena);

/* "model.py:19 in forward" */
const char *frame_title(const struct trace_dictionary *dictionary, const struct trace_frame *frame,
                        struct arena *arena);

/* The same for a frame of a kernel, which is in no dictionary. */
const char *device_frame_title(const struct trace_frame *frame, struct arena *arena);

/* The title of the one frame that stands for a site, or why there is none. */
const char *site_title(const struct trace_dictionary *dictionary, uint32_t site,
                       struct arena *arena);

/* "(XLA's pools)", for a holder that is a pool. */
const char *pool_title(const struct memory_holder *holder, struct arena *arena);

/* The command line, quoted for a shell. */
const char *process_command(const struct trace_process *process, struct arena *arena);

/* The run's highest point, which may lie in a part that the summary did not see. */
struct memory_point memory_peak(const struct summary *summary, const struct trace_status *status);

/* Whether an event's value with this name is shown in hexadecimal. */
bool value_is_address(const char *name);

/* The names that settings and JSON use for enum gtrace_tier, gtrace_markers and gtrace_memory. */
const char *tier_name(uint32_t tier);
const char *markers_name(uint32_t markers);
const char *memory_name(uint32_t memory);

#endif
