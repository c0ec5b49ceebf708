/* The kernel that looks for NaN and infinity in tensors, and its parameters. */
#ifndef GTRACE_RECORD_NAN_CHECK_CODE_H
#define GTRACE_RECORD_NAN_CHECK_CODE_H

#include <stdint.h>

/* It starts with OWN_KERNEL_PREFIX. */
#define CHECK_KERNEL "gtrace_mark_nans"

enum {
    CHECK_TENSORS = 15,
    CHECK_THREADS = 256,
    CHECK_LOAD_BYTES = 16, /* a tensor must be aligned to this, and readable up to a multiple */
    CHECK_BLOCK_BYTES = 4 * CHECK_THREADS * CHECK_LOAD_BYTES, /* that a block loads at once */
    CHECK_POSITION_BITS = 18,
    CHECK_POSITIONS = 1 << CHECK_POSITION_BITS,
};

/* A result is a byte with these bits, and above them the number of times its ring has gone round.
 */
enum {
    CHECK_DONE = 1 << 0,
    CHECK_FOUND = 1 << 1,
    CHECK_LAP_SHIFT = 2,
};

/*
 * The grid has a row of blocks for each of the first `always` tensors. The rest are looked at only
 * if one of those holds a NaN, and their results are then written before its own.
 */
struct nan_check {
    uint64_t results; /* CHECK_POSITIONS bytes of the host's */
    uint64_t tickets; /* as many 32-bit zeros of the GPU's, which count a row's finished blocks */
    uint64_t base_at; /* a 32-bit number that is added to each position, or 0 for none */
    uint32_t always;
    uint32_t count;
    struct checked_tensor {
        uint64_t address;
        uint64_t bytes;
        uint64_t exponents; /* the bits of all the exponents in 8 bytes of its elements */
        uint32_t position;  /* of its result */
        int32_t spares;     /* all ones if negative infinity is an ordinary value in it, or 0 */
    } tensors[CHECK_TENSORS];
};

extern const char check_code[];

#endif
