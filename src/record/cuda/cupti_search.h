/* Chooses a libcupti. Needs no CUDA headers, so that `gtrace doctor` can make the same choice. */
#ifndef GTRACE_RECORD_CUDA_CUPTI_SEARCH_H
#define GTRACE_RECORD_CUDA_CUPTI_SEARCH_H

/*
 * Gives a dlopen handle, or NULL. A copy that is already mapped always wins, because a second copy
 * cannot subscribe. Then the named file, if any. Otherwise the newest CUDA version that the driver
 * supports (cuDriverGetVersion's number; 0 if unknown) is sought in the Python environment, on the
 * loader's path and in the usual toolkit folders.
 */
void *cupti_search(const char *named, int driver_version);

/* The file behind a dlopen handle. */
const char *library_path(void *handle);

#endif
