#include "analyze/values/buffers.h"

#include "analyze/common/names.h"
#include "analyze/incident/ordering.h"
#include "analyze/values/element.h"
#include "analyze/values/extent.h"
#include "analyze/values/outliers.h"
#include "analyze/values/suspicion.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_BUFFERS = 16,
    MAX_ELEMENTS = 1 << 24,
    MAX_SHOWN_WHOLE = 32,
    MAX_STRUCT_BYTES = 4096,
    SHORTEST_SAMPLE = 32,
    HEAD_BYTES = 256 * 1024,
};

static void add_number(given_numbers *numbers, int64_t value, bool is_certain, struct arena *arena)
{
    (void)array_append(arena, numbers, (struct given_number){value, is_certain, false});
}

static void add_parameter(given_numbers *numbers, const trace_bytes *arguments,
                          struct trace_parameter parameter, struct arena *arena)
{
    if (parameter.offset > arguments->count || parameter.size > arguments->count - parameter.offset)
        return;
    const uint8_t *bytes = arguments->items + parameter.offset;
    bool is_whole = parameter.size == sizeof(int32_t) || parameter.size == sizeof(int64_t);
    uint32_t size = parameter.size < MAX_STRUCT_BYTES ? parameter.size : MAX_STRUCT_BYTES;
    for (size_t i = 0; i < size / sizeof(int64_t); i++)
        add_number(numbers, (int64_t)element_read(GTRACE_ELEMENT_INT64, bytes, i), is_whole, arena);
    for (size_t i = 0; size != sizeof(int64_t) && i < size / sizeof(int32_t); i++)
        add_number(numbers, (int64_t)element_read(GTRACE_ELEMENT_INT32, bytes, i), is_whole, arena);
}

/* A generated kernel has its bound in the text, as in "0 <= tmp4 < 2048". */
static void add_condition(given_numbers *numbers, const char *text, struct arena *arena)
{
    for (const char *at = text; at && *at; at++) {
        bool starts_token = at == text || (!isalnum((unsigned char)at[-1]) && at[-1] != '_');
        if (starts_token && isdigit((unsigned char)*at))
            add_number(numbers, strtoll(at, NULL, 10), true, arena);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    const struct given_number *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return b->is_certain - a->is_certain;
}

/*
 * Whether an assert on an index failed, and only one of the kernel's buffers can hold indices.
 * PyTorch's own kernels check them as they are. Any other may first compute with them.
 */
static bool failed_on_only_indices(const struct work *work, const char *condition)
{
    if (!name_starts_with(name_qualified(work->kernel->name).text, "at::native::"))
        return false;
    const struct trace_tensor *indices = NULL;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        const struct trace_tensor *tensor = work_tensor(work, argument.value);
        if (!tensor || tensor == indices || element_type(tensor->layout.element)->is_float)
            continue;
        if (indices || !tensor->layout.element)
            return false;
        indices = tensor;
    }
    return indices && name_contains_any(condition, "index|Index|idx|n_classes");
}

static given_numbers numbers_given(const struct work *work, const char *condition,
                                   struct arena *arena)
{
    given_numbers numbers = {0};
    array_for_each(parameter, &work->kernel->parameters)
        add_parameter(&numbers, work->arguments, *parameter, arena);
    add_condition(&numbers, condition, arena);
    bool has_bound = failed_on_only_indices(work, condition);
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        const trace_ids *shape = &work_layout(work, argument.value)->shape;
        array_for_each(number, &numbers) {
            array_for_each(size, shape) {
                number->is_certain |= number->value == *size;
                number->may_be_bound |= number->value == *size && has_bound;
            }
        }
    }
    if (numbers.count)
        qsort(numbers.items, numbers.count, sizeof(*numbers.items), compare_numbers);
    size_t kept = 0;
    array_for_each(number, &numbers) {
        if (!kept || numbers.items[kept - 1].value != number->value)
            numbers.items[kept++] = *number;
    }
    numbers.count = kept;
    return numbers;
}

