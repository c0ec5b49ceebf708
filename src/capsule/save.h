/* Makes a capsule of a job that has just failed, small buffers first. */
#ifndef GTRACE_CAPSULE_SAVE_H
#define GTRACE_CAPSULE_SAVE_H

#include "capsule/channel.h"
#include "capsule/gpu.h"

/* Writes it to the file. It starts CUDA. `trouble` may be set even if a capsule was written. */
bool capsule_save(const struct brief *brief, int socket, int file, char trouble[TROUBLE_SIZE]);

#endif
