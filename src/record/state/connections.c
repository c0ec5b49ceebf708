#include "record/state/connections.h"

#include "record/host/mode.h"
#include "record/host/notice.h"
#include "record/host/settings.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    DEFAULT_CONNECTIONS = 8,
    MAX_CONNECTIONS = 32,
};

static atomic_long streams_left;
static atomic_bool scarce;

static void fall_back(const char *reason)
{
    if (!atomic_exchange(&scarce, true) && mode_marks_memory())
        notice_keep(GTRACE_NOTE_GENERAL, reason, NULL);
}

#define FELL_BACK(why)                                                                             \
    "GTRACE_MARKERS=memory gave way to events " why ", since it can deadlock streams that share "  \
    "a connection to the GPU."

/* Half are kept spare, for streams that are made while an earlier marker is still waiting. */
void connections_start(void)
{
    const char *text = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    long count = text && *text ? strtol(text, NULL, 10) : DEFAULT_CONNECTIONS;
    streams_left = (count < MAX_CONNECTIONS ? count : MAX_CONNECTIONS) / 2;
    if (count < DEFAULT_CONNECTIONS)
        fall_back(FELL_BACK("because CUDA_DEVICE_MAX_CONNECTIONS is low"));
}

void connections_add_stream(void)
{
    if (--streams_left < 0)
        fall_back(FELL_BACK("when the program made more streams"));
}

void connections_add_branches(void)
{
    fall_back(FELL_BACK("when the program made a graph with branches"));
}

bool connections_suffice(void)
{
    return !scarce;
}
