#include "cli/command.h"

#include "report/common/style.h"

#include "support/buffer.h"
#include "support/parse.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void complain(const char *format, va_list arguments)
{
    char *message;
    if (vasprintf(&message, format, arguments) < 0)
        return;
    struct printer out = {.file = stderr};
    print(&out, "gtrace: %s\n", message);
    free(message);
}

void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
}

int fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int usage_error(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'gtrace %s%s--help'.\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

/* A subcommand's --help, made from its table of options. */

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

/* Turns a subcommand's command line into checked values. */

static bool parse_count(const char *text, uint64_t *number)
{
    return parse_number(text, number) && *number;
}

static const struct {
    bool (*parse)(const char *text, uint64_t *number);
    const char *expected;
} value_types[] = {
    [OPTION_NUMBER] = {parse_number, "a whole number"},
    [OPTION_COUNT] = {parse_count, "a whole number above 0"},
    [OPTION_NUMBER_OR_OFF] = {parse_number_or_off, "a whole number, or off"},
    [OPTION_SECONDS] = {parse_seconds, "a number of seconds or a time, such as 2.5 or 5min"},
    [OPTION_SECONDS_OR_OFF] = {parse_seconds_or_off,
                               "a number of seconds or a time, such as 2.5 or 5min, or off"},
    [OPTION_SIZE_OR_OFF] = {parse_size_or_off, "a size, such as 500M or 2G, or off"},
    [OPTION_ADDRESS] = {parse_address, "a hexadecimal address, such as 0x7f3a00200000"},
};

static bool take_choice(const struct command *command, const struct option_spec *option,
                        struct option_value *value)
{
    if (parse_choice(value->text, option->choices, &value->number)) {
        value->text = option->choices[value->number];
        return true;
    }
    CLEANUP(buffer_deinit) struct buffer choices = {0};
    for (size_t i = 0; option->choices[i]; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : "", option->choices[i]);
    usage_error(command, "--%s takes one of %s; not '%s'", option->name, buffer_text(&choices),
                value->text);
    return false;
}

static bool take_value(struct arguments *arguments, const struct option_spec *option,
                       const char *text)
{
    const struct command *command = arguments->command;
    struct option_value *value = &arguments->options[option - command->options];
    *value = (struct option_value){.given = true, .text = text};
    if (option->type == OPTION_FLAG) {
        if (text)
            usage_error(command, "--%s takes no value", option->name);
        return !text;
    }
    if (option->type == OPTION_SWITCH) {
        bool is_on, is_valid = !text || parse_switch(text, &is_on);
        if (!is_valid)
            usage_error(command, "--%s takes on or off; not '%s'", option->name, text);
        return is_valid;
    }
    if (!text || !*text) {
        usage_error(command, "--%s needs a value: %s", option->name, option->value_name);
        return false;
    }
    if (option->type == OPTION_CHOICE)
        return take_choice(command, option, value);
    if (option->type == OPTION_TEXT || value_types[option->type].parse(text, &value->number))
        return true;
    usage_error(command, "--%s takes %s; not '%s'", option->name,
                value_types[option->type].expected, text);
    return false;
}

/* Abbreviations are refused, so that a new option never changes what a script means. */
static const struct option_spec *find_option(const struct command *command, const char *word,
                                             const char **value)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    *value = word[length] ? word + length + is_long : NULL;
    for (size_t i = 0; i < command->option_count; i++) {
        const struct option_spec *option = &command->options[i];
        bool same_name =
            strlen(option->name) == length - 2 && strncmp(option->name, word + 2, length - 2) == 0;
        if (is_long ? same_name : option->letter == word[1])
            return option;
    }
    return NULL;
}

static void refuse_option(const struct command *command, const char *word)
{
    const char *names[MAX_OPTIONS + 1] = {"help"};
    for (size_t i = 0; i < command->option_count; i++)
        names[i + 1] = command->options[i].name;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    const char *start = word + strspn(word, "-");
    buffer_append(&name, start, strcspn(start, "="));
    const char *meant = text_closest(buffer_text(&name), names, command->option_count + 1);
    if (meant)
        usage_error(command, "unknown option '%s'. Did you mean '--%s'?", word, meant);
    else
        usage_error(command, "unknown option '%s'", word);
}

/* Gives the number of words taken, or 0 after a usage error. */
static size_t take_option(struct arguments *arguments, char **words)
{
    const char *value;
    const struct option_spec *option = find_option(arguments->command, words[0], &value);
    if (!option) {
        refuse_option(arguments->command, words[0]);
        return 0;
    }
    bool takes_next = option->type != OPTION_FLAG && option->type != OPTION_SWITCH && !value;
    if (!take_value(arguments, option, takes_next ? words[1] : value))
        return 0;
    return takes_next ? 2 : 1;
}

int command_main(const struct command *command, char **words)
{
    /* Operands are gathered in place, over words that were already read. */
    struct arguments arguments = {.command = command, .operands = words};
    bool options_ended = false;
    while (*words) {
        const char *word = *words;
        size_t taken = 1;
        if (options_ended || word[0] != '-' || !word[1]) {
            arguments.operands[arguments.operand_count++] = *words;
            options_ended |= command->runs_a_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (is_help_option(word)) {
            command_print_help(command);
            return EXIT_SUCCESS;
        } else {
            taken = take_option(&arguments, words);
        }
        if (!taken)
            return EXIT_USAGE;
        words += taken;
    }
    arguments.operands[arguments.operand_count] = NULL;
    if (arguments.operand_count > command->max_operands)
        return usage_error(command, "unexpected argument '%s'",
                           arguments.operands[command->max_operands]);
    return command->run(&arguments);
}
