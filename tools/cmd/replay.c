#include "config.h"

#include "cli/command.h"

#include <stdlib.h>

enum {
    JSON,
    FULL,
    LAUNCH,
    NODE,
    TIMEOUT,
};

static const struct option_spec options[] = {
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write the report as JSON", NULL},
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "show every suspect and every buffer", NULL},
    [LAUNCH] = {"launch", 0, OPTION_COUNT, "N", "run only this launch, in this process", NULL},
    [NODE] = {"node", 0, OPTION_COUNT, "N", "run only this graph node, in this process", NULL},
    [TIMEOUT] = {"timeout", 0, OPTION_SECONDS_OR_OFF, "SECONDS",
                 "end the runs in other processes after this long", NULL},
};

#ifdef HAVE_CUDA
#include "load/capsule.h"

#include "analyze/common/frames.h"
#include "analyze/diagnosis/diagnose.h"
#include "capsule/address_space.h"
#include "capsule/examine.h"
#include "report/json/parts.h"
#include "report/text/page.h"
#include "support/clock.h"
#include "symbols/resolver.h"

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
    print_fault(&(struct page){.out = &out, .arena = arena, .full = given[FULL].given}, &diagnosis);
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

static int run_replay(const struct arguments *arguments)
{
    const struct option_value *given = arguments->options;
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(capsule_deinit) struct capsule capsule = {0};
    const char *path = load_capsule(&capsule, arguments->operands[0], &arena);
    if (!path)
        return EXIT_FAILURE;
    address_space_avoid(&capsule.incident);
    unsetenv("CUDA_INJECTION64_PATH");

    CLEANUP(examination_deinit)
    struct examination examination = {
        .capsule = &capsule,
        .deadline_ns = given[TIMEOUT].number ? clock_now() + given[TIMEOUT].number : 0,
    };
    if (!examination_begin(&examination))
        return fail("%s: there is not enough memory to read it", path);
    bool chooses = given[LAUNCH].given || given[NODE].given;
    const struct plan_step *step = chooses ? chosen_step(&examination.plan, given) : NULL;
    if (chooses && !step)
        return fail("%s: no suspect is that launch or node. --full lists them", path);
    if (step && !step->can_run)
        return fail("%s: that is not replayable: %s", path, step->obstacle);
    bool under_tool = is_watched();
    if (step || under_tool)
        examination_rerun_here(&examination, step);
    else
        examination_rerun(&examination);

    struct trace_postmortem *postmortem = &capsule.incident.postmortem;
    postmortem->capsule = path;
    /* A tool changes the error, and has its own report. */
    if (!under_tool && !write_report(&capsule, given, &arena))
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
        "architecture, and reports their values, which of them fail, and at what instruction. "
        "CAPSULE may also be a trace that names one, or a folder; it is the newest in this folder "
        "unless given. A capsule holds GPU code, so run only those that you trust. Under "
        "compute-sanitizer or a debugger, the suspects run in this process, up to the first fault."
        "\n\nExits 0 when something was run, whether it failed or not, and 1 when nothing was.",
    .examples = "gtrace replay\n"
                "gtrace replay --full trace.3fa1c07e.capsule\n"
                "compute-sanitizer gtrace replay\n"
                "cuda-gdb --args gtrace replay --launch 812 --node 17",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_replay,
};
