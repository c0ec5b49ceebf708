#include "record/nan/check_code.h"

#include <stddef.h>

_Static_assert(sizeof(struct nan_check) == 512 && offsetof(struct nan_check, tensors) == 32 &&
                   sizeof(struct checked_tensor) == 32 && CHECK_POSITION_BITS == 18 &&
                   CHECK_BLOCK_BYTES == 1 << 14,
               "the code below has these numbers");

/* clang-format off */
/* Drops what lies past the tensor's end, and then the floats that are spared. */
#define LOOK_CLOSELY(word, offset) \
    "  sub.s64 t, bytes, from;\n" \
    "  sub.s64 t, t, " offset ";\n" \
    "  max.s64 t, t, 0;\n" \
    "  min.s64 t, t, 8;\n" \
    "  cvt.u32.u64 shift, t;\n" \
    "  shl.b32 shift, shift, 3;\n" \
    "  mov.b64 t, -1;\n" \
    "  shl.b64 t, t, shift;\n" \
    "  not.b64 t, t;\n" \
    "  and.b64 " word ", " word ", t;\n" \
    "  and.b64 s, " word ", exponents;\n" \
    "  add.u64 s, s, ones;\n" \
    "  xor.b64 " word ", " word ", minus;\n" \
    "  and.b64 t, " word ", rests;\n" \
    "  add.u64 t, t, rests;\n" \
    "  or.b64 t, t, " word ";\n" \
    "  and.b64 t, t, s;\n" \
    "  and.b64 t, t, signs;\n" \
    "  setp.ne.u64 p, t, 0;\n" \
    "  @p mov.u32 found, 1;\n" \
    "  @p ret;\n"

/* The end goes first: it is still in the cache, and the next kernel will want the start there. */
#define LOAD_AHEAD(steps, first, second) \
    "  mad.lo.u64 from, step, " steps ", at;\n" \
    "  sub.s64 from, last, from;\n" \
    "  setp.ge.s64 p, from, 0;\n" \
    "  add.u64 address, start, from;\n" \
    "  mov.b64 " first ", 0;\n" \
    "  mov.b64 " second ", 0;\n" \
    "  @p ld.global.cg.v2.u64 {" first ", " second "}, [address];\n"

/* Adding one to a full exponent carries into the sign, so all floats in a word are tried at once. */
#define GLANCE_AT(word) \
    "  and.b64 s, " word ", exponents;\n" \
    "  add.u64 s, s, ones;\n" \
    "  or.b64 t, t, s;\n"

#define LOAD_TENSOR \
    "  mov.u64 entry, check;\n" \
    "  mad.wide.u32 entry, row, 32, entry;\n" \
    "  ld.param.u64 start, [entry+32];\n" \
    "  ld.param.u64 bytes, [entry+40];\n" \
    "  ld.param.u64 exponents, [entry+48];\n" \
    "  ld.param.u32 position, [entry+56];\n" \
    "  ld.param.s32 spares, [entry+60];\n" \
    "  add.u32 position, position, base;\n"

#define SCAN_AS_BLOCK \
    "  call (found), scan, (start, bytes, exponents, spares, first, step);\n" \
    "  setp.ne.u32 p, found, 0;\n" \
    "  bar.red.or.pred p, 0, p;\n" \
    "  selp.u32 found, 1, 0, p;\n"

