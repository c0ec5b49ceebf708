#include "report/common/style.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WRAP_COLUMN = 100
};

static const char *const style_codes[] = {
    [STYLE_BOLD] = "1",     [STYLE_DIM] = "2",     [STYLE_BAD] = "1;31",
    [STYLE_WARNING] = "33", [STYLE_GOOD] = "1;32", [STYLE_PLACE] = "36",
};

bool style_is_terminal(FILE *file)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(file)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

struct printer printer_for(FILE *file)
{
    const char *refused = getenv("NO_COLOR");
    return (struct printer){
        .file = file,
        .colour = style_is_terminal(file) && !(refused && *refused),
    };
}

static size_t count_characters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static void write_text(struct printer *out, const char *text, size_t size)
{
    if (out->file)
        fwrite(text, 1, size, out->file);
    out->column += count_characters(text, size);
}

static void write_newlines(struct printer *out, size_t count)
{
    for (; count; count--) {
        if (out->tight && !out->column)
            return;
        if (out->file)
            fputc('\n', out->file);
        out->lines++;
        out->column = 0;
    }
}

/* Formats, drops `before` bytes from the start and `after` from the end, and escapes the rest. */
static void format_printable(struct buffer *printable, size_t before, size_t after,
                             const char *format, va_list arguments)
{
    char *raw;
    int length = vasprintf(&raw, format + before, arguments);
    if (length < 0)
        return;
    raw[(size_t)length - after] = '\0';
    text_append_printable(printable, raw);
    free(raw);
}

static void print_list(struct printer *out, enum style style, const char *format, va_list arguments)
{
    size_t length = strlen(format), before = strspn(format, "\n"), after = 0;
    while (before + after < length && format[length - after - 1] == '\n')
        after++;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    format_printable(&text, before, after, format, arguments);

    bool coloured = out->colour && style != STYLE_PLAIN;
    write_newlines(out, before);
    if (coloured)
        fprintf(out->file, "\033[%sm", style_codes[style]);
    const char *printable = buffer_text(&text);
    write_text(out, printable, strlen(printable));
    if (coloured)
        fputs("\033[0m", out->file);
    write_newlines(out, after);
}

void print(struct printer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(out, STYLE_PLAIN, format, arguments);
    va_end(arguments);
}

void print_styled(struct printer *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(out, style, format, arguments);
    va_end(arguments);
}

void print_wrapped(struct printer *out, size_t indent, const char *format, ...)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    format_printable(&text, 0, 0, format, arguments);
    va_end(arguments);

    const char *rest = buffer_text(&text);
    while (*rest) {
        size_t spaces = strspn(rest, " "), size = spaces + strcspn(rest + spaces, " ");
        if (spaces && out->column > indent &&
            out->column + count_characters(rest, size) > WRAP_COLUMN) {
            write_newlines(out, 1);
            print_padding(out, indent);
            rest += spaces;
            size -= spaces;
        }
        write_text(out, rest, size);
        rest += size;
    }
    write_newlines(out, 1);
}

void print_padding(struct printer *out, size_t column)
{
    while (out->column < column)
        write_text(out, " ", 1);
}

size_t printed_width(const char *text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    return count_characters((const char *)printable.data, printable.size);
}
