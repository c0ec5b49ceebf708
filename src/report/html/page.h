/*
 * One self-contained page about a trace, of less than 5 MB. It loads nothing.
 * Call the two functions in order, and then write `html->out`.
 */
#ifndef GTRACE_REPORT_HTML_PAGE_H
#define GTRACE_REPORT_HTML_PAGE_H

#include "report/html/sections.h"

/* Keeps nothing of the report, so the trace may be read again afterwards. */
void page_begin(struct html *html, const struct report *report);

/* Adds the charts, from profiles and a summary that are finished. False when memory ran out. */
bool page_finish(struct html *html, const struct profile_report *kernels,
                 const struct profile *stacks, const struct summary *summary,
                 const struct block *process);

#endif
