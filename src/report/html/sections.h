/* The parts of the page. Each keeps to the allowance that it is given, give or take one item. */
#ifndef GTRACE_REPORT_HTML_SECTIONS_H
#define GTRACE_REPORT_HTML_SECTIONS_H

#include "report/blocks/parts.h"
#include "report/html/markup.h"
#include "report/profile/report.h"

/* Each section gives itself an allowance. */
void html_blocks(struct html *html, const struct block *block);

/* What each stream had finished, was running and had waiting. Nothing without an incident. */
void html_streams(struct html *html, const struct diagnosis *diagnosis);

/* A site's frames, with source lines, and library frames folded. */
void html_stack(struct html *html, const struct trace_dictionary *dictionary, uint32_t site);

/* The profile is a finished one by stack. */
void html_flame_graph(struct html *html, const struct profile *stacks);

void html_step_chart(struct html *html, const struct steady_step *step);

/* The summary has a history of tensors. */
void html_memory_chart(struct html *html, const struct summary *summary);

/* page.css, which the build turns into a C string. */
extern const char html_stylesheet[];

/* Of the page's one script, which searches the flame graph. */
extern const char html_script_hash[];

#endif
