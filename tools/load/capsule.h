/* Finds and reads the capsule that an operand stands for. */
#ifndef GTRACE_TOOLS_LOAD_CAPSULE_H
#define GTRACE_TOOLS_LOAD_CAPSULE_H

#include "capsule/capsule.h"

/*
 * The operand is a capsule, a trace that names one, a folder, or NULL for this folder. Gives the
 * capsule's path; on failure prints why and gives NULL.
 */
const char *load_capsule(struct capsule *capsule, const char *operand, struct arena *arena);

#endif
