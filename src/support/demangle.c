#include "support/demangle.h"

#include "support/words.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

/* From libiberty, whose header some systems keep elsewhere and others leave out. */
int cplus_demangle_v3_callback(const char *symbol, int options,
                               void (*collect)(const char *, size_t, void *), void *context);
enum {
    DMGL_PARAMS = 1 << 0,
    DMGL_ANSI = 1 << 1,
    DMGL_NO_RECURSE_LIMIT = 1 << 18,
};

#define ANONYMOUS "(anonymous namespace)::"

enum {
    LONGEST_MANGLED = 16 * 1024, /* the demangler's stack use grows with this */
    LONGEST_DEMANGLED = 256 * 1024,
    LONGEST_HEAD = 320,
    SHORT_WIDTH = 80,
    LONGEST_SHORT = 160,
    DEEPEST_TEMPLATE = 4,
};

struct demangling {
    struct buffer *text;
    jmp_buf too_long;
};

/* Back-references let a short symbol expand for ever. The demangler holds no heap to leak. */
static void collect_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (demangling->text->size + size > LONGEST_DEMANGLED)
        longjmp(demangling->too_long, 1);
    buffer_append(demangling->text, piece, size);
}

static bool demangle_into(struct buffer *text, const char *symbol, int options)
{
    struct demangling demangling = {.text = text};
    buffer_clear(text);
    if (strncmp(symbol, "_Z", 2) != 0 || strlen(symbol) > LONGEST_MANGLED)
        return false;
    if (setjmp(demangling.too_long))
        return false;
    /* With its limit on, as in __cxa_demangle, it refuses every name over 1 KiB. */
    return cplus_demangle_v3_callback(symbol, options | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      collect_piece, &demangling) &&
           !text->failed;
}

const char *name_demangle(struct arena *arena, const char *symbol)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!symbol || !demangle_into(&text, symbol, DMGL_PARAMS))
        return symbol;
    const char *name = arena_strdup(arena, buffer_text(&text));
    return name ? name : symbol;
}

/*
 * Template arguments are slow to demangle, and may be cut short or hold nvcc's own codes. So the
 * symbol is first closed at each I, which is how they begin. The demangler refuses a wrong place.
 */
const char *name_demangle_function(struct buffer *text, const char *symbol)
{
    char head[LONGEST_HEAD];
    size_t length = strncmp(symbol, "_Z", 2) == 0 ? strnlen(symbol, sizeof(head) - 2) : 0;
    for (size_t end = 2; end < length; end++) {
        if (symbol[end] != 'I')
            continue;
        snprintf(head, sizeof(head), "%.*s%s", (int)end, symbol, symbol[2] == 'N' ? "E" : "");
        if (demangle_into(text, head, 0))
            return buffer_text(text);
    }
    return demangle_into(text, symbol, 0) ? buffer_text(text) : symbol;
}

/* One left-to-right pass over a full name. */
struct shortener {
    struct buffer text;
    const char *at;
    bool keep_namespaces;
    size_t deepest; /* template arguments nested deeper than this are left out */
    size_t depth;
    size_t starts[DEEPEST_TEMPLATE + 1]; /* where the qualified name at each depth begins in text */
};

static bool take(struct shortener *name, const char *word)
{
    size_t length = strlen(word);
    bool found = strncmp(name->at, word, length) == 0;
    name->at += found ? length : 0;
    return found;
}

static bool is_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '~' ||
           character == '$' || character == '.' || (character & 0x80);
}

static bool take_word(struct shortener *name, const char *word)
{
    size_t length = strlen(word);
    return strncmp(name->at, word, length) == 0 && !is_word(name->at[length]) && take(name, word);
}

static void skip_group(struct shortener *name, char open, char close)
{
    size_t depth = 0;
    do {
        depth += (size_t)(*name->at == open) - (size_t)(*name->at == close);
        name->at++;
    } while (*name->at && depth);
}

static void copy_bytes(struct shortener *name, size_t count)
{
    buffer_append(&name->text, name->at, count);
    name->at += count;
}

static void start_name(struct shortener *name)
{
    name->starts[name->depth] = name->text.size;
}

/* A lambda is known by the function that holds it, which is what tells sin from cos. */
static void shorten_scope(struct shortener *name)
{
    static const char lambda[] = "::lambda";
    const char *text = buffer_text(&name->text);
    size_t size = strlen(text), start = name->starts[name->depth];
    bool in_lambda = size >= strlen(lambda) && strcmp(text + size - strlen(lambda), lambda) == 0;
    if (*name->at == '{') {
        skip_group(name, '{', '}');
        buffer_printf(&name->text, "%s", in_lambda ? "" : lambda);
    } else if (take(name, "operator()")) {
        buffer_printf(&name->text, "%s", in_lambda || name->depth ? "" : "::operator()");
    } else if (name->keep_namespaces) {
        buffer_printf(&name->text, "::");
    } else if (start <= size) {
        name->text.size = start;
    }
}

