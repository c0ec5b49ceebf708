/* What to do for each of CUPTI's callback ids. Built once, by name, so it suits any version. */
#ifndef GTRACE_RECORD_CALLS_CATALOGUE_H
#define GTRACE_RECORD_CALLS_CATALOGUE_H

#include "record/calls/call.h"

enum {
    CATALOGUE_SIZE = 2048
};

enum call_treatment {
    CALL_UNLISTED,     /* CUPTI has no such id */
    CALL_IGNORED,      /* cannot report a sticky error */
    CALL_GETTER,       /* too frequent to trace always, but can report one */
    CALL_PLAIN,        /* only its errors are recorded */
    CALL_UNRECOGNISED, /* looks as if it enqueues work, but no table says where */
    CALL_TRACED,
};

struct catalogue_entry {
    const struct call *call;
    const char *name; /* as users write it: no version or stream suffix */
    enum call_treatment treatment;
    bool per_thread; /* its null stream is the per-thread stream */
    /* From the row and its kind, so that a launch need not look. */
    bool enqueues;
    bool is_numbered;
    bool is_query;
};

/* Ends with NULL. */
extern const struct call *const call_tables[];

/* Takes CUPTI's name for a function. */
struct catalogue_entry catalogue_classify(const char *name);

/* Before the callback is on. The id is below CATALOGUE_SIZE. */
void catalogue_add(uint32_t callback_id, const char *name);

extern struct catalogue_entry catalogue[CATALOGUE_SIZE];

/* Never NULL. */
static inline const struct catalogue_entry *catalogue_find(uint32_t callback_id)
{
    return &catalogue[callback_id < CATALOGUE_SIZE ? callback_id : 0];
}

#endif
