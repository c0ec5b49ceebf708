/* Takes a tensor's layout where PyTorch's CPU allocator gets its memory, as the GPU's would. */
#include "record/adapters/pytorch_layouts.h"
#include "record/host/libraries.h"
#include "symbols/imports.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void layouts_start(void);
EXPORTED void layouts_print_last(char *text, size_t size);

static struct tensor_layout last;

static int allocate(void **block, size_t alignment, size_t size)
{
    last = pytorch_layouts_take(size);
    return posix_memalign(block, alignment, size);
}

static void listen_to(const struct dl_phdr_info *library, void *unused)
{
    (void)unused;
    import_replace_in(library, "posix_memalign", allocate);
}

void layouts_start(void)
{
    pytorch_layouts_find();
    libraries_visit("libc10.so", listen_to, NULL);
}

/* The type and the bytes, then each dimension and its size, in their order in memory. */
void layouts_print_last(char *text, size_t size)
{
    FILE *stream = fmemopen(text, size, "w");
    fprintf(stream, "%s %zu", last.type ? last.type->name : "unknown", (size_t)last.bytes);
    for (unsigned i = 0; i < last.rank; i++) {
        unsigned dimension = last.is_permuted ? last.order[i] : i;
        fprintf(stream, " %u:%u", dimension, last.sizes[dimension]);
    }
    fclose(stream);
}
