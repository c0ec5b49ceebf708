#include "record/cuda/assertions.h"

#include "record/cuda/driver.h"
#include "record/host/imports.h"
#include "record/host/locks.h"
#include "support/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `CONDITION` failed. */
#define BLOCK_MARK ": block: ["
#define THREAD_MARK "], thread: ["
#define CONDITION_MARK "] Assertion `"
#define END_MARK "` failed.\n"

enum {
    MAX_MESSAGE = 1 << 16
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct buffer unread; /* a message may come in pieces */
static struct arena strings;
static struct trace_assertion first;

/* Gives what follows the mark that must come after the three numbers, or NULL. */
static char *read_index(char *text, uint32_t index[3], const char *mark)
{
    for (size_t i = 0; i < 3; i++) {
        if (i && *text++ != ',')
            return NULL;
        index[i] = (uint32_t)strtoul(text, &text, 10);
    }
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : NULL;
}

/* Cuts the text, which ends with the condition, into the message's strings. */
static bool parse(char *text, struct trace_assertion *message)
{
    char *block = strstr(text, BLOCK_MARK);
    char *thread =
        block ? read_index(block + strlen(BLOCK_MARK), message->block, THREAD_MARK) : NULL;
    message->condition = thread ? read_index(thread, message->thread, CONDITION_MARK) : NULL;
    if (!message->condition)
        return false;
    *block = '\0';
    char *file = strrchr(text, '\n');
    file = file ? file + 1 : text;
    for (char *colon = strchr(file, ':'), *rest; colon; colon = strchr(colon + 1, ':')) {
        message->line = (uint32_t)strtoul(colon + 1, &rest, 10);
        if (rest > colon + 1 && *rest == ':') {
            *colon = '\0';
            message->file = file;
            message->function = rest + 1 + (rest[1] == ' ');
            return true;
        }
    }
    return false;
}

static void count_message(struct trace_assertion message)
{
    if (first.condition) {
        bool same = message.line == first.line && strcmp(message.condition, first.condition) == 0 &&
                    strcmp(message.file, first.file) == 0;
        ++*(same ? &first.threads : &first.others);
        return;
    }
    message.condition = arena_strdup(&strings, message.condition);
    message.file = arena_strdup(&strings, message.file);
    message.function = arena_strdup(&strings, message.function);
    message.threads = 1;
    if (!strings.failed)
        first = message;
}

static void read_text(const char *printed)
{
    HOLD(&lock);
    buffer_append(&unread, printed, strlen(printed));
    buffer_append(&unread, "", 1);
    char *text = unread.failed ? NULL : (char *)unread.data;
    for (char *end; text && (end = strstr(text, END_MARK)); text = end + strlen(END_MARK)) {
        struct trace_assertion message = {0};
        *end = '\0';
        if (parse(text, &message))
            count_message(message);
    }
    size_t left = text ? strlen(text) : 0;
    if (!left || left > MAX_MESSAGE) {
        buffer_deinit(&unread);
        return;
    }
    memmove(unread.data, text, left);
    unread.size = left;
}

/* It reads first, since a full stderr may never take the text. */
static int PRINTF_LIKE(2, 0) read_and_print(FILE *file, const char *format, va_list arguments)
{
    if (file == stderr) {
        int saved_errno = errno;
        char *printed;
        va_list copy;
        va_copy(copy, arguments);
        if (vasprintf(&printed, format, copy) >= 0) {
            read_text(printed);
            free(printed);
        }
        va_end(copy);
        errno = saved_errno;
    }
    return vfprintf(file, format, arguments);
}

static int PRINTF_LIKE(2, 3) read_and_print_each(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = read_and_print(file, format, arguments);
    va_end(arguments);
    return result;
}

void assertions_start(void)
{
    import_replace(driver.cuda_library, "fprintf", read_and_print_each);
    import_replace(driver.cuda_library, "vfprintf", read_and_print);
}

struct trace_assertion assertions_first(void)
{
    HOLD(&lock);
    return first;
}
