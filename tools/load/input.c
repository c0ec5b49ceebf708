#include "load/input.h"

#include "load/folder.h"

#include "analyze/common/frames.h"
#include "capsule/capsule.h"
#include "report/words/gaps.h"
#include "support/file.h"

#include <string.h>

const char *input_path(const struct arguments *arguments)
{
    return arguments->operand_count ? arguments->operands[0] : DEFAULT_TRACE;
}

static void suggest_variants(const char *path)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    trace_strings paths = list_variants(path, &arena);
    if (paths.count)
        warn("each process wrote its own trace: name one, such as %s", paths.items[0]);
}

bool is_capsule(const char *path)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    char magic[CAPSULE_MAGIC_SIZE];
    return regular_file_read(&file, 0, magic, sizeof(magic)) &&
           memcmp(magic, CAPSULE_MAGIC, sizeof(magic)) == 0;
}

bool input_open(struct input *input, const char *path)
{
    struct trace_refusal refusal;
    *input = (struct input){.path = path, .reader = trace_reader_open(path, &refusal)};
    if (!input->reader) {
        fail("%s: %s", path,
             is_capsule(path) ? "it is a capsule, which gtrace replay runs" : refusal.text);
        if (refusal.cause == TRACE_MISSING)
            suggest_variants(path);
        return false;
    }
    progress_bar_init(&input->bar);
    return true;
}

void input_deinit(struct input *input)
{
    progress_bar_deinit(&input->bar);
    symbols_deinit(&input->symbols);
    arena_deinit(&input->named_arena);
    trace_reader_cleanup(&input->reader);
    free(input->own_path);
    input->own_path = NULL;
}

void input_seek(struct input *input, enum trace_start start)
{
    trace_reader_seek(input->reader, start);
    progress_bar_init(&input->bar);
}

const struct trace_reading *input_next(struct input *input)
{
    const struct trace_reading *reading = trace_reader_next(input->reader);
    if (reading)
        progress_bar_update(&input->bar, trace_reader_progress(input->reader));
    else
        progress_bar_deinit(&input->bar);
    if (reading && reading->new_segment) {
        arena_deinit(&input->named_arena);
        input->named = (struct named_dictionary){0};
    }
    return reading;
}

const struct trace_dictionary *input_named_dictionary(struct input *input,
                                                      const struct trace_reading *reading)
{
    symbols_extend(input->shared_symbols ? input->shared_symbols : &input->symbols,
                   trace_reader_process(input->reader), &input->named, reading->dictionary,
                   frame_is_users, &input->named_arena);
    return &input->named.dictionary;
}

void input_warn_of_gaps(struct input *input)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    trace_strings gaps = describe_gaps(trace_reader_condition(input->reader),
                                       &trace_reader_status(input->reader)->counts, &arena);
    array_for_each(gap, &gaps)
        warn("%s: %s", input->path, *gap);
}
