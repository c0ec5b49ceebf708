#include "cli/command.h"
#include "cli/library.h"
#include "doctor/checks.h"

#include "report/common/style.h"
#include "report/json/json.h"
#include "support/parse.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    DOCTOR_JSON,
    DOCTOR_MEASURE_FREEZE,
    DOCTOR_PYTHON,
    DOCTOR_TIMEOUT,
};

enum {
    STATUS_COLUMN = 10,
    TEXT_COLUMN = 20,
};

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SECOND)

static const struct option_spec options[] = {
    [DOCTOR_JSON] = {.name = "json", .help = "print the checks as JSON"},
    [DOCTOR_MEASURE_FREEZE] = {.name = "measure-freeze",
                               .help =
                                   "cause a few faults on cuda:0, to check what `exact` rests on"},
    [DOCTOR_PYTHON] = {.name = "python",
                       .type = OPTION_TEXT,
                       .value_name = "PROGRAM",
                       .help = "the interpreter to check (default: python3)"},
    [DOCTOR_TIMEOUT] = {.name = "timeout",
                        .type = OPTION_SECONDS,
                        .value_name = "SECONDS",
                        .help = "how long to wait for the driver, and for Python (default: 60)"},
};

static const struct {
    const char *word;
    enum style style;
} statuses[] = {
    [CHECK_OK] = {"ok", STYLE_GOOD},
    [CHECK_LIMITED] = {"limited", STYLE_WARNING},
    [CHECK_FAILED] = {"failed", STYLE_BAD},
    [CHECK_UNTESTED] = {"untested", STYLE_DIM},
};

static void examine_machine(struct machine *machine, const struct arguments *arguments,
                            struct arena *arena)
{
    const struct option_value *python = &arguments->options[DOCTOR_PYTHON];
    const struct option_value *timeout = &arguments->options[DOCTOR_TIMEOUT];
    uint64_t limit_ns = timeout->given ? timeout->number : DEFAULT_TIMEOUT_NS;
    const char *named = getenv("GTRACE_CUPTI");

    machine->library = library_find(arena);
    machine->named_cupti = named && *named ? named : NULL;
    machine->interpreter = python->given ? python->text : "python3";
    probe_python(&machine->python, machine->interpreter, limit_ns);

    /* In a Python program, libgtrace.so finds the packages' copy before any other. */
    const char *packaged = machine->python.cupti_path[0] ? machine->python.cupti_path : NULL;
    probe_cuda(&machine->cuda, machine->named_cupti ? machine->named_cupti : packaged, limit_ns);
    machine->measures_freeze = arguments->options[DOCTOR_MEASURE_FREEZE].given;
    if (machine->measures_freeze && machine->cuda.gpu_count)
        probe_freeze(&machine->freeze, limit_ns);
    find_conflicts(&machine->conflicts, arena);
    const char *mode = getenv("GTRACE_POSTMORTEM");
    bool is_on = true;
    machine->postmortem_is_off = mode && parse_switch(mode, &is_on) && !is_on;
}

static void print_text(const check_list *checks)
{
    struct printer out = printer_for(stdout);
    array_for_each(check, checks) {
        print_styled(&out, STYLE_BOLD, "%s", check->name);
        print_padding(&out, STATUS_COLUMN);
        print_styled(&out, statuses[check->status].style, "%s", statuses[check->status].word);
        print_padding(&out, TEXT_COLUMN);
        print_wrapped(&out, TEXT_COLUMN, "%s", check->text);
        if (check->remedy) {
            print_padding(&out, TEXT_COLUMN);
            print_wrapped(&out, TEXT_COLUMN, "Remedy: %s", check->remedy);
        }
    }
}

static bool print_json(const check_list *checks, const struct machine *machine)
{
    json_t *list = json_array();
    array_for_each(check, checks) {
        json_t *item = json_object();
        json_put(item, "name", json_text(check->name));
        json_put(item, "status", json_text(statuses[check->status].word));
        json_put(item, "text", json_text(check->text));
        json_put(item, "remedy", json_text(check->remedy));
        json_array_append_new(list, item);
    }
    const char *cupti = machine->cuda.cupti_path;
    json_t *document = json_object();
    json_put(document, "schema", json_count(1));
    json_put(document, "tier", json_text(best_tier(machine)));
    json_put(document, "libcupti", json_text(cupti[0] ? cupti : NULL));
    json_put(document, "checks", list);
    return json_write_document(stdout, document);
}

static int run_doctor(const struct arguments *arguments)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct machine machine = {0};
    examine_machine(&machine, arguments, &arena);
    check_list checks = {0};
    run_checks(&checks, &machine, &arena);
    if (arena.failed)
        return fail("out of memory");
    if (arguments->options[DOCTOR_JSON].given)
        return print_json(&checks, &machine) ? EXIT_SUCCESS : EXIT_FAILURE;
    print_text(&checks);
    return EXIT_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check what this machine and this user can trace",
    .description = "Checks the driver, the GPUs, libcupti, Python, the permission to read hardware "
                   "counters and other CUPTI clients, and says which profile tier you will get. "
                   "Each problem comes with its remedy. It works with no GPU, and exits 0 whatever "
                   "it finds.",
    .examples = "gtrace doctor\n"
                "srun --gpus=1 gtrace doctor --python=.venv/bin/python\n"
                "gtrace doctor --json | jq -r .tier",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_doctor,
};
