/* Stands in for the recorder's notices, so that stacks can be tested alone. */
#include "record/host/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notice(enum gtrace_note_kind kind, const char *format, ...)
{
    (void)kind;
    va_list arguments;
    va_start(arguments, format);
    fputs("gtrace: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}
