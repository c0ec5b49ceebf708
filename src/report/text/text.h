/* Draws a tree of blocks as text. */
#ifndef GTRACE_REPORT_TEXT_TEXT_H
#define GTRACE_REPORT_TEXT_TEXT_H

#include "report/blocks/parts.h"

/* All of `gtrace show`. One screen, unless `full` asks for every frame, suspect and finding. */
void text_report(struct printer *out, const struct report *report, bool full);

void text_draw(struct printer *out, const struct block *root);

#endif
