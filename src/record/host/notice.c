#include "record/host/notice.h"

#include "support/clock.h"
#include "support/text.h"

#include "record/host/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_NOTES = 64,
    STDERR_TIMEOUT_MS = 200,
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct arena strings;
static struct trace_note notes[MAX_NOTES];
static size_t note_count;

/* Each side sets its own and then reads the other's, so they never both go on. */
static atomic_uint notices_printing;
static atomic_bool line_is_open;

static bool no_notice_is_printing(void)
{
    return !notices_printing;
}

static bool no_line_is_open(void)
{
    return !line_is_open;
}

void notice_open_line(void)
{
    uint64_t deadline_ns = clock_now() + STDERR_TIMEOUT_MS * NS_PER_MS;
    while (!atomic_exchange(&line_is_open, true) && notices_printing) {
        line_is_open = false;
        if (!clock_wait_for(no_notice_is_printing, deadline_ns))
            return;
    }
}

void notice_close_line(void)
{
    line_is_open = false;
}

/*
 * After the application closes stderr, its next file gets that number. Such a file is nearly
 * always close-on-exec, which an inherited or dup2'd stderr is not.
 */
static bool stderr_is_writable(void)
{
    int flags = fcntl(STDERR_FILENO, F_GETFD);
    struct pollfd target = {.fd = STDERR_FILENO, .events = POLLOUT};
    return flags >= 0 && !(flags & FD_CLOEXEC) && poll(&target, 1, STDERR_TIMEOUT_MS) == 1 &&
           target.revents == POLLOUT;
}

void notice_print(const char *text)
{
    if (!stderr_is_writable())
        return;
    sigset_t raised_by_writes, previous;
    sigemptyset(&raised_by_writes);
    sigaddset(&raised_by_writes, SIGPIPE);
    sigaddset(&raised_by_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_writes, &previous);
    notices_printing++;
    clock_wait_for(no_line_is_open, clock_now() + STDERR_TIMEOUT_MS * NS_PER_MS);
    if (write(STDERR_FILENO, text, strlen(text)) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&raised_by_writes, NULL, &(struct timespec){0});
    notices_printing--;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* False if the same note is already kept, so that a repeated trouble is told once. */
static bool keep(struct trace_note note)
{
    HOLD(&lock);
    for (size_t i = 0; i < note_count; i++) {
        if (notes[i].text && strcmp(notes[i].text, note.text) == 0)
            return false;
    }
    /* The last place is saved for the note that changes the verdict. */
    if (note_count >= MAX_NOTES - (note.kind != GTRACE_NOTE_NOT_TRACING))
        return false;
    note.time_ns = clock_now();
    note.text = arena_strdup(&strings, note.text);
    note.remedy = arena_strdup(&strings, note.remedy);
    notes[note_count++] = note;
    return true;
}

void notice_keep(enum gtrace_note_kind kind, const char *text, const char *remedy)
{
    keep((struct trace_note){.kind = kind, .text = text, .remedy = remedy});
}

void notice_keep_note(struct trace_note note)
{
    keep(note);
}

void notice(enum gtrace_note_kind kind, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (!keep((struct trace_note){.kind = kind, .text = text}))
        return;

    struct buffer line CLEANUP(buffer_deinit) = {0};
    buffer_printf(&line, "gtrace: ");
    text_append_printable(&line, text);
    buffer_printf(&line, "\n");
    notice_print(buffer_text(&line));
}

size_t notice_export(struct trace_batch *batch, struct arena *arena, size_t first)
{
    HOLD(&lock);
    for (size_t i = first; i < note_count; i++)
        array_append(arena, &batch->notes, notes[i]);
    return note_count;
}
