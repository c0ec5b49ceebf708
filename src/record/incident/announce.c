#include "record/incident/announce.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "record/host/notice.h"
#include "record/writer/output.h"
#include "report/words/blame.h"
#include "report/words/things.h"
#include "support/shell.h"
#include "support/text.h"
#include "support/words.h"
#include "trace/errors.h"
#include "trace/lookup.h"

enum {
    SUSPECTS_NAMED = 3
};

struct announcement {
    const struct trace_incident *incident;
    const struct blame *blame;
    struct arena *arena;
    struct buffer text;
};

static void add_line(struct announcement *out, const char *line)
{
    buffer_printf(&out->text, "gtrace: ");
    text_append_printable(&out->text, line);
    buffer_printf(&out->text, "\n");
}

static const char *where_to_look(struct announcement *out)
{
    if (!output_path())
        return "no trace could be written";
    struct buffer path CLEANUP(buffer_deinit) = {0};
    shell_append_word(&path, output_path());
    return words_format(out->arena, "for the report, run: gtrace show %s", buffer_text(&path));
}

static const char *describe(struct announcement *out, const struct suspect *suspect)
{
    struct arena *arena = out->arena;
    const struct trace_dictionary *dictionary = &out->incident->dictionary;
    const char *work = words_work(arena, dictionary, suspect->signature);
    const char *at = site_at(arena, dictionary, suspect->signature->site);
    if (suspect->node) {
        uint32_t replay_site = trace_signature(dictionary, suspect->operation->signature)->site;
        return words_format(arena, "%s, graph node %u, captured%s, replayed%s", work,
                            suspect->node->number, at, site_at(arena, dictionary, replay_site));
    }
    if (!suspect->launch)
        return words_format(arena, "%s%s", work, at);
    return words_format(arena, "%s%s (launch %s)", work, at, words_count(arena, suspect->launch));
}

static void announce_fault(struct announcement *out)
{
    struct arena *arena = out->arena;
    const struct trace_incident *incident = out->incident;
    const struct blame *blame = out->blame;
    add_line(out, words_format(arena, "%s (CUDA error %u) on cuda:%u, %s into the run",
                               error_info(incident->error)->words, incident->error,
                               incident->device, words_duration(arena, incident->time_ns)));
    const char *confidence = confidence_name(blame->confidence);
    if (blame->confidence == CONFIDENCE_EXACT) {
        add_line(out, words_format(arena, "failed (%s): %s", confidence,
                                   describe(out, blame->suspects.items)));
    } else {
        add_line(out, words_format(arena, "confidence %s: %s", confidence,
                                   blame_words(blame, incident, arena)));
        for (size_t i = 0; i < blame->suspects.count && i < SUSPECTS_NAMED; i++)
            add_line(out,
                     words_format(arena, "suspect %zu of %zu: %s", i + 1, blame->suspects.count,
                                  describe(out, &blame->suspects.items[i])));
    }
    add_line(out, where_to_look(out));
}

static void announce_hang(struct announcement *out)
{
    const char *what =
        out->blame->suspects.count ? describe(out, out->blame->suspects.items) : "a stream";
    add_line(out, words_format(out->arena, "no progress for %s in %s; %s",
                               words_duration(out->arena, out->incident->hang_threshold_ns), what,
                               where_to_look(out)));
}

static void announce_crash(struct announcement *out)
{
    add_line(out,
             words_format(out->arena, "%s on the host, with no GPU fault seen; %s",
                          words_signal(out->arena, out->incident->signal), where_to_look(out)));
}

void announce(const struct trace_incident *incident, const struct blame *blame, struct arena *arena)
{
    static void (*const announcers[])(struct announcement * out) = {
        [GTRACE_INCIDENT_FAULT] = announce_fault,
        [GTRACE_INCIDENT_HANG] = announce_hang,
        [GTRACE_INCIDENT_CRASH] = announce_crash,
    };
    struct announcement out = {.incident = incident, .blame = blame, .arena = arena};
    announcers[incident->kind](&out);
    notice_print(buffer_text(&out.text));
    buffer_deinit(&out.text);
}

void announce_rerun(const struct trace_incident *incident, const struct blame *blame,
                    struct arena *arena)
{
    if (blame->confidence != CONFIDENCE_LIKELY || !reruns_single_out(blame, incident).kind)
        return;
    struct announcement out = {.incident = incident, .blame = blame, .arena = arena};
    add_line(&out, words_format(arena, "failed again (likely): %s",
                                describe(&out, blame->suspects.items)));
    notice_print(buffer_text(&out.text));
    buffer_deinit(&out.text);
}
