#include "capsule/scan.h"

#include <stddef.h>

_Static_assert(sizeof(struct scan) == 80 && offsetof(struct scan, stand_in) == 48 &&
                   sizeof(struct digest) == 24 && SCAN_VARIETY == 13,
               "the code below has these numbers");

/* clang-format off */
/* A hash is the sum of its elements' hashes, each salted with its position. */
#define ADD_HASH(sum) \
    "  xor.b64 t, bits, salt;\n" \
    "  mul.hi.u64 high, t, 0x9e3779b97f4a7c15;\n" \
    "  mul.lo.u64 t, t, 0x9e3779b97f4a7c15;\n" \
    "  xor.b64 t, t, high;\n" \
    "  add.u64 " sum ", " sum ", t;\n"

/* PTX, so that building needs no nvcc and any later GPU can run it. */
const char scan_code[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry " SCAN_KERNEL "(.param .align 8 .b8 scan[80]) {\n"
    "  .reg .pred p, is1, is2, is4, is8;\n"
    "  .reg .b32 thread, threads, n;\n"
    "  .reg .b64 start, count, size, care, wanted, spared, first, step, replaces;\n"
    "  .reg .b64 i, stride, address, bits, salt, t, high, hash, hits, replaced;\n"
    "  ld.param.u64 start, [scan];\n"
    "  ld.param.u64 count, [scan+8];\n"
    "  ld.param.u64 size, [scan+16];\n"
    "  ld.param.u64 care, [scan+24];\n"
    "  ld.param.u64 wanted, [scan+32];\n"
    "  ld.param.u64 spared, [scan+40];\n"
    "  ld.param.u64 first, [scan+48];\n"
    "  ld.param.u64 step, [scan+56];\n"
    "  ld.param.u64 replaces, [scan+64];\n"
    "  setp.eq.u64 is1, size, 1;\n"
    "  setp.eq.u64 is2, size, 2;\n"
    "  setp.eq.u64 is4, size, 4;\n"
    "  setp.eq.u64 is8, size, 8;\n"
    "  mov.u32 thread, %tid.x;\n"
    "  mov.u32 threads, %ntid.x;\n"
    "  mov.u32 n, %ctaid.x;\n"
    "  mad.lo.u32 n, n, threads, thread;\n"
    "  cvt.u64.u32 i, n;\n"
    "  mov.u32 n, %nctaid.x;\n"
    "  mul.wide.u32 stride, n, threads;\n"
    "  mov.u64 hash, 0;\n"
    "  mov.u64 hits, 0;\n"
    "  mov.u64 replaced, 0;\n"
    "NEXT:\n"
    "  setp.ge.u64 p, i, count;\n"
    "  @p bra DONE;\n"
    "  mad.lo.u64 address, i, size, start;\n"
    "  @is1 ld.global.u8 bits, [address];\n"
    "  @is2 ld.global.u16 bits, [address];\n"
    "  @is4 ld.global.u32 bits, [address];\n"
    "  @is8 ld.global.u64 bits, [address];\n"
    "  mad.lo.u64 salt, i, 0x2545f4914f6cdd1d, 0x2545f4914f6cdd1d;\n"
    ADD_HASH("hash")
    "  and.b64 t, bits, care;\n"
    "  setp.eq.u64 p, t, wanted;\n"
    "  setp.ne.and.u64 p, bits, spared, p;\n"
    "  @!p bra ON;\n"
    "  add.u64 hits, hits, 1;\n"
    "  rem.u64 t, i, 13;\n"
    "  mad.lo.u64 bits, t, step, first;\n"
    "  setp.eq.u64 p, replaces, 0;\n"
    "  @p bra ON;\n"
    "  @is1 st.global.u8 [address], bits;\n"
    "  @is2 st.global.u16 [address], bits;\n"
    "  @is4 st.global.u32 [address], bits;\n"
    "  @is8 st.global.u64 [address], bits;\n"
    "ON:\n"
    ADD_HASH("replaced")
    "  add.u64 i, i, stride;\n"
    "  bra NEXT;\n"
    "DONE:\n"
    "  ld.param.u64 address, [scan+72];\n"
    "  mad.wide.u32 address, thread, 24, address;\n"
    "  red.global.add.u64 [address], hash;\n"
    "  red.global.add.u64 [address+8], hits;\n"
    "  red.global.add.u64 [address+16], replaced;\n"
    "  ret;\n"
    "}\n";
/* clang-format on */
