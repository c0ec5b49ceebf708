#include "trace/assertion_text.h"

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

static void count_message(struct assertion_reader *reader, struct trace_assertion message)
{
    struct trace_assertion *first = &reader->first;
    if (first->condition) {
        bool same = message.line == first->line &&
                    strcmp(message.condition, first->condition) == 0 &&
                    strcmp(message.file, first->file) == 0;
        ++*(same ? &first->threads : &first->others);
        return;
    }
    message.condition = arena_strdup(&reader->strings, message.condition);
    message.file = arena_strdup(&reader->strings, message.file);
    message.function = arena_strdup(&reader->strings, message.function);
    message.threads = 1;
    if (!reader->strings.failed)
        *first = message;
}

void assertion_read(struct assertion_reader *reader, const char *printed)
{
    struct buffer *unread = &reader->unread;
    buffer_append(unread, printed, strlen(printed));
    buffer_append(unread, "", 1);
    char *text = unread->failed ? NULL : (char *)unread->data;
    for (char *end; text && (end = strstr(text, END_MARK)); text = end + strlen(END_MARK)) {
        struct trace_assertion message = {0};
        *end = '\0';
        if (parse(text, &message))
            count_message(reader, message);
    }
    size_t left = text ? strlen(text) : 0;
    if (!left || left > MAX_MESSAGE) {
        buffer_deinit(unread);
        return;
    }
    memmove(unread->data, text, left);
    unread->size = left;
}

void assertion_reader_deinit(struct assertion_reader *reader)
{
    buffer_deinit(&reader->unread);
    arena_deinit(&reader->strings);
}
