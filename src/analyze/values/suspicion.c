#include "analyze/values/suspicion.h"

#include "analyze/incident/fault.h"
#include "analyze/values/element.h"
#include "analyze/values/extent.h"
#include "trace/errors.h"

enum {
    A_FEW = 4,
    BEYOND_INDICES = 1 << 29,
    RARE = 50, /* one in so many */
    INPUTS_SHOWN = 2,
};

bool outliers_are_doubtful(const struct trace_values *values)
{
    return values->outliers.count &&
           values->outliers.items[0].position + values->doubtful >= values->count;
}

static bool holds_integers(const struct trace_values *values)
{
    const struct element_type *type = element_type(values->element);
    return !type->is_float && type->size >= sizeof(int32_t);
}

static bool is_huge(uint64_t value)
{
    return value + BEYOND_INDICES >= 2 * (uint64_t)BEYOND_INDICES;
}

/* With rows of the length that reaches the fault, the valid indices must fit in the table. */
static bool reaches_fault(const struct trace_values *values, const struct work *work)
{
    const struct trace_fault *fault = &work->index->incident->fault;
    double index = (double)(int64_t)values->outliers.items[0].value;
    double valid = (int64_t)values->greatest > 1 ? (double)(int64_t)values->greatest : 1;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        struct extent table = extent_of(work, argument.value);
        if (table.facts.class != ADDRESS_LIVE ||
            fault_lies_in(fault, table.start, table.end - table.start))
            continue;
        double distance = (double)(int64_t)(fault->address - argument.value);
        double longest_row = (distance + (index > 0 ? (double)TRACE_FAULT_PAGE : 0)) / index;
        double shortest_row = distance / (index + (index > 0 ? 1 : -1));
        if (longest_row >= 1 && shortest_row * valid <= (double)(table.end - argument.value))
            return true;
    }
    return false;
}

bool outliers_may_explain(const struct trace_values *values, const struct work *work)
{
    const struct trace_incident *incident = work->index->incident;
    const struct trace_fault *fault = &incident->fault;
    if (incident->error == ERROR_ASSERT || incident->error == ERROR_LAUNCH_FAILED)
        return true;
    if (!holds_integers(values) || !values->outliers.count)
        return false;
    uint64_t value = values->outliers.items[0].value;
    if (incident->error == ERROR_MISALIGNED)
        return fault->kind ? fault->address - value < TRACE_FAULT_PAGE : is_like_address(value);
    /* A pointer to live memory stands out among numbers, but does not lead to the null page. */
    if (fault_is_global(fault) && fault->address < TRACE_FAULT_PAGE &&
        extent_of(work, value).facts.class == ADDRESS_LIVE)
        return false;
    if (is_huge(value))
        return true;
    if (fault_is_global(fault))
        return value && reaches_fault(values, work);
    if (fault->kind == GTRACE_FAULT_SHARED && (int64_t)value > 0)
        return value <= fault->address;
    /* Memory is mapped in large pieces, so an index that is only just too high seldom faults. */
    return value / 2 > values->greatest;
}

bool values_are_nonsense(const struct trace_values *values)
{
    if (!holds_integers(values))
        return false;
    return values->resembles || is_huge(values->least) || is_huge(values->greatest) ||
           (values->outliers.count && is_huge(values->outliers.items[0].value));
}

static int guilt(const struct trace_values *values, uint32_t error, size_t integer_buffers)
{
    bool asserted = error == ERROR_ASSERT;
    int trust = !values->element_is_guess + !outliers_are_doubtful(values);
    if (values->unwritten || values->is_harmless)
        return 0;
    if (holds_integers(values) && values->outlier_count &&
        (asserted || values->outlier_count <= A_FEW ||
         values->outlier_count <= values->count / RARE))
        return 30 + trust;
    if (!asserted)
        return 0;
    if (holds_integers(values))
        return integer_buffers == 1 ? 20 + trust : 0;
    return values->nans ? 10 + trust : values->outlier_count ? 1 + trust : 0;
}

const struct trace_values *values_most_guilty(const struct trace_rerun *rerun, uint32_t error)
{
    size_t integer_buffers = 0;
    array_for_each(values, &rerun->values)
        integer_buffers += holds_integers(values) && !values->unwritten;
    const struct trace_values *most = NULL;
    int highest = 0;
    array_for_each(values, &rerun->values) {
        int own = guilt(values, error, integer_buffers);
        if (own > highest) {
            most = values;
            highest = own;
        }
    }
    return most;
}

bool values_are_telling(const struct trace_values *values, const struct trace_rerun *rerun,
                        uint32_t error)
{
    const struct trace_values *guilty = values_most_guilty(rerun, error);
    if (guilty || error != ERROR_ASSERT)
        return values == guilty;
    size_t shown = 0;
    for (int integers = true; integers >= false && !shown; integers--) {
        array_for_each(input, &rerun->values) {
            if (input->unwritten || input->element_is_guess || !input->element ||
                holds_integers(input) != integers || shown++ >= INPUTS_SHOWN)
                continue;
            if (input == values)
                return true;
        }
    }
    return false;
}
