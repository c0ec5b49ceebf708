#include "cli/command.h"
#include "cli/variables.h"

#include "report/json/json.h"
#include "support/shell.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

static bool write_exports(struct buffer *out, const variable_list *variables)
{
    array_for_each(variable, variables) {
        buffer_printf(out, "export %s=", variable->name);
        shell_append_word(out, variable->value);
        buffer_printf(out, "\n");
    }
    return true;
}

/* Docker's env files have no quoting, so only printable values can stand in one. */
static bool write_env_file(struct buffer *out, const variable_list *variables)
{
    array_for_each(variable, variables) {
        buffer_printf(out, "%s=", variable->name);
        size_t start = out->size;
        text_append_printable(out, variable->value);
        if (out->size - start != strlen(variable->value))
            return false;
        buffer_printf(out, "\n");
    }
    return true;
}

static bool is_utf8(const char *text)
{
    uint32_t character;
    size_t length = 1;
    while (*text && length)
        text += length = text_decode_utf8(text, &character);
    return length;
}

static bool write_kernel_spec(struct buffer *out, const variable_list *variables)
{
    buffer_printf(out, "{\"env\": {");
    array_for_each(variable, variables) {
        if (!is_utf8(variable->value))
            return false;
        buffer_printf(out, "%s\n  \"%s\": ", variable == variables->items ? "" : ",",
                      variable->name);
        json_append_text(out, variable->value);
    }
    buffer_printf(out, "\n}}\n");
    return true;
}

static bool write_python(struct buffer *out, const variable_list *variables)
{
    buffer_printf(out, "import os\n");
    array_for_each(variable, variables) {
        buffer_printf(out, "os.environb[b\"%s\"] = b\"", variable->name);
        for (const uint8_t *at = (const uint8_t *)variable->value; *at; at++) {
            bool plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
            buffer_printf(out, plain ? "%c" : "\\x%02x", *at);
        }
        buffer_printf(out, "\"\n");
    }
    return true;
}

/* In the order of the choices of --format. False if a value cannot be written in the format. */
static bool (*const writers[])(struct buffer *out, const variable_list *variables) = {
    write_exports,
    write_env_file,
    write_kernel_spec,
    write_python,
};

static int run_env(const struct arguments *arguments)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    variable_list variables = {0};
    if (!variables_collect(&variables, arguments, &arena))
        return EXIT_FAILURE;
    const struct option_value *format = &arguments->options[ENV_FORMAT];
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!writers[format->number](&text, &variables))
        return fail("a value has characters that the %s format cannot hold", format->text);
    fputs(buffer_text(&text), stdout);
    return text.failed ? fail("out of memory") : EXIT_SUCCESS;
}

const struct command env_command = {
    .name = "env",
    .summary = "print the variables that turn tracing on",
    .description = "Prints the environment variables that make every CUDA program write a trace, "
                   "for places where 'gtrace run' does not fit: Slurm scripts, containers and "
                   "Jupyter kernels. They must be set before the program first uses CUDA.",
    .examples = "eval \"$(gtrace env)\"                     # in a Slurm script, before srun\n"
                "gtrace env --format=docker > gtrace.env  # for docker run --env-file\n"
                "gtrace env --format=jupyter              # the \"env\" member of kernel.json\n"
                "gtrace env --format=python               # for a notebook's first cell",
    .options = setting_options,
    .option_count = COUNT_OF(setting_options),
    .run = run_env,
};
