/* Writing to a terminal: colour, and text that cannot act as anything but text. */
#ifndef GTRACE_REPORT_COMMON_STYLE_H
#define GTRACE_REPORT_COMMON_STYLE_H

#include "support/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_BAD,
    STYLE_WARNING,
    STYLE_GOOD,
    STYLE_NAME,   /* of a suspect */
    STYLE_PLACE,  /* a file and line */
    STYLE_SOURCE, /* the text of that line */
};

/* Write errors are left in the FILE, for its owner to notice. */
struct printer {
    FILE *file; /* NULL to count lines only */
    bool colour;
    size_t width;  /* to wrap prose at */
    size_t column; /* characters on the current line */
    bool follows_space;
    size_t lines;
    size_t line_limit; /* prose that would make more lines than this is cut short; 0 for none */
    bool is_cut;       /* and the rest of its line is left out */
};

/* True for a terminal that understands escape sequences. */
bool style_is_terminal(FILE *file);

/* A terminal has its own width, and colour unless NO_COLOR is set. */
struct printer printer_for(FILE *file);

/*
 * All that these write is made printable, so text from a trace can be passed as it is. Newlines
 * at the start and the end of the format are kept; any other is shown as \x0a.
 */
void print(struct printer *out, const char *format, ...) PRINTF_LIKE(2, 3);
void print_styled(struct printer *out, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);

/* Continues the line with prose and ends it, breaking at spaces onto lines with this indent. */
void print_wrapped(struct printer *out, size_t indent, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, but it leaves the line open. */
void print_flowing(struct printer *out, enum style style, size_t indent, const char *text);

/* Goes on to a new line with this indent. False if the line limit forbids that. */
bool print_break(struct printer *out, size_t indent);

/* As much of the text as the line has room for, and "..." if that is not all. */
void print_clipped(struct printer *out, const char *text);

/* Adds spaces up to the column, if the line is shorter. */
void print_padding(struct printer *out, size_t column);

/* How many characters print() writes for this text. */
size_t printed_width(const char *text);

#endif
