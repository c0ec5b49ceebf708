/* The program and the libraries that are loaded now. Hold the stack lock for all of this. */
#ifndef GTRACE_RECORD_STACK_NATIVE_MODULE_H
#define GTRACE_RECORD_STACK_NATIVE_MODULE_H

#include "symbols/elf_image.h"

enum {
    MAX_BUILD_ID = 64
};

/* Valid until the next modules_update(). */
struct module {
    struct address_range extent;
    uintptr_t bias;
    uint64_t file_key; /* a hash of the path and the build id */
    char *path;        /* absolute, if there is a file */
    char *loaded_as;   /* the name that the loader knows; empty for the program */
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_size;
    uintptr_t unwind_index;              /* .eh_frame_hdr, or 0 */
    struct address_range unwind_segment; /* the memory around it */
    bool is_plumbing;                    /* gtrace, CUPTI or the driver */
    bool is_python;
    struct address_range worker_loop; /* see struct adapter */
    bool was_found;
    struct dl_phdr_info image; /* all zeros once module_note_running() has passed it on */
};

/*
 * Catches up with the loader, and gives its state (see loader.h). Sets *stale if an earlier answer
 * of module_at() may no longer hold.
 */
uint64_t modules_update(bool *stale);

/* For an address in no module, a stand-in with no bias and no unwind tables. Never NULL. */
const struct module *module_at(uintptr_t address);

/* For an address on the calling thread's stack. The first in each module is told to the adapters.
 */
void module_note_running(uintptr_t address);

/* The first module that holds a Python interpreter, or NULL. */
const struct module *module_of_python(void);

#endif
