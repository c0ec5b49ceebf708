/* The parts that reports are made of. Each adds its blocks to a parent, or none if it has none. */
#ifndef GTRACE_REPORT_BLOCKS_PARTS_H
#define GTRACE_REPORT_BLOCKS_PARTS_H

#include "report/blocks/block.h"
#include "report/common/report.h"
#include "report/words/remark.h"

/* All of `gtrace show`, or all but the profile and the process, which the page has below its
 * charts. */
void add_report(struct block *root, const struct report *report, bool with_profile);

/* Whether it tells of a failure or of a job, and so should fit one screen. */
bool report_is_urgent(const struct report *report);

/* The next step, or NULL. */
const char *report_advice(const struct report *report, struct arena *arena);

/* All of `gtrace replay`: the headline, the suspects and the next step. */
void add_fault(struct block *root, const struct diagnosis *diagnosis);

/* All of `gtrace mem`, with at most this many rows, and of `gtrace show --address`. */
void add_memory(struct block *root, const struct summary *summary,
                const struct trace_status *status, size_t most);
void add_address(struct block *root, const struct summary *summary);

/* The user's frames with their source, and the operator. In a full report, every frame. */
void add_stack(struct block *parent, const struct trace_dictionary *dictionary, uint32_t site);

/* The same below a line that has named the operator. */
void add_operator_stack(struct block *parent, const struct trace_dictionary *dictionary,
                        uint32_t site);

/* One line that defines the work: the model's, for backward or compiled work. In a full report,
 * every frame. */
void add_defining_line(struct block *parent, const struct trace_dictionary *dictionary,
                       uint32_t site);

/* One line with the lines that the site's kernel was compiled from. */
void add_compiled_lines(struct block *parent, const struct trace_dictionary *dictionary,
                        uint32_t site);

/* Continues a line with the one frame that stands for the site. */
void append_place(struct block *line, const struct trace_dictionary *dictionary, uint32_t site);

/* The suspects of a fault or a hang, or why there are none. */
void add_blame(struct block *root, const struct diagnosis *diagnosis);

/* The assertion, the driver's record, and what the post-mortem found of the culprit. */
void add_cause(struct block *section, const struct diagnosis *diagnosis);

/* A finding, given without its stop. Its line goes below the result. */
struct block *add_claim(struct block *parent, enum priority priority, const char *claim,
                        bool leads_to_line);

/* Where the culprit's bad value came from. */
void add_origin(struct block *root, const struct diagnosis *diagnosis);

/* A suspect's values, how it fared when run again, and its instruction. */
void add_rerun(struct block *parent, const struct diagnosis *diagnosis,
               const struct suspect *suspect);

/* The lines that read a NaN back, and the origin that the watch found. */
void add_nans(struct block *root, const struct diagnosis *diagnosis);

void add_remarks(struct block *parent, const remark_list *remarks);

/* The second is for an ending that has an incident. */
void add_exception(struct block *root, const struct diagnosis *diagnosis);
void add_stacks(struct block *root, const struct ending *ending);

/* Who failed first and who followed. */
void add_job(struct block *root, const struct job *job);

/* The allocation that failed, and who held the memory then. */
void add_refusal(struct block *root, const struct summary *summary);

/* The error that was not sticky, and the others of its kind. */
void add_rejection(struct block *root, const struct diagnosis *diagnosis);
void add_errors(struct block *root, const struct diagnosis *diagnosis);

void add_counts(struct block *parent, const struct diagnosis *diagnosis);
void add_time(struct block *root, const struct steps *steps); /* the step and the wall clock */
void add_top_kernels(struct block *root, const struct report *report);
void add_copies(struct block *root, const struct copies *copies, size_t most);
void add_process(struct block *root, const struct trace_facts *facts);

#endif