/* The longest given number that ends in the doubtful part, or 0. */
static uint64_t given_length(const struct trace_values *values, const given_numbers *numbers)
{
    for (size_t i = numbers->count; i-- > 0;) {
        uint64_t length = (uint64_t)numbers->items[i].value;
        if (length <= values->count && length >= values->count - values->doubtful)
            return length;
    }
    return 0;
}

static bool is_wide(uint32_t element, uint64_t value)
{
    uint64_t half = element == GTRACE_ELEMENT_INT64 ? 1ULL << 31 : 1ULL << 23;
    return !element_type(element)->is_float && value + half >= 2 * half;
}

/* A block's tail holds what an earlier tensor left there, or zeros. */
static void drop_stale_tail(struct trace_values *values, const uint8_t *bytes)
{
    uint64_t sure = values->count - values->doubtful, count = sure ? sure : 1;
    bool starts_wide = is_wide(values->element, element_read(values->element, bytes, 0));
    while (count < values->count &&
           (starts_wide || !is_wide(values->element, element_read(values->element, bytes, count))))
        count++;
    while (count > sure && count > 1 && !element_read(values->element, bytes, count - 1))
        count--;
    values->doubtful = count - sure;
    values->count = count;
}

static void count_elements(struct trace_values *values, const uint8_t *bytes, uint64_t saved,
                           const struct buffer_bounds *bounds, const given_numbers *numbers)
{
    uint32_t size = element_type(values->element)->size;
    values->count = bounds->size / size;
    values->doubtful = bounds->slack / size < values->count ? bounds->slack / size : values->count;
    values->count_is_guess = bounds->is_guess || values->doubtful;
    /* In a block of a few elements, any small number would pass for the length. */
    bool is_telling = values->count - values->doubtful > MAX_SHOWN_WHOLE;
    uint64_t length = is_telling ? given_length(values, numbers) : 0;
    if (length) {
        values->count_is_guess = bounds->is_guess || length < values->count;
        values->count = length;
        values->doubtful = 0;
    }
    uint64_t most = saved / size < MAX_ELEMENTS ? saved / size : MAX_ELEMENTS;
    if (values->count > most) {
        uint64_t cut = values->count - most;
        values->doubtful = values->doubtful > cut ? values->doubtful - cut : 0;
        values->count = most;
        values->cut_short = true;
    }
    if (values->doubtful)
        drop_stale_tail(values, bytes);
}

/* A number that the kernel was given is a table's size only if passing it explains the error. */
static void find_outliers(struct trace_values *values, const struct work *work,
                          const uint8_t *bytes, const given_numbers *numbers, struct arena *arena)
{
    struct trace_values blank = *values;
    outliers_find(values, bytes, numbers, arena);
    if (!values->outlier_count || outliers_may_explain(values, work))
        return;
    *values = blank;
    outliers_find(values, bytes, &(given_numbers){0}, arena);
    values->is_harmless = values->outlier_count && !outliers_may_explain(values, work);
}

static void read_values(struct trace_values *values, const struct work *work, const uint8_t *bytes,
                        uint64_t saved, const struct buffer_bounds *bounds,
                        const given_numbers *numbers, struct arena *arena)
{
    uint64_t sure = bounds->size > bounds->slack ? bounds->size - bounds->slack : 0;
    sure = sure > SHORTEST_SAMPLE ? sure : SHORTEST_SAMPLE;
    sure = sure < bounds->size ? sure : bounds->size;
    enum gtrace_element guess = element_guess(bytes, sure < saved ? sure : saved);
    const struct element_type *declared = element_type(values->element);
    if (declared->is_signed && !declared->is_float && declared->size >= sizeof(int32_t) &&
        element_type(guess)->is_float)
        values->resembles = guess;
    if (!values->element && !values->layout.type) {
        values->element = guess;
        values->element_is_guess = true;
    }
    count_elements(values, bytes, saved, bounds, numbers);
    find_outliers(values, work, bytes, numbers, arena);
    const struct element_type *type = element_type(values->element);
    if (values->element && !type->is_float && values->count <= MAX_SHOWN_WHOLE) {
        values->whole.items = arena_copy(arena, bytes, values->count * type->size);
        values->whole.count = values->whole.items ? values->count * type->size : 0;
    }
}

