#include "load/amend.h"

#include "cli/command.h"

#include "support/file.h"
#include "trace/index.h"
#include "trace/liveness.h"
#include "trace/reader.h"
#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Both have a rerun for each suspect, in the order in which they stood before any was run. */
static struct trace_postmortem merged(struct trace_postmortem old,
                                      const struct trace_postmortem *new, struct arena *arena)
{
    struct trace_postmortem both = old;
    both.trouble = new->trouble;
    both.lacked_room = new->lacked_room;
    /* The job's own memory took the first search at least as far as its capsule can, unless that
     * was cut short. */
    if (!old.origin.kind || (old.origin.kind == GTRACE_ORIGIN_HELD &&
                             new->origin.kind &&new->origin.kind != GTRACE_ORIGIN_HELD))
        both.origin = new->origin;
    both.reruns.count = both.reruns.capacity = 0;
    for (size_t i = 0; i < new->reruns.count; i++) {
        struct trace_rerun rerun = new->reruns.items[i];
        const struct trace_rerun *earlier = i < old.reruns.count ? &old.reruns.items[i] : NULL;
        if (earlier && earlier->operation == rerun.operation && earlier->node == rerun.node) {
            if (earlier->values.count)
                rerun.values = earlier->values;
            if (earlier->alone.outcome && !earlier->obstacle && rerun.obstacle)
                rerun = *earlier;
        }
        (void)array_append(arena, &both.reruns, rerun);
    }
    return both;
}

static const char *append(int file, const struct trace_incident *incident)
{
    uint8_t bytes[GTRACE_INDEX_SIZE];
    struct trace_index index;
    off_t end = lseek(file, 0, SEEK_END), last = end - GTRACE_INDEX_SIZE;
    if (last < 0 || pread(file, bytes, sizeof(bytes), last) != sizeof(bytes) ||
        !trace_index_decode(bytes, (uint64_t)last, &index))
        return "it is cut off, or was unpacked";
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    if (!trace_write_incident(&writer, incident, &frame))
        return strerror(ENOMEM);
    trace_index_append(&index, trace_incident_role(incident), frame.size, bytes);
    if (write_all(file, frame.data, frame.size) && write_all(file, bytes, sizeof(bytes)))
        return NULL;
    const char *problem = strerror(errno);
    return ftruncate(file, end) == 0 ? problem : strerror(errno);
}

bool amend_trace(const char *path, const struct trace_incident *rerun)
{
    CLEANUP(descriptor_close) int file = open(path, O_RDWR | O_CLOEXEC);
    const char *problem = file < 0 ? strerror(errno) : NULL;
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader = problem ? NULL : trace_reader_open(path, &refusal);
    const struct trace_incident *recorded = reader ? trace_reader_incident(reader) : NULL;
    CLEANUP(arena_deinit) struct arena arena = {0};
    if (!problem && (!recorded || recorded->time_ns != rerun->time_ns))
        problem = "it is not the trace of this fault";
    else if (!problem && trace_is_live(file, trace_reader_process(reader)))
        problem = "its process is still running";
    if (!problem) {
        struct trace_incident incident = *recorded;
        incident.postmortem = merged(recorded->postmortem, &rerun->postmortem, &arena);
        problem = arena.failed ? strerror(ENOMEM) : append(file, &incident);
    }
    if (problem)
        fail("%s: the results cannot be added: %s", path, problem);
    return !problem;
}
