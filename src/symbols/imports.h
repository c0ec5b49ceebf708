/* Redirects what one library imports. No other library is affected. */
#ifndef GTRACE_SYMBOLS_IMPORTS_H
#define GTRACE_SYMBOLS_IMPORTS_H

#include <link.h>
#include <stdbool.h>

/* The library is a handle from dlopen(). False if it does not import the function. */
bool import_replace(void *library, const char *name, void *replacement);

/* The same for a module that dl_iterate_phdr() gave, and that stays loaded. */
bool import_replace_in(const struct dl_phdr_info *image, const char *name, void *replacement);

#endif
