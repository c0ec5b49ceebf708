/*
 * Call sites: a native and a Python stack, counted by reference. They are interned by their frames,
 * behind a cache that finds them by the key of a raw stack. Keys are 64-bit hashes and are trusted:
 * among a million live sites, a collision has odds of one in 10^13 for each new one.
 */
#ifndef GTRACE_RECORD_STACK_SITE_H
#define GTRACE_RECORD_STACK_SITE_H

#include "record/stack/frame.h"

#include <stdalign.h>
#include <stdatomic.h>

struct site_lender {
    uint32_t tid;
    uint32_t count;
};

/*
 * The struct itself is never freed, only reused, so a stale pointer from the cache is safe to
 * examine. While a reference is held, only the count, the mark and the link change.
 */
struct site {
    alignas(64) _Atomic int64_t references; /* negative while it is unused */
    atomic_bool was_reused;                 /* since the last sweep */
    uint16_t python_depth;
    uint16_t depth;
    uint64_t id;
    struct site_lender lender;
    struct site *forward; /* held: for backward work, the site that made its node */
    struct site *source; /* held: the last stack that its kernel was compiled from; in such a stack,
                            the one before */
    char *operators;     /* that the kernel was compiled from, or NULL */
    struct frame **frames; /* as in a frame_list */
    uint64_t key;
    struct site *next;
};

/* Thread-safe, and both take NULL. Sites that nobody holds are freed, so memory stays bounded. */
struct site *site_retain(struct site *site);
void site_release(struct site *site);

/* Never reused; 0 for NULL. */
uint64_t site_id(const struct site *site);

/* Whether a native frame is in a module whose file name starts like this. Takes NULL. */
bool site_has_module(const struct site *site, const char *name);

/* Whether a Python frame is in a file whose path holds this text. Takes NULL. */
bool site_has_python_file(const struct site *site, const char *part);

/* Whether the two have the same Python frames, and some. Takes NULL. */
bool site_is_same_line(const struct site *site, const struct site *other);

/* A reference to the site last stored under this key, or NULL. Takes no lock. */
struct site *site_table_find(uint64_t raw_key);

/* Hold the stack lock for the rest. */

/* All but a site's frames. Any may be left out. */
struct site_links {
    struct site_lender lender;
    struct site *forward;
    struct site *source;
    const char *operators;
};

/* A reference to the site with these frames, or NULL when memory runs out. */
struct site *site_table_intern(const struct frame_list *list, struct site_links links);

void site_table_store(uint64_t raw_key, struct site *site);

#endif
