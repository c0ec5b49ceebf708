#include "record/state/signature.h"

#include "support/map.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct operation_shape) == offsetof(struct operation_shape, stream_flags) + 1,
               "a shape is hashed whole, so it must end without padding");

uint64_t signature_key(const struct signature *signature)
{
    if (signature->key)
        return signature->key;
    uint64_t key = hash_bytes(0, &signature->shape, sizeof(signature->shape));
    key = hash_mix(key, site_id(signature->site));
    return hash_mix(key, signature->kernel ? signature->kernel->id : 0);
}

struct signature *signature_create(const struct operation_shape *shape, struct site *site,
                                   struct kernel *kernel)
{
    static struct signature unknown = {.references = 1, .shape.kind = GTRACE_KIND_UNKNOWN};
    struct signature *signature = malloc(sizeof(*signature));
    if (!signature)
        return signature_retain(&unknown);
    *signature = (struct signature){.kernel = kernel_retain(kernel),
                                    .site = site_retain(site),
                                    .references = 1,
                                    .shape = *shape};
    signature->key = signature_key(signature);
    return signature;
}

struct signature *signature_reshape(struct signature *signature,
                                    const struct operation_shape *shape)
{
    if (memcmp(&signature->shape, shape, sizeof(*shape)) == 0)
        return signature_retain(signature);
    return signature_create(shape, signature->site, signature->kernel);
}

struct signature *signature_retain(struct signature *signature)
{
    atomic_fetch_add_explicit(&signature->references, 1, memory_order_relaxed);
    return signature;
}

void signature_release(struct signature *signature)
{
    if (!signature || atomic_fetch_sub(&signature->references, 1) > 1)
        return;
    site_release(signature->site);
    kernel_release(signature->kernel);
    free(signature);
}
