/* One run of a dataflow's later work, which follows a bad value from buffer to buffer. */
#ifndef GTRACE_CAPSULE_PASS_H
#define GTRACE_CAPSULE_PASS_H

#include "capsule/trail.h"

/* The goal's trail. It means nothing if the replica has failed. */
struct trail pass_run(struct pass *pass);

#endif
