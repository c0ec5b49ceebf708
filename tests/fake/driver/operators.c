/* A kernel that computes with tensors, as a framework's operators do. faketensor.py launches it. */
#include "context.h"
#include "memory.h"
#include "module.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum operator_code {
    COPY,
    ADD,
    MULTIPLY,
    DIVIDE,
    ROOT,
    CLAMP,
    GATHER,
    WHERE,
    MAXIMUM,
    BELOW,
    CHECK_FLAG,
    CHECK_NUMBERS,
    JITTER,
    ROOT_OF_CHOSEN,
};

enum element_code {
    FLOAT32,
    INT64,
    BOOL,
};

/* With no second input, `number` stands for each of its elements. */
struct operator_arguments {
    CUdeviceptr tensors[3]; /* the result and two inputs; the top bit is ignored */
    int count;
    uint8_t code;
    uint8_t elements[3];
    double number;
};

struct operation {
    const struct operator_arguments *arguments;
    struct fake_outcome outcome;
};

static void *element_at(struct operation *operation, int tensor, int64_t position)
{
    static const size_t sizes[] = {[FLOAT32] = 4, [INT64] = 8, [BOOL] = 1};
    static double nowhere;
    size_t size = sizes[operation->arguments->elements[tensor]];
    CUdeviceptr address =
        (operation->arguments->tensors[tensor] & INT64_MAX) + (uint64_t)position * size;
    uint8_t *bytes = memory_is_known(address) ? memory_bytes(address, &size) : NULL;
    if (!bytes)
        operation->outcome =
            (struct fake_outcome){.error = CUDA_ERROR_ILLEGAL_ADDRESS, .address = address};
    return bytes ? (void *)bytes : &nowhere;
}

static long double load(struct operation *operation, int tensor, int64_t position)
{
    if (!operation->arguments->tensors[tensor])
        return operation->arguments->number;
    void *element = element_at(operation, tensor, position);
    switch (operation->arguments->elements[tensor]) {
    case FLOAT32:
        return *(float *)element;
    case INT64:
        return (long double)*(int64_t *)element;
    default:
        return *(uint8_t *)element;
    }
}

/* A GPU gives one NaN, whatever led to it. */
static void store(struct operation *operation, int64_t position, long double value)
{
    void *element = element_at(operation, 0, position);
    uint8_t type = operation->arguments->elements[0];
    if (type == FLOAT32 && isnan(value))
        *(uint32_t *)element = INT32_MAX;
    else if (type == FLOAT32)
        *(float *)element = (float)value;
    else if (type == INT64)
        *(int64_t *)element = isfinite(value) ? (int64_t)value : INT64_MIN;
    else
        *(uint8_t *)element = value != 0;
}

static long double result_at(struct operation *operation, int i)
{
    enum operator_code code = operation->arguments->code;
    long double number = operation->arguments->number, b = load(operation, 2, i);
    long double a = load(operation, 1, code == GATHER ? (int64_t)b : i);
    switch (code) {
    case ADD:
        return a + b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return a / b;
    case ROOT:
        return sqrtl(a - b);
    case CLAMP:
        return a > b ? b : a;
    case WHERE:
        return b > 0 ? a : number;
    case BELOW:
        return a < b;
    case JITTER:
        return a + getpid() / 1024.0L;
    case ROOT_OF_CHOSEN:
        return sqrtl(b > 0 ? a : b);
    default:
        return a;
    }
}

static struct fake_outcome run_operator(const void *bytes, CUcontext context)
{
    const struct operator_arguments *arguments = bytes;
    struct operation operation = {arguments, {.duration_ns = NS_PER_US}};
    long double greatest = -INFINITY;
    for (int i = 0; i < arguments->count && !operation.outcome.error; i++) {
        long double value = result_at(&operation, i);
        greatest = value > greatest || isnan(value) ? value : greatest;
        if (arguments->code == CHECK_FLAG ? value == 0
                                          : arguments->code == CHECK_NUMBERS && !isfinite(value)) {
            context_set_assert_message("checks.cu:7: check: block: [0,0,0], thread: [0,0,0] "
                                       "Assertion `is_valid` failed.\n");
            operation.outcome.error = CUDA_ERROR_ASSERT;
        }
        if (arguments->code != MAXIMUM && arguments->tensors[0])
            store(&operation, i, value);
    }
    if (arguments->code == MAXIMUM)
        store(&operation, 0, greatest);
    return operation.outcome;
}

const struct fake_kernel *operator_named(const char *name)
{
    static const struct fake_kernel kernel = {
        NULL, run_operator, {{0, 8}, {8, 8}, {16, 8}, {24, 4}, {28, 4}, {32, 8}}};
    return strstr(name, "PvS_S_iid") ? &kernel : NULL;
}
