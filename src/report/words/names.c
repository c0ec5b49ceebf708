#include "report/words/names.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "report/words/things.h"
#include "support/demangle.h"
#include "support/shell.h"
#include "support/units.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    SHORT_UUID = sizeof("GPU-15865bcc") - 1
};

const char *device_title(const struct trace_device *device, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "cuda:%u", device->ordinal);
    if (device->physical_number)
        buffer_printf(&text, " = physical GPU %u", device->physical_number - 1);
    if (device->name)
        buffer_printf(&text, ", %s", device->name);
    if (device->uuid)
        buffer_printf(&text, ", %.*s", SHORT_UUID, device->uuid);
    return words_format(arena, "%s", buffer_text(&text));
}

const char *suspect_title(const struct diagnosis *diagnosis, struct arena *arena)
{
    static const char *const nouns[TRACE_KIND_COUNT] = {
        [GTRACE_KIND_LAUNCH] = "kernel",   [GTRACE_KIND_GRAPH_LAUNCH] = "graph replay",
        [GTRACE_KIND_COPY] = "copy",       [GTRACE_KIND_MEMSET] = "memset",
        [GTRACE_KIND_WAIT_VALUE] = "wait", [GTRACE_KIND_WAIT_EVENT] = "wait",
    };
    const struct blame *blame = &diagnosis->blame;
    uint32_t kind = blame->suspects.count ? blame->suspects.items[0].signature->kind : 0;
    const char *noun = kind < COUNT_OF(nouns) && nouns[kind] ? nouns[kind] : "operation";
    const char *state = diagnosis->verdict == VERDICT_FAULT ? "Failed" : "Stalled";
    return words_format(arena, "%s %s (%s)", state, noun, confidence_name(blame->confidence));
}

const char *work_name(const struct trace_dictionary *dictionary,
                      const struct trace_signature *signature, const uint64_t *values,
                      struct arena *arena)
{
    if (signature->kind == GTRACE_KIND_LAUNCH)
        return name_short_kernel(arena, trace_kernel(dictionary, signature->kernel)->name);
    const char *work = words_work(arena, dictionary, signature);
    bool sized = signature->kind == GTRACE_KIND_COPY || signature->kind == GTRACE_KIND_MEMSET;
    if (sized && values[1])
        work = words_format(arena, "%s of %s", work, format_bytes(values[1]).text);
    return signature->call ? words_format(arena, "%s (%s)", work, signature->call) : work;
}

const uint64_t *suspect_values(const struct suspect *suspect)
{
    return suspect->node ? suspect->node->values : suspect->operation->values;
}

const char *suspect_name(const struct trace_dictionary *dictionary, const struct suspect *suspect,
                         struct arena *arena)
{
    const struct trace_signature *work = suspect->signature;
    const char *called = site_operator_name(dictionary, work->site, arena);
    const char *name = work_name(dictionary, work, suspect_values(suspect), arena);
    if (!called || work->kind != GTRACE_KIND_LAUNCH)
        return name;
    return words_format(arena, "%s (%s)", called, name);
}

const char *occurrence_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (!diagnosis->occurrence)
        return "";
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    uint32_t site = diagnosis->blame.suspects.items->signature->site;
    return words_format(arena, ", its %s launch %s", words_ordinal(arena, diagnosis->occurrence),
                        site_source(dictionary, site) == site ? "from this line"
                                                              : "for the forward line");
}

static void append_shape(struct buffer *text, const struct suspect *suspect)
{
    const struct trace_signature *signature = suspect->signature;
    const uint64_t *values = suspect_values(suspect);
    if (signature->kind == GTRACE_KIND_LAUNCH)
        buffer_printf(text, ", grid %s, block %s", format_shape(signature->grid).text,
                      format_shape(signature->block).text);
    if (signature->shared_bytes)
        buffer_printf(text, ", %s shared", format_bytes(signature->shared_bytes).text);
    if (signature->kind == GTRACE_KIND_COPY && values[2])
        buffer_printf(text, ", from 0x%" PRIx64, values[2]);
    if ((signature->kind == GTRACE_KIND_COPY || signature->kind == GTRACE_KIND_MEMSET) && values[0])
        buffer_printf(text, ", to 0x%" PRIx64, values[0]);
}

const char *suspect_details(const struct trace_dictionary *dictionary,
                            const struct suspect *suspect, struct arena *arena)
{
    const struct trace_signature *call = trace_signature(dictionary, suspect->operation->signature);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (suspect->node)
        buffer_printf(&text, "graph node %s of %s, ", format_count(suspect->node->number).text,
                      format_count(suspect->node_count).text);
    if (suspect->replay)
        buffer_printf(&text, "replay %s, ", format_count(suspect->replay).text);
    if (suspect->launch)
        buffer_printf(&text, "launch %s, ", format_count(suspect->launch).text);
    buffer_printf(&text, "stream %u, %s", trace_stream(dictionary, suspect->stream->stream)->number,
                  words_thread(arena, dictionary, call->thread));
    append_shape(&text, suspect);
    if (suspect->stalled_ns)
        buffer_printf(&text, ", no progress for %s", format_duration(suspect->stalled_ns).text);
    return words_format(arena, "%s", buffer_text(&text));
}

/* GCC describes a function that it has cloned as inlined into itself, on one line. */
static bool is_split_of(const struct trace_frame *outer, const struct trace_frame *inner)
{
    return inner->module && inner->module == outer->module && inner->line == outer->line &&
           inner->line && inner->address == outer->address;
}

