#include "cli/command.h"

#include "report/common/style.h"

#include <stdarg.h>
#include <stdlib.h>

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
