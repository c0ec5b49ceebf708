#include "record/adapters/nccl.h"

#include "analyze/common/names.h"
#include "record/host/notice.h"
#include "record/incident/incident.h"
#include "record/stack/capture.h"
#include "record/state/communicators.h"
#include "record/state/thread.h"
#include "support/clock.h"

#include <string.h>

#define COMMUNICATOR "NCCL communicator ID"
#define BYTES "Message size [bytes]"

/* Calls between ncclGroupStart() and ncclGroupEnd() are launched together, at the end. */
static __thread struct {
    unsigned depth;
    unsigned groups;
    const char *title; /* of the outermost range */
    struct collective_group group;
    uint64_t put_off_ns; /* when the group's first call was made, if a capture was open then */
} nesting;

static atomic_int open_captures;

static bool creates(const char *title)
{
    return name_starts_with_any(title, "ncclCommInitRank|ncclCommSplit");
}

static void note_unknown_version(void)
{
    static atomic_bool is_told;
    if (!atomic_exchange(&is_told, true))
        notice_keep(GTRACE_NOTE_GENERAL,
                    "NCCL's communicators are not followed: that needs NCCL 2.25 or later", NULL);
}

static void add_call(const char *title, uint64_t communicator, const struct nvtx_payload *payload)
{
    struct thread *thread = thread_current(&this_thread);
    uint64_t peer;
    struct trace_collective call = {.name = title, .tid = thread ? thread->tid : 0};
    nvtx_payload_number(payload, BYTES, &call.bytes);
    if (nvtx_payload_number(payload, "Peer rank", &peer))
        call.peer = (uint32_t)peer + 1;
    else if (nvtx_payload_number(payload, "Root", &peer))
        call.root = (uint32_t)peer + 1;
    struct site *site = site_capture();
    if (communicator && open_captures && !nesting.group.number && !nesting.put_off_ns)
        nesting.put_off_ns = clock_now();
    if (nesting.put_off_ns)
        communicators_put_off(&nesting, communicator, &call, site);
    else
        communicators_add_call(communicator, &call, site, &nesting.group);
    site_release(site);
}

/* Only the launch at a group's end shows whether its stream was the one being captured. */
static void end_group(void)
{
    const struct thread *thread = this_thread.thread;
    nesting.group.number = 0;
    if (!nesting.put_off_ns)
        return;
    if (thread && thread->call.captured_launch_ns >= nesting.put_off_ns)
        communicators_copy(&nesting, thread->context);
    else
        communicators_count(&nesting, thread ? thread->tid : 0, nesting.put_off_ns);
    communicators_drop(&nesting);
    nesting.put_off_ns = 0;
}

static void push(const char *title, const struct nvtx_payload *payload)
{
    if (nesting.depth++)
        return;
    nesting.title = title;
    if (!tracing_is_active)
        return;
    uint64_t communicator, bytes;
    bool moves_data =
        nvtx_payload_number(payload, BYTES, &bytes) && strcmp(title, "ncclPutSignal") != 0;
    if (moves_data && nvtx_payload_number(payload, COMMUNICATOR, &communicator))
        add_call(title, communicator, payload);
    else if (creates(title))
        add_call(title, 0, payload);
    else if (moves_data)
        note_unknown_version();
    else if (strcmp(title, "ncclGroupEnd") == 0)
        communicators_enter(&nesting.group);
    else if (strcmp(title, "ncclCommAbort") == 0)
        incident_report_cancel();
}

/* A split gives its parent's rank and size. One that does not block may give no id at all. */
static void add_communicator(const struct nvtx_payload *payload)
{
    uint64_t id, rank, size, key;
    if (!nvtx_payload_number(payload, COMMUNICATOR, &id) || !id ||
        !nvtx_payload_number(payload, "Rank", &rank) ||
        !nvtx_payload_number(payload, "No. of ranks", &size))
        return;
    struct trace_membership membership = {id, (uint32_t)rank, (uint32_t)size, 0};
    if (nvtx_payload_number(payload, "Key", &key))
        membership = (struct trace_membership){
            .communicator = id, .split_order = (((key ^ 1U << 31) & UINT32_MAX) << 32 | rank) + 1};
    communicators_join(&membership);
}

static void pop(const struct nvtx_payload *payload)
{
    if (!nesting.depth || --nesting.depth)
        return;
    if (strcmp(nesting.title, "ncclGroupStart") == 0)
        nesting.groups++;
    else if (strcmp(nesting.title, "ncclGroupEnd") == 0 && nesting.groups)
        nesting.groups--;
    if (!tracing_is_active)
        return;
    if (creates(nesting.title))
        add_communicator(payload);
    communicators_leave(&nesting.group);
    if (!nesting.groups)
        end_group();
}

const struct nvtx_listener nccl_listener = {
    .domain = "NCCL", .libraries = "libnccl.", .push = push, .pop = pop};

static void start(void)
{
    nvtx_invite_loaded(&nccl_listener);
}

static void capture_changed(bool begun)
{
    open_captures += begun ? 1 : -1;
}

const struct adapter nccl_adapter = {.start = start, .capture_changed = capture_changed};
