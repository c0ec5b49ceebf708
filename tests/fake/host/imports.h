/* Redirects the injected library's calls into libc, so that it needs no hooks for tests. */
#ifndef GTRACE_FAKE_HOST_IMPORTS_H
#define GTRACE_FAKE_HOST_IMPORTS_H

/* The library must have been opened with RTLD_NOW. Does nothing if it has no such import. */
void import_replace(void *library, const char *name, void *replacement);

#endif
