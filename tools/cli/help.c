/* A subcommand's --help, made from its table of options. */
#include "cli/command.h"

#include "report/common/style.h"
#include "support/buffer.h"

#include <string.h>

enum {
    HELP_COLUMN = 30
};

bool is_help_option(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static void print_option(struct printer *out, const struct option_spec *option)
{
    if (option->letter)
        print(out, "  -%c,", option->letter);
    print_padding(out, 6);
    print(out, "--%s", option->name);
    if (option->value_name)
        print(out, " %s", option->value_name);
    if (out->column > HELP_COLUMN - 2)
        print(out, "\n");
    print_padding(out, HELP_COLUMN);

    CLEANUP(buffer_deinit) struct buffer choices = {0};
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : ": ", option->choices[i]);
    print_wrapped(out, HELP_COLUMN, "%s%s", option->help, buffer_text(&choices));
}

static void print_lines(struct printer *out, size_t indent, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");
        print_padding(out, length ? indent : 0);
        print_wrapped(out, indent, "%.*s", length, text);
        text += length + (text[length] == '\n');
    }
}

void command_print_help(const struct command *command)
{
    static const struct option_spec help = {
        .name = "help", .letter = 'h', .help = "show this help"};
    struct printer out = printer_for(stdout);
    print(&out, "Usage: gtrace %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
          command->operands ? command->operands : "");
    print_lines(&out, 0, command->description);
    print_styled(&out, STYLE_BOLD, "\nOptions:\n");
    for (size_t i = 0; i < command->option_count; i++)
        print_option(&out, &command->options[i]);
    print_option(&out, &help);
    print_styled(&out, STYLE_BOLD, "\nExamples:\n");
    print_lines(&out, 2, command->examples);
}
