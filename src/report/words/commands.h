/* The commands that a report suggests. Each is quoted for a shell, or is NULL. */
#ifndef GTRACE_REPORT_WORDS_COMMANDS_H
#define GTRACE_REPORT_WORDS_COMMANDS_H

#include "analyze/diagnosis/diagnosis.h"

/* Runs the first suspect from the capsule. */
const char *command_to_replay(const struct diagnosis *diagnosis, struct arena *arena);

/* Runs the program or the capsule again with its suspects checked, where that would help. */
const char *command_to_sanitize(const struct diagnosis *diagnosis, struct arena *arena);

#endif
