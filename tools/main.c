#include "config.h"

#include "cli/command.h"
#include "cli/output.h"

#include "capsule/channel.h"
#include "capsule/helper.h"
#include "report/common/style.h"
#include "support/shell.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

static const struct command *const commands[] = {
    &run_command, &show_command, &replay_command, &log_command, &mem_command,
    &top_command, &diff_command, &export_command, &env_command, &doctor_command,
};

static void print_overview(FILE *file)
{
    struct printer out = printer_for(file);
    print(&out, "Usage: gtrace COMMAND [OPTIONS]\n\n");
    print(&out, "Finds the CUDA kernel and the line of code that failed, and profiles GPU work.\n");
    print_styled(&out, STYLE_BOLD, "\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        print(&out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    print_styled(&out, STYLE_BOLD, "\nExamples:\n");
    print(&out, "  gtrace run python train.py\n");
    print(&out, "  gtrace show trace.zst\n");
    print(&out,
          "\n'gtrace COMMAND --help' lists its options, and 'gtrace --version' the version.\n");
}

static void suggest_run(char *const *words)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (char *const *word = words; *word; word++) {
        buffer_printf(&line, " ");
        shell_append_word(&line, *word);
    }
    usage_error(NULL, "unknown command '%s'. To trace a program: gtrace run%s", words[0],
                buffer_text(&line));
}

/* The one that the first word names. NULL after a usage error. */
static const struct command *find_command(char *const *words)
{
    const char *word = words[0];
    const char *names[COUNT_OF(commands) + 2] = {"--help", "--version"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, word) == 0)
            return commands[i];
        names[i + 2] = commands[i]->name;
    }
    const char *meant = text_closest(word, names, COUNT_OF(names));
    if (strstr(word, ".zst"))
        usage_error(NULL, "unknown command '%s'. Did you mean 'gtrace show %s'?", word, word);
    else if (meant)
        usage_error(NULL, "unknown command '%s'. Did you mean '%s'?", word, meant);
    else if (*word == '-')
        usage_error(NULL, "unknown option '%s'", word);
    else
        suggest_run(words);
    return NULL;
}

static int dispatch(char **words)
{
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "-V") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    bool wants_help = is_help_option(words[0]) || strcmp(words[0], "help") == 0;
    if (wants_help && (!words[1] || is_help_option(words[1]))) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(words + wants_help);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help)
        return command_main(command, words + 1);
    command_print_help(command);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
#ifdef HAVE_CUDA
    if (argc == 2 && strcmp(argv[1], HELPER_ARGUMENT) == 0)
        return helper_main();
#endif
    int status = dispatch(argv + (argc > 0));
    struct output standard = {.file = stdout};
    return output_finish(&standard) || status ? status : EXIT_FAILURE;
}
