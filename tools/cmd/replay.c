#include "config.h"

#include "cli/command.h"

#include <stdlib.h>

enum {
    JSON,
    FULL,
    LAUNCH,
    NODE,
    TIMEOUT,
    NPY,
    UPDATE,
};

static const struct option_spec options[] = {
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write the report as JSON", NULL},
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "show every suspect and every buffer", NULL},
    [LAUNCH] = {"launch", 0, OPTION_COUNT, "N", "run only this launch, in this process", NULL},
    [NODE] = {"node", 0, OPTION_COUNT, "N", "run only this graph node, in this process", NULL},
    [TIMEOUT] = {"timeout", 0, OPTION_SECONDS_OR_OFF, "SECONDS",
                 "end the runs in other processes after this long", NULL},
    [NPY] = {"npy", 0, OPTION_TEXT, "FOLDER",
             "write the suspect's buffers there as .npy files, and run nothing", NULL},
    [UPDATE] = {"update", 0, OPTION_FLAG, NULL,
                "add the results to the trace that is named, in place of a report", NULL},
};

#ifdef HAVE_CUDA
#include "load/amend.h"
#include "load/capsule.h"

#include "analyze/common/frames.h"
#include "analyze/diagnosis/diagnosis.h"
#include "analyze/values/buffers.h"
#include "capsule/address_space.h"
#include "capsule/examine.h"
#include "capsule/npy.h"
#include "report/blocks/parts.h"
#include "report/json/parts.h"
#include "report/text/text.h"
#include "report/words/values.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/words.h"
#include "symbols/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* Such a tool is after the fault itself, and a child process would hide it or be dumped instead. */
static bool is_watched(void)
{
    char line[256];
    bool is_traced = false;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof(line), status))
        is_traced |= strncmp(line, "TracerPid:", 10) == 0 && strtol(line + 10, NULL, 10) != 0;
    if (status)
        fclose(status);
    return is_traced || getenv("NV_SANITIZER_INJECTION_PORT_BASE");
}

static const struct plan_step *chosen_step(const struct plan *plan,
                                           const struct option_value *given)
{
    array_for_each(suspect, &plan->suspects) {
        const struct work *work = &(*suspect)->work;
        if ((!given[LAUNCH].given || work->operation->launch.number == given[LAUNCH].number) &&
            (!given[NODE].given || (work->node && work->node->number == given[NODE].number)))
            return *suspect;
    }
    return NULL;
}

static bool write_report(struct capsule *capsule, const struct option_value *given,
                         struct arena *arena)
{
    struct trace_process process = {.markers = capsule->markers,
                                    .started_unix_ns =
                                        capsule->saved_unix_ns - capsule->incident.time_ns};
    CLEANUP(symbols_deinit) struct symbols symbols = {0};
    symbols_resolve(&symbols, &process, &capsule->incident.dictionary, frame_is_users, arena);
    struct diagnosis diagnosis;
    diagnose(&diagnosis, &(struct trace_facts){.process = &process, .incident = &capsule->incident},
             arena);
    if (given[JSON].given)
        return json_write_document(stdout, json_failure(&diagnosis));
    struct printer out = printer_for(stdout);
    struct block *root = BLOCK_ROOT(arena, given[FULL].given);
    add_fault(root, &diagnosis);
    text_draw(&out, root);
    return true;
}

static bool any_ran(const struct trace_postmortem *postmortem)
{
    array_for_each(rerun, &postmortem->reruns) {
        if (rerun->alone.outcome || rerun->in_order.outcome)
            return true;
    }
    return false;
}

static bool write_buffer(const struct work *work, const struct trace_values *values,
                         const struct memory_source *memory, const char *folder)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    uint64_t whole = buffer_size(work, values),
             size = source_extent(memory, values->address, whole);
    uint8_t *bytes = arena_alloc(&arena, size, 1);
    const char *path =
        words_format(&arena, "%s/parameter%u%s.npy", folder, values->parameter,
                     values->in_struct ? words_format(&arena, "+%u", values->offset) : "");
    CLEANUP(descriptor_close) int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || !bytes || !source_read(memory, values->address, bytes, size) ||
        !npy_write(file, values, bytes, size)) {
        fail("%s: %s", path, strerror(errno));
        return false;
    }
    struct printer out = printer_for(stdout);
    print_wrapped(&out, 2, "%s: %s%s", path, values_sentence(values, &arena),
                  size < whole ? " Only its start was saved." : "");
    return true;
}

