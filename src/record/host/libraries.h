/* Finds the program's libraries. */
#ifndef GTRACE_RECORD_HOST_LIBRARIES_H
#define GTRACE_RECORD_HOST_LIBRARIES_H

#include "support/map.h"

#include <link.h>
#include <stdbool.h>

/* `names` says how file names start, with '|' between them. */
bool library_is_named(const char *path, const char *names);

/* Visits each such library once the loader has done with it. Call with no lock held. */
void libraries_visit(const char *names,
                     void (*visit)(const struct dl_phdr_info *module, void *argument),
                     void *argument);

/* Whether any module imports this function. */
bool libraries_import(const char *name);

/* A static variable. Set `visit`, which must not call the loader, and leave the rest zero. */
struct library_visitor {
    void (*visit)(const struct dl_phdr_info *module);
    struct map seen;
    unsigned long long loads, unloads;
};

/*
 * Visits every module that it has not seen, the program's own too, once the loader has done with
 * it. Some may be visited again. Cheap when there is none. Thread-safe; call with no lock held.
 */
void libraries_visit_new(struct library_visitor *visitor);

#endif
