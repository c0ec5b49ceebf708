#include "report/log/event_log.h"

#include "report/blocks/parts.h"
#include "report/text/text.h"
#include "report/words/names.h"
#include "support/demangle.h"
#include "support/text.h"
#include "support/units.h"
#include "support/words.h"
#include "trace/lookup.h"

#include "analyze/common/frames.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ARENA_BYTES = 32 << 20,
    MAX_SITES = 1024,
    STACK_INDENT = 16,
};

/* What stands before and after an event's values. Both are safe to write as they are. */
struct phrases {
    const char *before;
    const char *after;
};

void event_log_deinit(struct event_log *log)
{
    json_source_deinit(&log->source);
    map_deinit(&log->phrases);
}

static const char *printable(const char *text, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer safe = {0};
    text_append_printable(&safe, text);
    return words_format(arena, "%s", buffer_text(&safe));
}

static void append_work(struct buffer *text, const struct trace_dictionary *dictionary,
                        const struct trace_signature *signature, struct arena *arena)
{
    if (signature->kernel)
        buffer_printf(text, " %s",
                      name_short_kernel(arena, trace_kernel(dictionary, signature->kernel)->name));
    if (signature->grid[0])
        buffer_printf(text, " grid=%s block=%s", format_shape(signature->grid).text,
                      format_shape(signature->block).text);
    if (signature->shared_bytes)
        buffer_printf(text, " shared=%u", signature->shared_bytes);
    if (signature->memory)
        buffer_printf(text, " memory=%s", memory_name(signature->memory));
    if (signature->label)
        buffer_printf(text, " range=\"%s\"", signature->label);
    if (signature->call && (!signature->kernel || signature->kind == GTRACE_KIND_ERROR))
        buffer_printf(text, " %s", signature->call);
    if (signature->flags & GTRACE_FLAG_CAPTURED)
        buffer_printf(text, " (captured, not run)");
}

static struct phrases text_phrases(struct json_source *source,
                                   const struct trace_signature *signature)
{
    const struct trace_dictionary *dictionary = source->dictionary;
    struct arena *arena = &source->arena;
    CLEANUP(buffer_deinit) struct buffer after = {0};
    append_work(&after, dictionary, signature, arena);
    buffer_printf(&after, "%s", site_at(arena, dictionary, signature->site));

    uint32_t tid = trace_thread(dictionary, signature->thread)->tid;
    uint32_t stream = trace_stream(dictionary, signature->stream)->number;
    return (struct phrases){
        .before = words_format(arena, "  thread %-7s stream %-3s %-13s",
                               tid ? words_format(arena, "%u", tid) : "-",
                               signature->stream ? words_format(arena, "%u", stream) : "-",
                               trace_kind(signature->kind)->name),
        .after = printable(buffer_text(&after), arena),
    };
}

static struct phrases json_phrases(struct json_source *source, uint32_t id, bool full)
{
    const struct trace_signature *signature = trace_signature(source->dictionary, id);
    json_t *object = json_object();
    json_put_call(object, source, id);
    json_put(object, "captured", json_boolean(signature->flags & GTRACE_FLAG_CAPTURED));
    if (signature->label)
        json_put(object, "range", json_text(signature->label));
    if (!full)
        json_object_del(object, "native");
    char *members = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_EMBED);
    struct phrases phrases = {
        .before = "",
        .after = words_format(&source->arena, "%s%s}", members ? "," : "", members ? members : ""),
    };
    free(members);
    json_decref(object);
    return phrases;
}

static struct phrases find_phrases(struct event_log *log, uint32_t id)
{
    struct phrases *known = map_get_pointer(&log->phrases, id);
    if (known)
        return *known;
    struct json_source *source = &log->source;
    if (source->arena.size > MAX_ARENA_BYTES || source->sites.count > MAX_SITES)
        event_log_deinit(log);
    struct phrases made = log->json ? json_phrases(source, id, log->full)
                                    : text_phrases(source, trace_signature(source->dictionary, id));
    known = arena_copy(&source->arena, &made, sizeof(made));
    if (known)
        map_put_pointer(&log->phrases, id, known);
    return made;
}

static void write_values(const struct event_log *log, uint32_t kind, const uint64_t *values)
{
    const struct trace_kind *info = trace_kind(kind);
    FILE *file = log->out->file;
    for (uint32_t i = 0; i < info->value_count; i++) {
        const char *name = info->value_names[i];
        bool hexadecimal = value_is_address(name);
        if (log->json)
            fprintf(file, hexadecimal ? ",\"%s\":\"0x%" PRIx64 "\"" : ",\"%s\":%" PRIu64, name,
                    values[i]);
        else if (info->numbered && !i)
            fprintf(file, " #%" PRIu64, values[i]);
        else
            fprintf(file, hexadecimal ? " %s=0x%" PRIx64 : " %s=%" PRIu64, name, values[i]);
    }
    if (kind == GTRACE_KIND_ERROR)
        fprintf(file, log->json ? ",\"name\":\"%s\"" : " %s",
                error_info((uint32_t)values[0])->name);
}

void event_log_write(struct event_log *log, const struct trace_dictionary *dictionary,
                     const struct trace_event *event)
{
    const struct trace_signature *signature = trace_signature(dictionary, event->signature);
    log->source.dictionary = dictionary;
    struct phrases phrases = find_phrases(log, event->signature);
    uint64_t us = event->time_ns / NS_PER_US;
    fprintf(log->out->file,
            log->json ? "{\"time\":%" PRIu64 ".%06" PRIu64 "%s" : "%5" PRIu64 ".%06" PRIu64 "%s",
            us / 1000000, us % 1000000, phrases.before);
    write_values(log, signature->kind, event->values);
    fprintf(log->out->file, "%s\n", phrases.after);
    if (log->full && !log->json && signature->site) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        struct block *root = BLOCK_ROOT(&arena, true);
        add_stack(block_indented(root, STACK_INDENT), dictionary, signature->site);
        text_draw(log->out, root);
    }
}
