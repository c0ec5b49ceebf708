/* Makes a capsule of a job that has just failed. */
#ifndef GTRACE_CAPSULE_SAVE_H
#define GTRACE_CAPSULE_SAVE_H

#include "capsule/examine.h"

/*
 * Writes as much of the job's code and memory as the limit allows, and notes in each rerun whether
 * that is all it needs. False, with errno set, if the file could not be written.
 */
bool capsule_save(struct examination *examination, uint64_t limit, int file);

#endif
