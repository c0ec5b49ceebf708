#include "report/timeline/tracks.h"

#include "analyze/common/names.h"
#include "report/json/json.h"
#include "support/text.h"
#include "support/words.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Linux gives out no id this high, so made-up ones cannot meet real ones. */
    FIRST_DEVICE_PID = 1 << 23,
    FIRST_MADE_TID = 1 << 24,
    MARKS_TID = FIRST_MADE_TID - 1,
    MAX_DEVICES = 1 << 16,
    MAX_REMEMBERED = 1 << 14,
    MAX_LANES = 32,
    RECENT_SLICES = 32,
};

/* Slices that overlap arrive close together, so the latest few tell whether there is room. */
struct track_lane {
    struct track_id id;
    struct slice recent[RECENT_SLICES];
    size_t count;
};

/* A stream, or a thread's ranges. */
struct track_row {
    uint32_t pid;
    uint32_t number;
    bool ranges;
};

void timeline_append_text(struct buffer *out, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    json_append_text(out, buffer_text(&printable));
}

void tracks_write_text(struct tracks *tracks, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer quoted = {0};
    timeline_append_text(&quoted, text);
    fputs(buffer_text(&quoted), tracks->file);
}

static void write_name(struct tracks *tracks, const char *what, struct track_id track,
                       const char *name)
{
    tracks_begin_event(tracks, 'M', track, 0);
    fprintf(tracks->file, "\"name\":\"%s_name\",\"args\":{\"name\":", what);
    tracks_write_text(tracks, name);
    fputs("}}", tracks->file);
}

void tracks_init(struct tracks *tracks, FILE *file, const struct trace_process *process)
{
    *tracks = (struct tracks){.file = file, .host_pid = process->pid ? process->pid : 1};
    const char *program = process->command.count ? name_of_file(process->command.items[0]) : "";
    fprintf(file,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
            ",\"ts\":0,\"name\":\"process_name\",\"args\":{\"name\":",
            tracks->host_pid, tracks->host_pid);
    tracks_write_text(tracks, *program ? program : "host");
    fputs("}}", file);
}

void tracks_deinit(struct tracks *tracks)
{
    map_deinit(&tracks->named);
    map_deinit(&tracks->rows);
    arena_deinit(&tracks->arena);
}

void tracks_finish(struct tracks *tracks)
{
    fputs("\n]}\n", tracks->file);
}

/* Forgetting only means that a name is written again. */
static bool is_first_use(struct tracks *tracks, struct track_id track, const char *name)
{
    uint64_t key = (uint64_t)track.pid << 32 | track.tid;
    uint64_t mark = name ? hash_bytes(0, name, strlen(name)) | 1 : 1;
    if (map_get(&tracks->named, key) == mark)
        return false;
    if (tracks->named.count >= MAX_REMEMBERED)
        map_deinit(&tracks->named);
    map_put(&tracks->named, key, mark);
    return true;
}

struct track_id tracks_thread(struct tracks *tracks, const struct trace_thread *thread)
{
    struct track_id track = {tracks->host_pid, thread->tid ? thread->tid : FIRST_MADE_TID};
    if (is_first_use(tracks, track, thread->name))
        write_name(tracks, "thread", track, thread->name ? thread->name : "thread");
    return track;
}

struct track_id tracks_marks(struct tracks *tracks)
{
    return tracks_thread(tracks, &(struct trace_thread){MARKS_TID, "failure and notes"});
}

struct track_id tracks_device(struct tracks *tracks, uint32_t device)
{
    uint32_t pid = FIRST_DEVICE_PID + device % MAX_DEVICES;
    struct track_id track = {pid, pid};
    if (is_first_use(tracks, track, NULL)) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        write_name(tracks, "process", track, words_format(&arena, "cuda:%" PRIu32, device));
    }
    return track;
}

/* NULL when memory runs out. */
static struct track_lane *find_lane(struct tracks *tracks, struct track_row row, unsigned number)
{
    uint64_t key = hash_mix(hash_mix(0, (uint64_t)row.pid << 32 | row.number), number);
    struct track_lane *lane = map_get_pointer(&tracks->rows, key);
    if (lane)
        return lane;
    if (tracks->rows.count >= MAX_REMEMBERED) {
        map_deinit(&tracks->rows);
        arena_deinit(&tracks->arena);
    }
    lane = arena_alloc(&tracks->arena, 1, sizeof(*lane));
    if (!lane || !map_put_pointer(&tracks->rows, key, lane))
        return NULL;
    /* Viewers show a track's id after its name, and sort by it. */
    bool keeps_number = !row.ranges && !number && row.number && row.number < FIRST_DEVICE_PID;
    lane->id =
        (struct track_id){row.pid, keeps_number ? row.number : FIRST_MADE_TID + ++tracks->made};
    write_name(tracks, "thread", lane->id,
               words_format(&tracks->arena, "%s %" PRIu32 "%s",
                            row.ranges ? "NVTX ranges of thread" : "stream", row.number,
                            number ? " (overlapping)" : ""));
    return lane;
}

