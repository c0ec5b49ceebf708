/* The calls that load GPU code, and what the code was built for when it does not fit the GPU. */
#ifndef GTRACE_RECORD_CALLS_IMAGES_H
#define GTRACE_RECORD_CALLS_IMAGES_H

#include "record/calls/call.h"
#include "trace/errors.h"

static inline bool image_is_missing(int result)
{
    return result != CUDA_SUCCESS && error_info((uint32_t)result)->lacks_image;
}

/* For a traced call that has failed so. The strings are in the arena, or in its parameters. */
void image_describe(const struct call_frame *frame, struct trace_error_detail *detail,
                    struct arena *arena);

#endif
