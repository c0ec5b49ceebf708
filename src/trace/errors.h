/* What CUDA's error codes and the driver's Xids mean. Thread-safe. */
#ifndef GTRACE_TRACE_ERRORS_H
#define GTRACE_TRACE_ERRORS_H

#include <stdbool.h>
#include <stdint.h>

/* The CUresult values that analysis reasons about. */
enum {
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_ECC = 214,
    ERROR_NVLINK = 220,
    ERROR_NEWER_PTX = 222,
    ERROR_CONTAINED = 226,
    ERROR_ILLEGAL_ADDRESS = 700,
    ERROR_RESOURCES = 701,
    ERROR_TIMEOUT = 702,
    ERROR_ASSERT = 710,
    ERROR_STACK = 714,
    ERROR_ILLEGAL_INSTRUCTION = 715,
    ERROR_MISALIGNED = 716,
    ERROR_ADDRESS_SPACE = 717,
    ERROR_INVALID_PC = 718,
    ERROR_LAUNCH_FAILED = 719,
    ERROR_COOPERATIVE = 720,
    ERROR_CAPTURE_UNSUPPORTED = 900,
    ERROR_CAPTURE_INVALIDATED = 901,
    ERROR_CAPTURE_UNJOINED = 904,
    ERROR_CAPTURE_ISOLATION = 905,
    ERROR_CAPTURE_IMPLICIT = 906,
};

struct error_info {
    uint32_t code;
    const char *name;  /* "CUDA_ERROR_ASSERT" */
    const char *words; /* "device-side assert", in lower case unless it starts with a name */
    bool sticky;       /* it ends the context */
    bool outside;      /* hardware or another process can cause it, with no guilty work here */
    bool hardware;
    bool kernels_only; /* a copy or a memset cannot raise it */
    bool breaks_capture;
    bool lacks_image; /* the code was not built for this GPU and driver */
    bool bad_pointer; /* a bad pointer argument can raise it */
};

/* Never NULL. A code that is not in the table gets a row with code 0 and a general name. */
const struct error_info *error_info(uint32_t code);

enum xid_origin {
    XID_UNCLEAR,
    XID_PROGRAM,
    XID_HARDWARE,
};

struct xid_info {
    uint32_t number;
    enum xid_origin origin;
    const char *meaning;
};

struct xid_info xid_info(uint32_t number);

#endif
