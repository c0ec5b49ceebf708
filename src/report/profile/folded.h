/* Folded stacks, the input of flame graph tools. */
#ifndef GTRACE_REPORT_PROFILE_FOLDED_H
#define GTRACE_REPORT_PROFILE_FOLDED_H

#include "analyze/usage/profile.h"

#include <stdio.h>

/*
 * Writes "outer;inner;kernel NANOSECONDS" for each stack of a finished profile by stack that has
 * GPU time. Write errors are left in the FILE.
 */
void folded_write(FILE *file, const struct profile *profile);

#endif
