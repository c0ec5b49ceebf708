/* The process that the library starts at a fault. channel.h says how the two talk. */
#ifndef GTRACE_CAPSULE_HELPER_H
#define GTRACE_CAPSULE_HELPER_H

/* Gives the exit status. */
int helper_main(void);

#endif
