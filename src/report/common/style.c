#include "report/common/style.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 100,
    LEAST_WIDTH = 40,
    ELLIPSIS = 3,
};

static const char *const style_codes[STYLE_SOURCE + 1] = {
    [STYLE_BOLD] = "1",    [STYLE_DIM] = "2",    [STYLE_BAD] = "1;31", [STYLE_WARNING] = "33",
    [STYLE_GOOD] = "1;32", [STYLE_PLACE] = "36", [STYLE_NAME] = "1",
};

bool style_is_terminal(FILE *file)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(file)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

struct printer printer_for(FILE *file)
{
    const char *refused = getenv("NO_COLOR");
    struct winsize size;
    bool has_width = ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col >= LEAST_WIDTH;
    return (struct printer){
        .file = file,
        .width = has_width ? size.ws_col : DEFAULT_WIDTH,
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
    if (out->is_cut)
        return;
    if (out->file)
        fwrite(text, 1, size, out->file);
    out->column += count_characters(text, size);
    out->follows_space = size ? text[size - 1] == ' ' : out->follows_space;
}

static void write_newlines(struct printer *out, size_t count)
{
    for (; count; count--) {
        if (out->file)
            fputc('\n', out->file);
        /* A terminal wraps what is too long. */
        out->lines += out->width && out->column ? 1 + (out->column - 1) / out->width : 1;
        out->is_cut = false;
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

static void begin_style(struct printer *out, enum style style)
{
    if (out->colour && style_codes[style])
        fprintf(out->file, "\033[%sm", style_codes[style]);
}

static void end_style(struct printer *out, enum style style)
{
    if (out->colour && style_codes[style])
        fputs("\033[0m", out->file);
}

static void print_list(struct printer *out, enum style style, const char *format, va_list arguments)
{
    size_t length = strlen(format), before = strspn(format, "\n"), after = 0;
    while (before + after < length && format[length - after - 1] == '\n')
        after++;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    format_printable(&text, before, after, format, arguments);

    write_newlines(out, before);
    begin_style(out, style);
    const char *printable = buffer_text(&text);
    write_text(out, printable, strlen(printable));
    end_style(out, style);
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

static bool is_on_last_line(const struct printer *out)
{
    return out->line_limit && out->lines + 1 >= out->line_limit;
}

bool print_break(struct printer *out, size_t indent)
{
    if (is_on_last_line(out))
        return false;
    write_newlines(out, 1);
    print_padding(out, indent);
    return true;
}

/* Takes printable text. */
static void write_clipped(struct printer *out, const char *text)
{
    size_t size = strlen(text), room = out->width > out->column ? out->width - out->column : 0;
    if (count_characters(text, size) <= room) {
        write_text(out, text, size);
        return;
    }
    size = 0;
    for (uint32_t character; room > ELLIPSIS; room--)
        size += text_decode_utf8(text + size, &character);
    write_text(out, text, size);
    write_text(out, "...", room);
    out->is_cut = true;
}

void print_clipped(struct printer *out, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    write_clipped(out, buffer_text(&printable));
}

void print_flowing(struct printer *out, enum style style, size_t indent, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    const char *rest = buffer_text(&printable);
    begin_style(out, style);
    while (*rest && !is_on_last_line(out)) {
        size_t spaces = strspn(rest, " "), size = spaces + strcspn(rest + spaces, " ");
        size_t end = out->column + count_characters(rest, size);
        if (end > out->width && out->column > indent && size > spaces &&
            (spaces || out->follows_space)) {
            print_break(out, indent);
            rest += spaces;
        } else if (end > out->width && out->line_limit &&
                   end > (out->line_limit - out->lines) * out->width) {
            break;
        } else {
            write_text(out, rest, size);
            rest += size;
        }
    }
    if (*rest)
        write_clipped(out, rest);
    end_style(out, style);
}

void print_wrapped(struct printer *out, size_t indent, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    print_flowing(out, STYLE_PLAIN, indent, text);
    write_newlines(out, 1);
    free(text);
}

void print_padding(struct printer *out, size_t column)
{
    while (out->column < column && !out->is_cut)
        write_text(out, " ", 1);
}

size_t printed_width(const char *text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    return count_characters((const char *)printable.data, printable.size);
}
