#include "cli/command.h"
#include "cmd/html.h"
#include "load/folder.h"
#include "load/operands.h"

#include "report/blocks/parts.h"
#include "report/json/parts.h"
#include "report/text/text.h"

#include <stdlib.h>
#include <string.h>

/* Finding a rank's step takes up to a tenth of a second. */
enum {
    QUICK_RANKS = 64
};

enum {
    JSON,
    FULL,
    ONLY,
    ADDRESS,
    HTML
};

static const struct option_spec options[] = {
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write the report as JSON", NULL},
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "show every frame, suspect, finding and rank", NULL},
    [ONLY] = {"only", 0, OPTION_FLAG, NULL, "read this one trace, and no other of its job", NULL},
    [ADDRESS] = {"address", 0, OPTION_ADDRESS, "ADDRESS",
                 "tell who allocated and who freed the memory at this address", NULL},
    [HTML] = {"html", 0, OPTION_TEXT, "FILE",
              "write the report to FILE as one page, with charts of GPU time and memory", NULL},
};

static int write_json(const struct report *report)
{
    const struct summary *summary = report->diagnosis->facts.summary;
    json_t *document = report_json(report);
    if (summary->address)
        json_put(document, "address", json_address_history(summary));
    return json_write_document(stdout, document) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int write_report(struct loaded_job *loaded, const struct option_value *given)
{
    if (given[HTML].given)
        return html_write(given[HTML].text, &loaded->chosen.input, &loaded->report) ? EXIT_SUCCESS
                                                                                    : EXIT_FAILURE;
    if (given[JSON].given)
        return write_json(&loaded->report);
    struct printer out = printer_for(stdout);
    if (given[ADDRESS].given) {
        struct block *root = BLOCK_ROOT(&loaded->arena, given[FULL].given);
        add_address(root, &loaded->chosen.summary);
        text_draw(&out, root);
        input_warn_of_gaps(&loaded->chosen.input);
    } else {
        text_report(&out, &loaded->report, given[FULL].given);
    }
    return EXIT_SUCCESS;
}

static const char *misuse(const struct arguments *arguments, bool several)
{
    const struct option_value *given = arguments->options;
    if (given[ADDRESS].given && !given[ADDRESS].number)
        return "--address 0 is the null pointer, which no allocation holds";
    if (given[HTML].given && (given[JSON].given || given[ADDRESS].given))
        return "--html cannot be combined with --json or --address";
    if (several && given[ONLY].given)
        return "--only takes one trace";
    for (size_t i = 0; several && i < arguments->operand_count; i++) {
        if (strcmp(arguments->operands[i], "-") == 0)
            return "standard input cannot be read together with other traces";
    }
    return NULL;
}

static int run_show(const struct arguments *arguments)
{
    const struct option_value *given = arguments->options;
    const char *path = input_path(arguments);
    size_t count = arguments->operand_count;
    bool several = count > 1 || (count && is_folder(path)), all_read = true;
    const char *problem = misuse(arguments, several);
    if (problem)
        return usage_error(arguments->command, "%s", problem);

    CLEANUP(loaded_job_deinit)
    struct loaded_job loaded = {.max_paced_ranks = given[FULL].given ? SIZE_MAX : QUICK_RANKS};
    if (several)
        path = load_operands(&loaded, arguments->operands, &all_read);
    else if (!given[ONLY].given && !given[ADDRESS].given)
        path = load_file(&loaded, path);
    if (!path || !loaded_job_finish(&loaded, path, given[ADDRESS].number))
        return EXIT_FAILURE;
    int status = write_report(&loaded, given);
    return all_read ? status : EXIT_FAILURE;
}

const struct command show_command = {
    .name = "show",
    .summary = "say what failed, where and why",
    .operands = "[TRACE... | FOLDER]",
    .max_operands = SIZE_MAX,
    .description =
        "Reports the kernel and the line that failed or hangs, where a process is stuck, or where "
        "a "
        "healthy run's time went. TRACE is "
        "trace.zst unless given, and - is standard input. If another process of the same job "
        "failed, that is reported first. Given a folder or several traces, it reads the latest "
        "job's and says which rank failed first, or holds the others up.\n\n"
        "Exits 0 when the traces could be read, whatever is in them, and 1 when they could not.",
    .examples = "gtrace show\n"
                "gtrace show --full trace.rank3.zst\n"
                "gtrace show /scratch/job-812/\n"
                "gtrace show --json | jq -r '.suspects[0].kernel'\n"
                "gtrace show --html report.html\n"
                "gtrace show --address 0x7f3a00200000",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_show,
};
