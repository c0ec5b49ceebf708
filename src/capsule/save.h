/* Makes a capsule of a job that has just failed. */
#ifndef GTRACE_CAPSULE_SAVE_H
#define GTRACE_CAPSULE_SAVE_H

#include "capsule/plan.h"

/*
 * Writes as much of the job's code and memory as the limit allows. `whole` has all the code and no
 * memory. False, with errno set, if the file could not be written.
 */
bool capsule_save(const struct capsule *whole, const struct plan *plan,
                  const struct memory_source *memory, uint64_t limit, int file);

#endif
