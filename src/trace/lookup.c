#include "trace/lookup.h"

#include <string.h>

#define WORK .enqueued = true, .can_fault = true

static const struct trace_kind kinds[TRACE_KIND_COUNT] = {
    [GTRACE_KIND_UNKNOWN] = {"unknown", 0, WORK},
    [GTRACE_KIND_LAUNCH] = {"launch", 1, {"launch"}, WORK, .numbered = true},
    [GTRACE_KIND_GRAPH_LAUNCH] =
        {"graph-launch", 3, {"launch", "graph", "replay"}, WORK, .numbered = true},
    [GTRACE_KIND_COPY] = {"copy", 4, {"destination", "bytes", "source", "copies"}, WORK},
    [GTRACE_KIND_MEMSET] = {"memset", 2, {"destination", "bytes"}, WORK},
    [GTRACE_KIND_PREFETCH] = {"prefetch", 2, {"address", "bytes"}, WORK},
    [GTRACE_KIND_WRITE_VALUE] = {"write-value", 1, {"address"}, WORK},
    [GTRACE_KIND_WAIT_VALUE] = {"wait-value", 1, {"address"}, WORK},
    [GTRACE_KIND_HOST_FUNCTION] = {"host-function", 0, .enqueued = true},
    [GTRACE_KIND_WAIT_EVENT] = {"wait-event", 1, {"event"}, .enqueued = true},
    [GTRACE_KIND_RECORD_EVENT] = {"record-event", 1, {"event"}, .enqueued = true},
    [GTRACE_KIND_SYNC_EVENT] = {"sync-event", 2, {"blocked_us", "event"}, .synchronizes = true},
    [GTRACE_KIND_SYNC_STREAM] = {"sync-stream", 1, {"blocked_us"}, .synchronizes = true},
    [GTRACE_KIND_SYNC_CONTEXT] = {"sync-context", 1, {"blocked_us"}, .synchronizes = true},
    [GTRACE_KIND_ALLOC] = {"alloc", 2, {"address", "bytes"}},
    [GTRACE_KIND_FREE] = {"free", 2, {"address", "bytes"}},
    [GTRACE_KIND_ERROR] = {"error", 2, {"code", "bytes"}},
    [GTRACE_KIND_SAMPLE] = {"sample", 2, {"held_us", "queued_us"}, .measurement = true},
    [GTRACE_KIND_SPAN] = {"span",
                          4,
                          {"gpu_ns", "launch", "queued_ns", "start_offset_ns"},
                          .measurement = true},
    [GTRACE_KIND_RANGE] = {"range", 1, {"duration_ns"}, .measurement = true},
    [GTRACE_KIND_UTILIZATION] = {"utilization", 3, {"sm", "tensor", "dram"}, .measurement = true},
    [GTRACE_KIND_COUNTERS] = {"counters",
                              4,
                              {"gpu_ns", "sm", "dram", "occupancy"},
                              .measurement = true},
    [GTRACE_KIND_ORDERING] = {"ordering", 0, .enqueued = true},
    [GTRACE_KIND_CALL] = {.name = "call"},
    [GTRACE_KIND_BLOCKED] = {"blocked", 1, {"blocked_us"}, .measurement = true},
    [GTRACE_KIND_HOST] = {.name = "host", .measurement = true},
    [GTRACE_KIND_SHARED] = {"shared", 1, {"shared_us"}, .measurement = true},
};

const struct trace_kind *trace_kind(uint32_t kind)
{
    return &kinds[kind < TRACE_KIND_COUNT ? kind : GTRACE_KIND_UNKNOWN];
}
