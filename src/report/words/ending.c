#include "report/words/ending.h"

#include "support/words.h"

static const struct {
    const char *name;
    const char *words;
    const char *advice; /* before who and where */
} waits[] = {
    [GTRACE_WAIT_UNKNOWN] = {NULL, "last seen", "Find what holds"},
    [GTRACE_WAIT_NONE] = {"running", "running on a CPU", "Find the loop or the input that keeps"},
    [GTRACE_WAIT_DISK] = {"disk", "waiting for a disk or a driver",
                          "Check the file system or the device that holds"},
    [GTRACE_WAIT_LOCK] = {"lock", "waiting for a lock or another thread",
                          "Find the thread or the process that should release"},
    [GTRACE_WAIT_SLEEP] = {"sleep", "asleep", "Find what keeps"},
    [GTRACE_WAIT_INPUT] = {"input", "waiting for input", "Find what should send data to"},
    [GTRACE_WAIT_OUTPUT] = {"output", "waiting to write", "Find what should read the output of"},
    [GTRACE_WAIT_CHILD] = {"child", "waiting for a child process",
                           "Look at the child process that holds"},
};

const char *wait_words(enum gtrace_wait wait)
{
    return waits[wait].words;
}

const char *wait_name(enum gtrace_wait wait)
{
    return waits[wait].name;
}

const char *stuck_advice(enum gtrace_wait wait, const char *who, const char *place,
                         struct arena *arena)
{
    return words_format(arena, "%s %s%s.", waits[wait].advice, who, place);
}

const char *exception_words(const struct trace_exception *exception, struct arena *arena)
{
    return exception->message ? words_format(arena, "%s: %s", exception->type, exception->message)
                              : exception->type;
}

const char *ending_headline(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct ending *ending = &diagnosis->ending;
    const char *time = words_duration(arena, ending->time_ns);
    const char *stuck = words_format(
        arena, "%s for %s", ending->quiet_ns ? "no CUDA call" : "no progress on a stream",
        words_duration(arena, ending->quiet_ns ? ending->quiet_ns : ending->stalled_ns));
    if (diagnosis->verdict == VERDICT_FAILED && ending->exception)
        return words_format(arena, "Failed: an uncaught %s, %s into the run",
                            ending->exception->type, time);
    if (diagnosis->verdict == VERDICT_FAILED)
        return words_format(arena, "Failed: exit status %u, %s into the run, with no sticky error",
                            ending->status, time);
    if (diagnosis->gap == GAP_LOST_FAULT || diagnosis->gap == GAP_NOT_TRACED)
        return NULL;
    if (ending->is_interrupt)
        return words_format(arena, "Interrupted %s into the run, %s %s", time,
                            ending->quiet_ns ? "after" : "with",
                            ending->quiet_ns ? stuck : "no sticky error");
    if (!ending_is_stuck(ending))
        return NULL;
    return diagnosis->facts.running
               ? words_format(arena, "Still running, but with %s", stuck)
               : words_format(arena, "Stopped without a normal exit, after %s", stuck);
}
