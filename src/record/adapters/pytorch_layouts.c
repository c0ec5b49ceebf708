/*
 * PyTorch's CUDA library makes nearly every tensor through two functions of its CPU library, which
 * get the sizes and the type and then call the allocator on the same thread. The rest get their
 * memory from a resize, which tells only the bytes. Most of those, like arange's result, were made
 * empty just before, and that gave their type. The names spell out the parameters, so a version
 * with others does not have them. The first two return through a hidden pointer.
 */
#include "record/adapters/pytorch_layouts.h"

#include "record/host/libraries.h"
#include "record/host/own_thread.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"

#include <string.h>

#define EMPTY                                                                                      \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_"     \
    "10ScalarTypeESt8optionalINS1_12MemoryFormatEE"
#define EMPTY_STRIDED                                                                              \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_"               \
    "14DispatchKeySetENS1_10ScalarTypeE"
#define RESIZE "_ZN2at6native17resize_bytes_cudaEPN3c1011StorageImplEm"

enum {
    CHANNELS_LAST = 2,
    CHANNELS_LAST_3D = 3,
    HEAD_WORDS = 4, /* of a c10::TensorImpl. Its storage comes right after its reference counts */
};

/* An optional c10::MemoryFormat. */
struct format {
    int8_t value;
    bool is_given;
};

/* By c10::ScalarType, whose numbers are part of PyTorch's file format. */
static const struct tensor_type types[] = {
    {"uint8", 1, GTRACE_ELEMENT_UINT8},
    {"int8", 1, GTRACE_ELEMENT_INT8},
    {"int16", 2, GTRACE_ELEMENT_INT16},
    {"int32", 4, GTRACE_ELEMENT_INT32},
    {"int64", 8, GTRACE_ELEMENT_INT64},
    {"float16", 2, GTRACE_ELEMENT_FLOAT16},
    {"float32", 4, GTRACE_ELEMENT_FLOAT32},
    {"float64", 8, GTRACE_ELEMENT_FLOAT64},
    [11] = {"bool", 1, GTRACE_ELEMENT_UINT8},
    [15] = {"bfloat16", 2, GTRACE_ELEMENT_BFLOAT16},
    [23] = {"float8_e5m2", 1, GTRACE_ELEMENT_UNKNOWN},
    [24] = {"float8_e4m3fn", 1, GTRACE_ELEMENT_UNKNOWN},
    [27] = {"uint16", 2, GTRACE_ELEMENT_UINT16},
    [28] = {"uint32", 4, GTRACE_ELEMENT_UINT32},
    [29] = {"uint64", 8, GTRACE_ELEMENT_UINT64},
};

static void *(*empty)(void *result, const int64_t *sizes, size_t rank, void *allocator,
                      uint64_t keys, int8_t type, struct format format);
static void *(*empty_strided)(void *result, const int64_t *sizes, size_t rank,
                              const int64_t *strides, size_t stride_count, void *allocator,
                              uint64_t keys, int8_t type);
static void (*resize)(void *storage, size_t bytes);
static atomic_bool is_settled;

/* One variable, since each thread-local address costs a call. */
static __thread struct making {
    struct tensor_layout layout;
    /* Of the thread's latest tensor, if that had no elements. */
    const struct tensor_type *hollow_type;
    const void *hollow_head[HEAD_WORDS];
} in_making;

/* As in thread_locals(), this keeps the compiler from looking the address up at each use. */
static inline struct making *own_making(void)
{
    struct making *making = &in_making;
    __asm__("" : "+r"(making));
    return making;
}

static struct tensor_layout layout_of(const int64_t *sizes, size_t rank, uint8_t type)
{
    if (type >= COUNT_OF(types) || !types[type].name)
        return (struct tensor_layout){0};
    struct tensor_layout layout = {.bytes = types[type].size, .rank = (uint8_t)rank};
    bool fits = rank <= TRACE_MAX_DIMENSIONS;
    for (size_t i = 0; i < rank; i++) {
        layout.bytes *= (uint64_t)sizes[i];
        fits = fits && (uint64_t)sizes[i] <= UINT32_MAX;
        if (fits)
            layout.sizes[i] = (uint32_t)sizes[i];
    }
    layout.type = fits ? &types[type] : NULL;
    return layout;
}