static int write_buffers(struct examination *examination, const struct plan_step *step,
                         const char *path, const char *folder)
{
    struct trace_rerun found = {0};
    if (!step && examination->plan.suspects.count)
        step = examination->plan.suspects.items[0];
    if (step && step->work.signature->kind == GTRACE_KIND_LAUNCH)
        buffers_summarize(&found, &step->work, &examination->memory, UINT64_MAX,
                          &examination->arena);
    if (!found.values.count)
        return fail("%s: it holds no buffer of that suspect", path);
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return fail("%s: %s", folder, strerror(errno));
    array_for_each(values, &found.values) {
        if (!write_buffer(&step->work, values, &examination->memory, folder))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int run_replay(const struct arguments *arguments)
{
    const struct option_value *given = arguments->options;
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(capsule_deinit) struct capsule capsule = {0};
    if (given[UPDATE].given &&
        (!arguments->operand_count || given[LAUNCH].given || given[NODE].given))
        return usage_error(arguments->command, "--update takes a trace, and runs all its suspects");
    const char *path = load_capsule(&capsule, arguments->operands[0], &arena);
    if (!path)
        return EXIT_FAILURE;
    address_space_avoid(&capsule.incident);
    unsetenv("CUDA_INJECTION64_PATH");

    CLEANUP(examination_deinit)
    struct examination examination = {
        .capsule = &capsule,
        .memory = capsule_memory(&capsule, &arena),
        .deadline_ns = given[TIMEOUT].number ? clock_now() + given[TIMEOUT].number : 0,
    };
    if (!examination_begin(&examination))
        return fail("%s: there is not enough memory to read it", path);
    examination_prepare(&examination, UINT64_MAX);
    bool chooses = given[LAUNCH].given || given[NODE].given;
    const struct plan_step *step = chooses ? chosen_step(&examination.plan, given) : NULL;
    if (chooses && !step)
        return fail("%s: no suspect is that launch or node. --full lists them", path);
    if (given[NPY].given)
        return write_buffers(&examination, step, path, given[NPY].text);
    if (step && !step->can_run)
        return fail("%s: that is not replayable: %s", path, step->obstacle);
    if (examination_can_run(&examination))
        warn("this will fault the GPU again, on purpose, and the driver will log an Xid each time");
    bool under_tool = is_watched();
    if (step || under_tool)
        examination_rerun_here(&examination, step);
    else
        examination_rerun(&examination);

    struct trace_postmortem *postmortem = &capsule.incident.postmortem;
    postmortem->capsule = path;
    /* A tool changes the error, and has its own report. */
    if (given[UPDATE].given
            ? any_ran(postmortem) && !amend_trace(arguments->operands[0], &capsule.incident)
            : !under_tool && !write_report(&capsule, given, &arena))
        return EXIT_FAILURE;
    if (any_ran(postmortem))
        return EXIT_SUCCESS;
    fflush(stdout);
    return fail("%s: nothing was run: %s", path,
                postmortem->trouble ? postmortem->trouble : "no suspect is replayable");
}
#else
static int run_replay(const struct arguments *arguments)
{
    (void)arguments;
    return fail("this gtrace was built without CUDA's headers, and has only the viewer");
}
#endif

const struct command replay_command = {
    .name = "replay",
    .summary = "run a failed kernel again from its capsule",
    .operands = "[CAPSULE]",
    .max_operands = 1,
    .description =
        "Runs a fault's suspects again from the memory that was saved, on any GPU of the same "
        "architecture, and reports their values, which of them fail, at what instruction, and "
        "where the bad value was made. "
        "CAPSULE may also be a trace that names one, or a folder; it is the newest in this folder "
        "unless given. It faults the GPU on purpose, and refuses to under MPS. A capsule holds GPU "
        "code, so run only those that you trust. Under "
        "compute-sanitizer or a debugger, the suspects run in this process, up to the first fault."
        "\n\nExits 0 when something was run, whether it failed or not, and 1 when nothing was.",
    .examples = "gtrace replay\n"
                "gtrace replay --full trace.3fa1c07e.capsule\n"
                "gtrace replay --npy buffers\n"
                "compute-sanitizer gtrace replay\n"
                "cuda-gdb --args gtrace replay --launch 812 --node 17",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_replay,
};