/* Generic kernels bury what they compute in a deep argument: BinaryFunctor<..., MulFunctor>. */
static void append_operation(struct buffer *text, const char *start, const char *end)
{
    static const char *const marks[] = {"unctor", "Ops", "_kernel"};
    while (end > start) {
        const char *word = end;
        while (word > start && is_word(word[-1]))
            word--;
        size_t length = (size_t)(end - word);
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            if (memmem(word, length, marks[i], strlen(marks[i]))) {
                buffer_printf(text, "<%.*s>", (int)length, word);
                return;
            }
        }
        end = word - (word > start);
    }
}

static void shorten_template(struct shortener *name)
{
    if (name->depth < name->deepest) {
        copy_bytes(name, 1);
        name->depth++;
        start_name(name);
        return;
    }
    const char *start = name->at;
    skip_group(name, '<', '>');
    if (!name->keep_namespaces)
        append_operation(&name->text, start, name->at);
}

static void shorten_word(struct shortener *name)
{
    size_t length = 0;
    while (is_word(name->at[length]))
        length++;
    if (length == strlen("operator") && strncmp(name->at, "operator", length) == 0)
        length += strspn(name->at + length, "<>=!+-*/%&|^[]");
    size_t digits = strspn(name->at, "0123456789");
    bool literal = digits && digits + strspn(name->at + digits, "ul") == length;
    buffer_append(&name->text, name->at, literal ? digits : length);
    name->at += length;
}

static void shorten_space(struct shortener *name)
{
    bool after_comma = name->text.size && name->text.data[name->text.size - 1] == ',';
    name->at++;
    take(name, ANONYMOUS);
    if (!after_comma && (*name->at == '>' || *name->at == '(' || take_word(name, "const")))
        return;
    if (name->depth) {
        buffer_printf(&name->text, " ");
        start_name(name);
    } else if (*name->at == '[') {
        name->at += strlen(name->at); /* [clone .cold] */
    } else if (*name->at != '<' && *name->at != '&') {
        name->text.size = 0; /* that was the return type */
    }
}

static void shorten_next(struct shortener *name)
{
    if (take(name, ANONYMOUS))
        return;
    if (take(name, "::")) {
        shorten_scope(name);
    } else if (*name->at == '(') {
        skip_group(name, '(', ')');
    } else if (strncmp(name->at, "[abi:", 5) == 0) {
        skip_group(name, '[', ']');
    } else if (*name->at == '<') {
        shorten_template(name);
    } else if (*name->at == ' ') {
        shorten_space(name);
    } else if (is_word(*name->at)) {
        shorten_word(name);
    } else {
        name->depth -= *name->at == '>' && name->depth;
        copy_bytes(name, 1);
    }
}

static const char *shorten(struct arena *arena, const char *full, bool keep_namespaces,
                           size_t deepest)
{
    struct shortener name = {.at = full, .keep_namespaces = keep_namespaces, .deepest = deepest};
    while (*name.at)
        shorten_next(&name);
    const char *result = name.text.size ? arena_strdup(arena, buffer_text(&name.text)) : NULL;
    buffer_deinit(&name.text);
    return result ? result : full;
}

static const char *cut(struct arena *arena, const char *name)
{
    if (strlen(name) <= LONGEST_SHORT)
        return name;
    int length = LONGEST_SHORT - 3;
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    const char *result = words_format(arena, "%.*s...", length, name);
    return result ? result : name;
}

static const char *drop_last_arguments(struct arena *arena, const char *name)
{
    const char *comma = strlen(name) > SHORT_WIDTH ? strchr(name + SHORT_WIDTH - 8, ',') : NULL;
    const char *result =
        comma ? words_format(arena, "%.*s, ...>", (int)(comma - name), name) : NULL;
    return result && strlen(result) < strlen(name) ? result : name;
}

/* Other names, such as Triton's, are shown as they are, whatever they hold. */
static bool is_cpp(const char *symbol, const char *full)
{
    return full != symbol || strstr(full, "::") || strncmp(full, "void ", 5) == 0;
}

const char *name_short_kernel(struct arena *arena, const char *symbol)
{
    if (!symbol || !*symbol)
        return "(unnamed kernel)";
    const char *full = name_demangle(arena, symbol);
    if (!is_cpp(symbol, full))
        return cut(arena, full);
    const char *name = full;
    for (size_t deepest = DEEPEST_TEMPLATE; deepest; deepest--) {
        name = shorten(arena, full, false, deepest);
        if (strlen(name) <= SHORT_WIDTH)
            return name;
    }
    return cut(arena, drop_last_arguments(arena, name));
}

const char *name_short_function(struct arena *arena, const char *symbol)
{
    if (!symbol)
        return NULL;
    const char *full = name_demangle(arena, symbol);
    bool has_parameters = *full && full[strlen(full) - 1] == ')';
    return cut(arena,
               is_cpp(symbol, full) || has_parameters ? shorten(arena, full, true, 0) : full);
}
