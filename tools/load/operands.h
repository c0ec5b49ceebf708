/* Which traces a command's operands stand for. */
#ifndef GTRACE_TOOLS_LOAD_OPERANDS_H
#define GTRACE_TOOLS_LOAD_OPERANDS_H

#include "load/job.h"

/*
 * These fill the job and give the path to report, or NULL after printing why there is none.
 *
 * One file brings in the other traces of its job from its folder, and a failed one takes its place
 * unless it has a fault of its own or its name picks out one process. A missing trace.zst stands
 * for the trace.rankN.zst files beside it.
 */
const char *load_file(struct loaded_job *loaded, const char *path);

/* Files and folders. *all_read becomes false if a file that was named could not be read. */
const char *load_operands(struct loaded_job *loaded, char *const *operands, bool *all_read);

/*
 * Opens the one trace that a command other than `show` is to read. A folder, a missing trace.zst
 * and a launcher's empty trace stand for a trace of their job: the first that failed, or else the
 * first rank's. On failure prints why and gives false.
 */
bool input_open_operand(struct input *input, const char *operand);

#endif