static void put_channels_last(struct tensor_layout *layout)
{
    for (uint8_t i = 1; i < layout->rank; i++)
        layout->order[i] = i + 1 < layout->rank ? i + 1 : 1;
    layout->is_permuted = true;
}

/* False if the tensor has gaps or overlaps, and so no order. */
static bool order_by_strides(struct tensor_layout *layout, const int64_t *strides)
{
    for (uint8_t i = 0; i < layout->rank; i++) {
        uint8_t place = i;
        for (; place && strides[layout->order[place - 1]] < strides[i]; place--)
            layout->order[place] = layout->order[place - 1];
        layout->order[place] = i;
        layout->is_permuted |= place != i;
    }
    uint64_t dense = 1;
    for (size_t i = layout->rank; i-- > 0; dense *= layout->sizes[layout->order[i]]) {
        if (layout->sizes[layout->order[i]] > 1 && (uint64_t)strides[layout->order[i]] != dense)
            return false;
    }
    return true;
}

HOT static void *follow_empty(void *result, const int64_t *sizes, size_t rank, void *allocator,
                              uint64_t keys, int8_t type, struct format format)
{
    struct making *making = own_making();
    struct tensor_layout *layout = &making->layout;
    *layout = layout_of(sizes, rank, (uint8_t)type);
    if (layout->type && format.is_given &&
        (format.value == CHANNELS_LAST || format.value == CHANNELS_LAST_3D))
        put_channels_last(layout);
    const struct tensor_type *if_hollow = layout->bytes ? NULL : layout->type;
    result = empty(result, sizes, rank, allocator, keys, type, format);
    layout->bytes = 0;
    making->hollow_type = if_hollow;
    if (UNLIKELY(if_hollow))
        memcpy(making->hollow_head, *(const void **)result, sizeof(making->hollow_head));
    return result;
}

HOT static void *follow_empty_strided(void *result, const int64_t *sizes, size_t rank,
                                      const int64_t *strides, size_t stride_count, void *allocator,
                                      uint64_t keys, int8_t type)
{
    struct making *making = own_making();
    struct tensor_layout *layout = &making->layout;
    *layout = layout_of(sizes, rank, (uint8_t)type);
    if (!layout->type || stride_count != rank || !order_by_strides(layout, strides))
        layout->bytes = 0;
    result = empty_strided(result, sizes, rank, strides, stride_count, allocator, keys, type);
    layout->bytes = 0;
    making->hollow_type = NULL;
    return result;
}

static void follow_resize(void *storage, size_t bytes)
{
    struct making *making = own_making();
    making->layout = (struct tensor_layout){.bytes = bytes, .lacks_shape = true};
    for (size_t i = 0; i < HEAD_WORDS; i++) {
        if (making->hollow_head[i] == storage)
            making->layout.type = making->hollow_type;
    }
    making->hollow_type = NULL;
    resize(storage, bytes);
    making->layout.bytes = 0;
}

HOT struct tensor_layout pytorch_layouts_take(uint64_t block_size)
{
    struct tensor_layout *making = &own_making()->layout, layout = {0};
    if (making->bytes && making->bytes <= block_size)
        layout = *making;
    making->bytes = 0;
    return layout;
}

/* A slot's own value may be the loader's stub, which would write over the slot. */
static int find_makers(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    empty = (__typeof__(empty))elf_image_symbol(module, EMPTY).start;
    empty_strided = (__typeof__(empty_strided))elf_image_symbol(module, EMPTY_STRIDED).start;
    return empty && empty_strided;
}

static void listen_to(const struct dl_phdr_info *library, void *unused)
{
    (void)unused;
    if (atomic_exchange(&is_settled, true) || !dl_iterate_phdr(find_makers, NULL))
        return;
    import_replace_in(library, EMPTY, follow_empty);
    import_replace_in(library, EMPTY_STRIDED, follow_empty_strided);
    resize = (__typeof__(resize))elf_image_symbol(library, RESIZE).start;
    if (resize)
        import_replace_in(library, RESIZE, follow_resize);
}

void pytorch_layouts_find(void)
{
    if (!is_settled)
        libraries_visit("libtorch_cuda.so", listen_to, NULL);
}