/* Walks inwards from the outermost frame, and stops after `last`. */
static void add_users(frame_refs *shown, const struct trace_dictionary *dictionary,
                      const trace_ids *ids, const struct trace_frame *last, struct arena *arena)
{
    for (size_t i = ids->count; i--;) {
        const struct trace_frame *frame = trace_frame(dictionary, ids->items[i]);
        bool repeated = shown->count && is_split_of(shown->items[shown->count - 1], frame);
        if (!repeated && (frame == last || frame_is_users(dictionary, frame)))
            (void)array_append(arena, shown, frame);
        if (frame == last && frame->module)
            return; /* what lies deeper is nvcc's launch stub */
    }
}

/* The user's own C++ between the interpreter and the launch, as in a PyTorch extension. */
static const struct trace_frame *extension_frame(const struct trace_dictionary *dictionary,
                                                 uint32_t site)
{
    const trace_ids *native = &trace_site(dictionary, site)->native;
    for (size_t i = site_stub_depth(dictionary, site); i < native->count; i++) {
        const struct trace_frame *frame = trace_frame(dictionary, native->items[i]);
        if (name_starts_with_any(frame->function, "_Py|Py"))
            break;
        if (frame->function && frame_is_users(dictionary, frame))
            return frame;
    }
    return NULL;
}

frame_refs shown_frames(const struct trace_dictionary *dictionary, uint32_t site,
                        struct arena *arena)
{
    frame_refs shown = {0};
    const struct trace_site *stacks = trace_site(dictionary, site);
    const struct trace_frame *best = site_user_frame(dictionary, site);
    if (!best)
        return shown;
    add_users(&shown, dictionary, best->module ? &stacks->native : &stacks->python, best, arena);
    const struct trace_frame *package = best->module ? NULL : site_package_frame(dictionary, site);
    const struct trace_frame *line = site_line_frame(dictionary, site);
    if (line != best)
        (void)array_append(arena, &shown, line);
    if (package && package != best && package != line)
        (void)array_append(arena, &shown, package);
    const struct trace_frame *extension = best->module ? NULL : extension_frame(dictionary, site);
    if (extension)
        (void)array_append(arena, &shown, extension);
    return shown;
}

const char *frame_title(const struct trace_dictionary *dictionary, const struct trace_frame *frame,
                        struct arena *arena)
{
    const char *function =
        frame->module ? name_short_function(arena, frame->function) : frame->function;
    const char *module = trace_module(dictionary, frame->module)->path;
    if (!frame->file && function && module)
        return words_format(arena, "%s (%s)", function, basename(module));
    const char *location = frame_location(dictionary, frame, arena);
    return frame->file && function ? words_format(arena, "%s in %s", location, function) : location;
}

const char *device_frame_title(const struct trace_frame *frame, struct arena *arena)
{
    const char *place = words_format(arena, "%s:%u", name_of_file(frame->file), frame->line);
    if (!frame->function)
        return place;
    return words_format(arena, "%s in %s", place, name_bare(frame->function).text);
}

const char *site_title(const struct trace_dictionary *dictionary, uint32_t site,
                       struct arena *arena)
{
    const struct trace_frame *frame = site_line_frame(dictionary, site);
    if (frame)
        return frame_title(dictionary, frame, arena);
    return trace_site(dictionary, site)->native.count ? "(only library frames)" : "(no stack)";
}

const char *pool_title(const struct memory_holder *holder, struct arena *arena)
{
    return words_format(arena, "(%s's %s)", pool_owner(holder->pool),
                        holder->is_cache ? "cache, which no tensor uses" : "pools");
}

const char *process_command(const struct trace_process *process, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    array_for_each(word, &process->command) {
        buffer_printf(&text, "%s", text.size ? " " : "");
        shell_append_word(&text, *word ? *word : "");
    }
    return words_format(arena, "%s", buffer_text(&text));
}

struct memory_point memory_peak(const struct summary *summary, const struct trace_status *status)
{
    if (status->peak_device_bytes > summary->peak_bytes)
        return (struct memory_point){status->peak_ns, status->peak_device_bytes};
    return (struct memory_point){summary->peak_ns, summary->peak_bytes};
}

bool value_is_address(const char *name)
{
    static const char *const names[] = {"address", "destination", "source", "event"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

const char *tier_name(uint32_t tier)
{
    static const char *const names[] = {"sampled", "timing", "counters"};
    return tier < COUNT_OF(names) ? names[tier] : "unknown";
}

const char *markers_name(uint32_t markers)
{
    static const char *const names[] = {"events", "memory", "off"};
    return markers < COUNT_OF(names) ? names[markers] : "unknown";
}

const char *memory_name(uint32_t memory)
{
    static const char *const names[] = {
        [GTRACE_MEMORY_NONE] = "unknown",      [GTRACE_MEMORY_DEVICE] = "device",
        [GTRACE_MEMORY_PINNED] = "pinned",     [GTRACE_MEMORY_REGISTERED] = "registered",
        [GTRACE_MEMORY_MANAGED] = "managed",   [GTRACE_MEMORY_POOL] = "pool",
        [GTRACE_MEMORY_MAPPED] = "mapped",     [GTRACE_MEMORY_IPC] = "ipc",
        [GTRACE_MEMORY_RESERVED] = "reserved", [GTRACE_MEMORY_PHYSICAL] = "physical",
    };
    return names[memory < COUNT_OF(names) ? memory : GTRACE_MEMORY_NONE];
}