static bool is_listed(const struct trace_rerun *rerun, uint64_t address)
{
    array_for_each(values, &rerun->values) {
        if (values->address == address)
            return true;
    }
    return false;
}

/* A kernel may take a tensor as plain bytes, or be given a view of it as another type. */
static void choose_type(struct trace_values *values, const struct work *work,
                        const struct prototype *prototype)
{
    const struct type *declared = values->parameter - 1 < PROTOTYPE_LENGTH
                                      ? &prototype->parameters[values->parameter - 1]
                                      : NULL;
    if (declared && declared->class == TYPE_POINTER)
        values->element = declared->element;
    const struct trace_layout *layout = work_layout(work, values->address);
    const struct element_type *own = element_type(layout->element);
    const struct element_type *taken = element_type(values->element);
    if ((!layout->type && !layout->element) ||
        (taken->size > 1 && (taken->size != own->size || taken->is_float != own->is_float)))
        return;
    uint64_t offset = values->address - work_tensor(work, values->address)->address;
    if (offset % own->size)
        return;
    values->element = layout->element;
    values->layout = *layout;
    values->first = offset / own->size;
}

static bool is_buffer(const struct work *work, const struct argument *argument,
                      const struct extent *extent)
{
    return extent->facts.class == ADDRESS_LIVE ||
           (extent->facts.class == ADDRESS_UNKNOWN && extent->end &&
            may_be_untraced_pointer(work, argument, argument->value));
}

void buffers_summarize(struct trace_rerun *rerun, const struct work *work,
                       const struct memory_source *memory, uint64_t budget, struct arena *arena)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const char *condition = work->index->incident->assertion.condition;
    given_numbers numbers =
        numbers_given(work, condition ? condition : rerun->assertion.condition, &scratch);
    const bool *ordered = ordering_around(work->index, work->operation, &scratch);
    struct prototype prototype;
    prototype_read(&prototype, work->kernel);
    for (struct argument argument = {0};
         rerun->values.count < MAX_BUFFERS && work_next_argument(work, &argument);) {
        struct extent extent = extent_of(work, argument.value);
        if (!is_buffer(work, &argument, &extent) || is_listed(rerun, argument.value))
            continue;
        struct buffer_bounds bounds = buffer_bounds_of(work, argument.value, &extent, ordered);
        struct trace_values values = {
            .parameter = argument.parameter,
            .offset = (uint32_t)(argument.position - argument.start),
            .in_struct = argument.size != sizeof(uint64_t),
            .address = argument.value,
            .unwritten = bounds.unwritten,
            .changed = bounds.changed,
        };
        choose_type(&values, work, &prototype);
        uint64_t most = MAX_ELEMENTS * (values.element ? element_type(values.element)->size : 4ULL);
        uint64_t size = source_extent(memory, argument.value,
                                      MIN(bounds.size, MIN(most, MAX(budget / 2, HEAD_BYTES))));
        budget -= MIN(budget, size);
        CLEANUP(arena_deinit) struct arena contents = {0};
        uint8_t *bytes = size ? arena_alloc(&contents, size, 1) : NULL;
        if (bytes && source_read(memory, argument.value, bytes, size))
            read_values(&values, work, bytes, size, &bounds, &numbers, arena);
        if (values.count)
            (void)array_append(arena, &rerun->values, values);
    }
}

uint64_t buffer_size(const struct work *work, const struct trace_values *values)
{
    if (!values->cut_short)
        return values->count * element_type(values->element)->size;
    struct extent extent = extent_of(work, values->address);
    return buffer_bounds_of(work, values->address, &extent, NULL).size;
}