/* PTX, so that building needs no nvcc and any later GPU can run it. */
const char check_code[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".func (.reg .b32 found) scan(.reg .b64 start, .reg .b64 bytes, .reg .b64 exponents,\n"
    "                             .reg .b64 spares, .reg .b64 first, .reg .b64 step) {\n"
    "  .reg .pred p;\n"
    "  .reg .b32 shift, left;\n"
    "  .reg .b64 ones, signs, rests, minus, at, last, from, address, s, t;\n"
    "  .reg .b64 a, b, c, d, e, f, g, h;\n"
    "  shl.b64 ones, exponents, 1;\n"
    "  not.b64 ones, ones;\n"
    "  and.b64 ones, ones, exponents;\n"
    "  add.u64 signs, exponents, ones;\n"
    "  not.b64 rests, signs;\n"
    "  or.b64 minus, exponents, signs;\n"
    "  and.b64 minus, minus, spares;\n"
    "  mov.u64 at, first;\n"
    "  mov.u32 found, 0;\n"
    "  sub.u64 last, bytes, 1;\n"
    "  and.b64 last, last, -16;\n"
    "NEXT:\n"
    "  setp.gt.u64 p, at, last;\n"
    "  @p ret;\n"
    LOAD_AHEAD("0", "a", "b") LOAD_AHEAD("1", "c", "d")
    LOAD_AHEAD("2", "e", "f") LOAD_AHEAD("3", "g", "h")
    "  mov.b64 t, 0;\n"
    GLANCE_AT("a") GLANCE_AT("b") GLANCE_AT("c") GLANCE_AT("d")
    GLANCE_AT("e") GLANCE_AT("f") GLANCE_AT("g") GLANCE_AT("h")
    "  and.b64 t, t, signs;\n"
    "  setp.eq.u64 p, t, 0;\n"
    "  @p mad.lo.u64 at, step, 4, at;\n"
    "  @p bra NEXT;\n"
    "  mov.u32 left, 4;\n"
    "CLOSELY:\n"
    LOAD_AHEAD("0", "a", "b")
    LOOK_CLOSELY("a", "0")
    LOOK_CLOSELY("b", "8")
    "  add.u64 at, at, step;\n"
    "  sub.u32 left, left, 1;\n"
    "  setp.ne.u32 p, left, 0;\n"
    "  @p bra CLOSELY;\n"
    "  bra NEXT;\n"
    "}\n"
    ".func report(.reg .b64 results, .reg .b32 position, .reg .b32 found) {\n"
    "  .reg .b32 value, slot;\n"
    "  .reg .b64 address;\n"
    "  shr.u32 value, position, 18;\n"
    "  shl.b32 value, value, 2;\n"
    "  mad.lo.u32 value, found, 2, value;\n"
    "  or.b32 value, value, 1;\n"
    "  and.b32 slot, position, 262143;\n"
    "  cvt.u64.u32 address, slot;\n"
    "  add.u64 address, address, results;\n"
    "  st.volatile.global.u8 [address], value;\n"
    "  ret;\n"
    "}\n"
    ".visible .entry " CHECK_KERNEL "(.param .align 8 .b8 check[512]) {\n"
    "  .reg .pred p, leads;\n"
    "  .reg .b32 thread, threads, blocks, row, count, base, own, position, found, ticket, n;\n"
    "  .reg .b64 entry, start, bytes, exponents, spares, first, step, results, address;\n"
    "  mov.u32 thread, %tid.x;\n"
    "  mov.u32 threads, %ntid.x;\n"
    "  mov.u32 blocks, %nctaid.x;\n"
    "  setp.eq.u32 leads, thread, 0;\n"
    "  ld.param.u64 results, [check];\n"
    "  ld.param.u64 address, [check+16];\n"
    "  mov.u32 base, 0;\n"
    "  setp.ne.u64 p, address, 0;\n"
    "  @p ld.volatile.global.u32 base, [address];\n"
    "  mov.u32 row, %ctaid.y;\n"
    LOAD_TENSOR
    "  mov.u32 own, position;\n"
    /* The grid is as wide as the largest tensor needs. */
    "  add.u64 step, bytes, 16383;\n"
    "  shr.u64 step, step, 14;\n"
    "  cvt.u32.u64 n, step;\n"
    "  min.u32 blocks, blocks, n;\n"
    "  mov.u32 n, %ctaid.x;\n"
    "  setp.ge.u32 p, n, blocks;\n"
    "  @p ret;\n"
    "  mad.lo.u32 n, n, threads, thread;\n"
    "  mul.wide.u32 first, n, 16;\n"
    "  mul.lo.u32 n, blocks, threads;\n"
    "  mul.wide.u32 step, n, 16;\n"
    SCAN_AS_BLOCK
    /* A ticket has the finished blocks in its low half, and those that found one in its high half. */
    "  ld.param.u64 address, [check+8];\n"
    "  and.b32 n, own, 262143;\n"
    "  mad.wide.u32 address, n, 4, address;\n"
    "  mad.lo.u32 n, found, 65536, 1;\n"
    "  mov.u32 ticket, 0;\n"
    "  @leads atom.global.add.u32 ticket, [address], n;\n"
    "  @leads add.u32 ticket, ticket, n;\n"
    "  and.b32 n, ticket, 65535;\n"
    "  setp.eq.u32 p, n, blocks;\n"
    "  bar.red.or.pred p, 0, p;\n"
    "  @!p ret;\n"
    "  @leads st.volatile.global.u32 [address], 0;\n"
    "  setp.gt.u32 p, ticket, 65535;\n"
    "  bar.red.or.pred p, 0, p;\n"
    "  selp.u32 ticket, 1, 0, p;\n"
    "  @!p bra DONE;\n"
    "  ld.param.u32 row, [check+24];\n"
    "  ld.param.u32 count, [check+28];\n"
    "  mul.wide.u32 first, thread, 16;\n"
    "  mul.wide.u32 step, threads, 16;\n"
    "REST:\n"
    "  setp.ge.u32 p, row, count;\n"
    "  @p bra DONE;\n"
    LOAD_TENSOR
    SCAN_AS_BLOCK
    "  @leads call report, (results, position, found);\n"
    "  membar.sys;\n"
    "  add.u32 row, row, 1;\n"
    "  bra REST;\n"
    "DONE:\n"
    "  @leads call report, (results, own, ticket);\n"
    "  ret;\n"
    "}\n";
/* clang-format on */