static bool holds(struct slice outer, struct slice inner)
{
    return outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns;
}

/* A range's start is cut to microseconds, so it can seem to end just before one inside it. */
static void cover_inner_ranges(const struct track_lane *lane, struct slice *slice)
{
    uint64_t end_ns = slice->end_ns;
    for (size_t i = 0; i < lane->count && i < RECENT_SLICES; i++) {
        struct slice other = lane->recent[i];
        if (other.start_ns >= slice->start_ns && other.start_ns < end_ns &&
            other.end_ns > slice->end_ns && other.end_ns - end_ns < NS_PER_US)
            slice->end_ns = other.end_ns;
    }
}

/* For the same reason it can seem to start just before the one ahead of it has ended. */
static void clear_earlier_ranges(const struct track_lane *lane, struct slice *slice)
{
    for (size_t i = 0; i < lane->count && i < RECENT_SLICES; i++) {
        struct slice other = lane->recent[i];
        if (other.start_ns < slice->start_ns && other.end_ns > slice->start_ns &&
            other.end_ns < slice->end_ns && other.end_ns - slice->start_ns < NS_PER_US)
            slice->start_ns = other.end_ns;
    }
}

static bool has_room(const struct track_lane *lane, struct slice slice, bool may_nest)
{
    for (size_t i = 0; i < lane->count && i < RECENT_SLICES; i++) {
        struct slice other = lane->recent[i];
        bool overlap = other.start_ns < slice.end_ns && slice.start_ns < other.end_ns;
        if (overlap && !(may_nest && (holds(slice, other) || holds(other, slice))))
            return false;
    }
    return true;
}

static struct track_id place(struct tracks *tracks, struct track_row row, struct slice *slice)
{
    for (unsigned number = 0;; number++) {
        struct track_lane *lane = find_lane(tracks, row, number);
        if (!lane)
            return (struct track_id){row.pid, FIRST_MADE_TID};
        if (row.ranges) {
            cover_inner_ranges(lane, slice);
            clear_earlier_ranges(lane, slice);
        }
        if (number + 1 == MAX_LANES || has_room(lane, *slice, row.ranges)) {
            lane->recent[lane->count++ % RECENT_SLICES] = *slice;
            return lane->id;
        }
    }
}

struct track_id tracks_place_work(struct tracks *tracks, uint32_t device, uint32_t stream,
                                  struct slice slice)
{
    return place(tracks, (struct track_row){tracks_device(tracks, device).pid, stream, false},
                 &slice);
}

struct track_id tracks_place_estimate(struct tracks *tracks, uint32_t device, uint32_t stream,
                                      struct slice *slice)
{
    struct track_row row = {tracks_device(tracks, device).pid, stream, false};
    const struct track_lane *lane = find_lane(tracks, row, 0);
    if (lane && lane->count) {
        struct slice last = lane->recent[(lane->count - 1) % RECENT_SLICES];
        if (last.start_ns <= slice->start_ns && slice->start_ns < last.end_ns) {
            slice->start_ns = last.end_ns;
            if (slice->end_ns <= last.end_ns)
                slice->end_ns = last.end_ns + NS_PER_US;
        }
    }
    return place(tracks, row, slice);
}

struct track_id tracks_place_range(struct tracks *tracks, const struct trace_thread *thread,
                                   struct slice *slice)
{
    return place(tracks, (struct track_row){tracks->host_pid, thread->tid, true}, slice);
}

static void write_microseconds(FILE *file, const char *name, uint64_t ns)
{
    fprintf(file, "\"%s\":%llu.%03llu,", name, ns / NS_PER_US, ns % NS_PER_US);
}

void tracks_begin_event(struct tracks *tracks, char phase, struct track_id track, uint64_t time_ns)
{
    fprintf(tracks->file, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",", phase,
            track.pid, track.tid);
    write_microseconds(tracks->file, "ts", time_ns);
}

void tracks_begin_slice(struct tracks *tracks, struct track_id track, struct slice slice)
{
    tracks_begin_event(tracks, 'X', track, slice.start_ns);
    write_microseconds(tracks->file, "dur", slice.end_ns - slice.start_ns);
}

void tracks_write_arrow(struct tracks *tracks, struct track_id from, uint64_t from_ns,
                        struct track_id to, uint64_t to_ns)
{
    tracks->arrows++;
    tracks_begin_event(tracks, 's', from, from_ns);
    fprintf(tracks->file, "\"name\":\"launch\",\"cat\":\"launch\",\"id\":%" PRIu64 "}",
            tracks->arrows);
    tracks_begin_event(tracks, 'f', to, to_ns);
    fprintf(tracks->file, "\"name\":\"launch\",\"cat\":\"launch\",\"id\":%" PRIu64 ",\"bp\":\"e\"}",
            tracks->arrows);
}
