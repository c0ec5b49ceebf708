/* The page behind `gtrace show --html`. */
#ifndef GTRACE_TOOLS_CMD_HTML_H
#define GTRACE_TOOLS_CMD_HTML_H

#include "load/input.h"

#include "report/common/report.h"

/*
 * Reads the whole of the report's trace again, so what the report holds of earlier readings is void
 * afterwards. On failure prints why and gives false.
 */
bool html_write(const char *output_path, struct input *input, const struct report *report);

#endif
