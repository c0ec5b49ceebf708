/* Hands a library's NVTX ranges to the adapter that understands them. */
#ifndef GTRACE_RECORD_ADAPTERS_NVTX_H
#define GTRACE_RECORD_ADAPTERS_NVTX_H

#include "record/adapters/nvtx_payload.h"

#include <link.h>

/* Its functions run on the library's threads, even before CUDA starts. Payloads are never NULL. */
struct nvtx_listener {
    const char *domain;
    const char *libraries; /* how their file names start, with '|' between them */
    /* How much of a string that is registered is worth keeping. NULL keeps all. */
    size_t (*useful_length)(const char *text, bool for_ranges);
    /* The title is "" unless it was registered, and then it lasts for ever. */
    void (*push)(const char *title, const struct nvtx_payload *payload);
    void (*pop)(const struct nvtx_payload *payload);
};

/* Defined where the adapters are wired. Ends with NULL. */
extern const struct nvtx_listener *const nvtx_listeners[];

/*
 * Makes the listener's libraries that are loaded now take gtrace for their NVTX tool, unless the
 * environment names one. No other library is affected. Call from cuInit.
 */
void nvtx_invite_loaded(const struct nvtx_listener *listener);

/* The same for one that was loaded later, and calls CUDA before it first calls NVTX. */
void nvtx_invite_running(const struct nvtx_listener *listener, const struct dl_phdr_info *module);

#endif
