/* Runs the traced command so that, seen from outside, gtrace is that command. */
#ifndef GTRACE_TOOLS_CLI_CHILD_H
#define GTRACE_TOOLS_CLI_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int status;   /* as waitpid gives it */
    bool started; /* otherwise the cause was printed, and the status is 126 or 127 */
};

/* Passes signals on until the command ends. They stay blocked, so that a report can follow. */
struct child child_run(char *const *command);

/* Dies by the signal that killed the child, or else gives its exit status. */
int child_imitate(const struct child *child);

#endif
