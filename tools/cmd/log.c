#include "cli/command.h"
#include "load/operands.h"

#include "report/log/event_log.h"
#include "support/demangle.h"
#include "support/parse.h"
#include "trace/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    KERNEL,
    THREAD,
    STREAM,
    KIND,
    LAST,
    JSON,
    FULL
};

static const struct option_spec options[] = {
    [KERNEL] = {"kernel", 'k', OPTION_TEXT, "TEXT", "only kernels whose name holds this text",
                NULL},
    [THREAD] = {"thread", 't', OPTION_TEXT, "THREAD", "only the thread with this id or name", NULL},
    [STREAM] = {"stream", 's', OPTION_NUMBER, "N", "only this stream", NULL},
    [KIND] = {"kind", 0, OPTION_TEXT, "KINDS",
              "only these kinds, with commas between: launch, graph-launch, copy, memset, alloc, "
              "free, error, sync, wait, sample, span... or all",
              NULL},
    [LAST] = {"last", 'n', OPTION_NUMBER, "N", "only the last N events that match", NULL},
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write one JSON object a line", NULL},
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "add each event's whole stack", NULL},
};

enum answer {
    UNASKED,
    REFUSED,
    ACCEPTED
};

struct filter {
    const struct option_value *given;
    bool kinds[TRACE_KIND_COUNT];
    struct map answers; /* by signature, in this segment */
};

static void filter_deinit(struct filter *filter)
{
    map_deinit(&filter->answers);
}

/* A word is a kind's name, or the first part of several, as "sync" is of "sync-stream". */
static bool choose_kind(struct filter *filter, const char *word, size_t length)
{
    bool found = false, all = length == strlen("all") && strncmp(word, "all", length) == 0;
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        const char *name = trace_kind(kind)->name;
        if (all || (strncmp(name, word, length) == 0 && (!name[length] || name[length] == '-')))
            found = filter->kinds[kind] = true;
    }
    return found;
}

static int refuse_kind(const struct command *command, const char *word, size_t length)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++)
        buffer_printf(&names, "%s, ", trace_kind(kind)->name);
    return usage_error(command, "unknown kind '%.*s'. The kinds are %sand all", (int)length, word,
                       buffer_text(&names));
}

static int choose_kinds(struct filter *filter, const struct command *command)
{
    const char *word = filter->given[KIND].text;
    for (uint32_t kind = 0; !word && kind < TRACE_KIND_COUNT; kind++)
        filter->kinds[kind] = !trace_kind(kind)->measurement;
    while (word) {
        size_t length = strcspn(word, ",");
        if (!choose_kind(filter, word, length))
            return refuse_kind(command, word, length);
        word = word[length] ? word + length + 1 : NULL;
    }
    return EXIT_SUCCESS;
}

static bool kernel_matches(const char *symbol, const char *text)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    return symbol && (strstr(symbol, text) || strstr(name_demangle(&arena, symbol), text) ||
                      strstr(name_short_kernel(&arena, symbol), text));
}

static bool thread_matches(const struct trace_thread *thread, const char *text)
{
    uint64_t tid;
    return (parse_number(text, &tid) && tid == thread->tid) ||
           (thread->name && strcmp(thread->name, text) == 0);
}

static bool signature_matches(const struct option_value *given,
                              const struct trace_dictionary *dictionary,
                              const struct trace_signature *signature)
{
    if (given[STREAM].given &&
        (!signature->stream ||
         trace_stream(dictionary, signature->stream)->number != given[STREAM].number))
        return false;
    if (given[THREAD].given &&
        !thread_matches(trace_thread(dictionary, signature->thread), given[THREAD].text))
        return false;
    return !given[KERNEL].given ||
           kernel_matches(trace_kernel(dictionary, signature->kernel)->name, given[KERNEL].text);
}

static bool accepts(struct filter *filter, const struct trace_events *events)
{
    if (!filter->kinds[events->signature->kind])
        return false;
    uint64_t answer = map_get(&filter->answers, events->event.signature);
    if (answer == UNASKED) {
        bool matches = signature_matches(filter->given, events->dictionary, events->signature);
        answer = matches ? ACCEPTED : REFUSED;
        map_put(&filter->answers, events->event.signature, answer);
    }
    return answer == ACCEPTED;
}

/* Writes the events that match, after passing over `skip` of them. Gives how many matched. */
static uint64_t walk(struct input *input, enum trace_start start, struct filter *filter,
                     struct event_log *log, uint64_t skip)
{
    uint64_t matched = 0;
    input_seek(input, start);
    for (const struct trace_reading *reading; !ferror(stdout) && (reading = input_next(input));) {
        if (reading->new_segment) {
            filter_deinit(filter);
            event_log_deinit(log);
        }
        const struct trace_dictionary *named = NULL;
        struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
        while (trace_events_next(&events)) {
            if (!accepts(filter, &events) || matched++ < skip)
                continue;
            if (!named) {
                progress_bar_deinit(&input->bar);
                named = input_named_dictionary(input, reading);
            }
            event_log_write(log, named, &events.event);
        }
    }
    return matched;
}

/* Counting first keeps memory flat for any N, and the last segment is usually enough. */
static uint64_t write_last(struct input *input, struct filter *filter, struct event_log *log,
                           uint64_t wanted)
{
    enum trace_start start = TRACE_FROM_LAST_SEGMENT;
    uint64_t count = walk(input, start, filter, log, UINT64_MAX);
    if (count < wanted) {
        start = TRACE_FROM_START;
        count = walk(input, start, filter, log, UINT64_MAX);
    }
    return walk(input, start, filter, log, count > wanted ? count - wanted : 0);
}

static int run_log(const struct arguments *arguments)
{
    const struct option_value *given = arguments->options;
    CLEANUP(filter_deinit) struct filter filter = {.given = given};
    if (choose_kinds(&filter, arguments->command) != EXIT_SUCCESS)
        return EXIT_USAGE;
    CLEANUP(input_deinit) struct input input = {0};
    if (!input_open_operand(&input, input_path(arguments)))
        return EXIT_FAILURE;

    struct printer out = printer_for(stdout);
    CLEANUP(event_log_deinit)
    struct event_log log = {.out = &out, .json = given[JSON].given, .full = given[FULL].given};
    uint64_t matched = given[LAST].given ? write_last(&input, &filter, &log, given[LAST].number)
                                         : walk(&input, TRACE_FROM_START, &filter, &log, 0);
    fflush(stdout);
    if (!matched)
        warn("no event matches");
    input_warn_of_gaps(&input);
    return EXIT_SUCCESS;
}

const struct command log_command = {
    .name = "log",
    .summary = "list the events in order",
    .operands = "[TRACE | FOLDER]",
    .max_operands = 1,
    .description = "Lists the program's CUDA calls in the order in which they returned, each with "
                   "the second of the run at which it began. Profile records appear only if --kind "
                   "asks for them. TRACE is trace.zst unless given, and - is standard input.",
    .examples = "gtrace log --last 20\n"
                "gtrace log --kind alloc,free --thread python\n"
                "gtrace log --kernel gemm --stream 7 --json | jq -r .location",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_log,
};
