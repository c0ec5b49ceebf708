#include "record/state/operation.h"

#include "record/stack/site.h"
#include "record/state/kernel.h"

#include <string.h>

void operation_retain(const struct operation *operation)
{
    site_retain(operation->site);
    kernel_retain(operation->kernel);
}

void operation_release(struct operation *operation)
{
    site_release(operation->site);
    kernel_release(operation->kernel);
    operation->site = NULL;
    operation->kernel = NULL;
}

void operation_set_dimensions(struct operation *operation, const uint32_t grid[3],
                              const uint32_t block[3], uint32_t shared_bytes)
{
    memcpy(operation->shape.grid, grid, sizeof(operation->shape.grid));
    memcpy(operation->shape.block, block, sizeof(operation->shape.block));
    operation->shape.shared_bytes = shared_bytes;
}
