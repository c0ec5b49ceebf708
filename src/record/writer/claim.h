/* Takes a name for a trace without harming any other process's, or any other file. */
#ifndef GTRACE_RECORD_WRITER_CLAIM_H
#define GTRACE_RECORD_WRITER_CLAIM_H

#include "record/writer/handle.h"
#include "record/writer/names.h"

struct claim {
    struct handle handle; /* of an empty file, locked if its file system has locks */
    struct path path;
    bool displaced;           /* the wanted name is held by something that is not a trace */
    struct path kept_failure; /* the NAME.old.N that an earlier failure's trace became, or "" */
};

/*
 * Takes the first of the names that is free. If `self` is given, a name that an earlier run's trace
 * holds is made free: that trace becomes NAME.old. False, with errno set, if no name can be had.
 */
bool claim_name(struct claim *claim, const struct names *names, const struct trace_process *self);

#endif
