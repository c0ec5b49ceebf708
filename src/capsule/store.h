/* Capsules on the disk, of which a folder holds only so much. */
#ifndef GTRACE_CAPSULE_STORE_H
#define GTRACE_CAPSULE_STORE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Holds no pointer, since a child process fills it in. */
struct stored_capsule {
    uint64_t failure; /* set by the caller: a hash that is the same whenever one failure repeats */
    char path[PATH_MAX];
    char partial[PATH_MAX]; /* its name while it is being written */
    _Atomic bool is_whole;
    char refusal[256]; /* why it was not kept */
};

/*
 * Writes STEM.ID.capsule, mode 0600. This user's capsules in that folder may take twice the limit.
 * Repeats of a failure are removed to make room, and its first capsule only once it is a week old.
 * Nothing is removed unless the new one then fits.
 */
void capsule_store(struct stored_capsule *stored, const char *stem, const void *bytes,
                   uint64_t size, uint64_t limit);

/* The newest capsule in a folder. False if it has none. */
bool capsule_newest(const char *folder, char path[PATH_MAX]);

#endif
