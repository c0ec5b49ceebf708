/* How each driver function is traced. To trace another, add a row to one of the tables. */
#ifndef GTRACE_RECORD_CALLS_CALL_H
#define GTRACE_RECORD_CALLS_CALL_H

#include "record/calls/newer.h"
#include "record/state/thread.h"

#include <stddef.h>

/* What CUPTI says of a call, at its entry or at its exit. */
struct api_call {
    CUcontext context; /* the current one, or NULL */
    const void *parameters;
    const char *symbol; /* a launch's kernel, or NULL */
    uint32_t correlation;
    CUresult result; /* at the exit */
};

struct call {
    const char *name; /* CUPTI's, without _ptsz or _ptds */
    enum gtrace_kind kind;
    enum gtrace_memory memory;
    uint32_t flags;

    /* Places in the parameters: AT(), or 0 for none. */
    uint8_t stream_at;
    uint8_t value_at[3]; /* 8 bytes each */
    uint8_t height_at;   /* the size in the second value is multiplied by these two */
    uint8_t element_bytes;

    bool is_linear;      /* a copy or a memset of one row */
    bool uploads;        /* its source is the host's memory */
    bool lacks_size;     /* a copy whose values do not give its size */
    bool null_stream;    /* with no stream_at, it runs on the default stream */
    bool spares_context; /* it does not count as a use of the current context */
    /* At the entry, after the values are read and before the stream is looked up. */
    void (*before)(struct call_frame *frame);
    /* At the exit, whatever the result, before anything is recorded. */
    void (*after)(struct call_frame *frame);
};

/*
 * Rows name a function without its "cu". cuda.h defines many whole names as macros for a later
 * version, and a macro's argument would be expanded to that.
 */
#define AT(function, field) (offsetof(cu##function##_params, field) + 1)
#define CALL(function, call_kind, ...)                                                             \
    {                                                                                              \
        .name = "cu" #function, .kind = GTRACE_KIND_##call_kind, __VA_ARGS__                       \
    }

/* Each ends with a row that has no name. */
extern const struct call launch_calls[];
extern const struct call copy_calls[];
extern const struct call memory_calls[];
extern const struct call ordering_calls[];
extern const struct call graph_calls[];
extern const struct call image_calls[];
extern const struct call lifecycle_calls[];

#endif
