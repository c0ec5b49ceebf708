/* The streams at a failure. They are drawn by order, since a fault destroys the GPU's timings. */
#include "analyze/common/frames.h"
#include "report/html/sections.h"
#include "report/words/names.h"
#include "support/map.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    MAX_STREAMS = 12,
    FINISHED_SHOWN = 2, /* page.css has a column for each of these, */
    PENDING_SHOWN = 4,  /* and of these */
};

struct stream_row {
    uint32_t stream;
    uint32_t device;
    const struct trace_progress *progress;                  /* NULL when nothing is pending */
    const struct trace_operation *finished[FINISHED_SHOWN]; /* the latest first */
    size_t finished_count;
};

struct picture {
    const struct trace_incident *incident;
    struct map suspects; /* an operation's id to its best suspect */
    struct map pending;  /* ids */
    struct stream_row rows[MAX_STREAMS];
    size_t row_count;
    bool has_more_streams;
};

static void picture_deinit(struct picture *picture)
{
    map_deinit(&picture->suspects);
    map_deinit(&picture->pending);
}

static const struct trace_signature *signature_of(const struct picture *picture,
                                                  const struct trace_operation *operation)
{
    return trace_signature(&picture->incident->dictionary, operation->signature);
}

/* NULL when the picture is full. */
static struct stream_row *row_for(struct picture *picture, uint32_t stream, uint32_t device)
{
    for (size_t i = 0; i < picture->row_count; i++) {
        if (picture->rows[i].stream == stream)
            return &picture->rows[i];
    }
    if (picture->row_count == MAX_STREAMS) {
        picture->has_more_streams = true;
        return NULL;
    }
    picture->rows[picture->row_count] = (struct stream_row){.stream = stream, .device = device};
    return &picture->rows[picture->row_count++];
}

static void add_progress(struct picture *picture, const struct trace_progress *progress)
{
    if (!progress->pending.count)
        return;
    uint32_t device = signature_of(picture, &progress->pending.items[0])->device;
    struct stream_row *row = row_for(picture, progress->stream, device);
    if (row)
        row->progress = progress;
}

static void add_finished(struct picture *picture, const struct trace_operation *operation)
{
    const struct trace_signature *signature = signature_of(picture, operation);
    if (!trace_kind(signature->kind)->can_fault || signature->flags & GTRACE_FLAG_CAPTURED ||
        !signature->stream || map_get(&picture->pending, operation->id))
        return;
    struct stream_row *row = row_for(picture, signature->stream, signature->device);
    if (row && row->finished_count < FINISHED_SHOWN)
        row->finished[row->finished_count++] = operation;
}

/* The suspects' streams come first, then other busy ones, then those that were idle. */
static void gather(struct picture *picture, const struct blame *blame)
{
    const struct trace_incident *incident = picture->incident;
    array_for_each(suspect, &blame->suspects) {
        if (!map_get(&picture->suspects, suspect->operation->id))
            map_put_pointer(&picture->suspects, suspect->operation->id, suspect);
        add_progress(picture, suspect->stream);
    }
    array_for_each(progress, &incident->streams) {
        add_progress(picture, progress);
        array_for_each(operation, &progress->pending)
            map_put(&picture->pending, operation->id, 1);
    }
    for (size_t i = incident->recent.count; i-- > 0;)
        add_finished(picture, &incident->recent.items[i]);
}

static void write_operation(struct html *html, const struct picture *picture,
                            const struct trace_operation *operation, const char *state)
{
    const struct trace_dictionary *dictionary = &picture->incident->dictionary;
    const struct suspect *suspect = map_get_pointer(&picture->suspects, operation->id);
    const struct trace_signature *work =
        suspect ? suspect->signature : signature_of(picture, operation);
    const char *name = work_name(
        dictionary, work, suspect ? suspect_values(suspect) : operation->values, &html->arena);
    uint64_t failed_ns = picture->incident->time_ns;

    html_markup(html, "<div class=\"operation %s\" title=\"", suspect ? "blamed" : state);
    html_text(html, name, HTML_NAME_LENGTH);
    if (operation->entered_ns <= failed_ns)
        html_markup(html, "&#10;enqueued %s before the failure was known",
                    format_duration(failed_ns - operation->entered_ns).text);
    html_markup(html, "\"><b>");
    html_text(html, name, HTML_NAME_LENGTH);
    html_markup(html, "</b><span>");
    html_text(html, site_location(dictionary, work->site, &html->arena), HTML_NAME_LENGTH);
    html_markup(html, "</span><span>%s", suspect ? "suspect" : state);
    if (trace_kind(signature_of(picture, operation)->kind)->numbered)
        html_markup(html, ", #%s", format_count(operation->launch.number).text);
    html_markup(html, "</span></div>\n");
}

static void write_count(struct html *html, const char *sign, uint64_t count)
{
    html_markup(html, "<div class=\"more\">%s%s</div>\n", sign, format_count(count).text);
}

static size_t first_suspect(const struct picture *picture, const struct trace_progress *progress)
{
    for (size_t i = 0; i < progress->pending.count; i++) {
        if (map_get(&picture->suspects, progress->pending.items[i].id))
            return i;
    }
    return 0;
}

static void write_pending(struct html *html, const struct picture *picture,
                          const struct trace_progress *progress)
{
    size_t columns = PENDING_SHOWN;
    size_t next = first_suspect(picture, progress);
    if (next < PENDING_SHOWN) {
        next = 0;
    } else {
        write_count(html, "", next);
        columns--;
    }
    for (; next < progress->pending.count && columns; next++, columns--)
        write_operation(html, picture, &progress->pending.items[next], "pending");
    uint64_t rest = progress->pending.count - next + progress->dropped;
    if (rest)
        write_count(html, "+", rest);
}

static void write_row(struct html *html, const struct picture *picture,
                      const struct stream_row *row)
{
    html_markup(html,
                "<div class=\"stream\"><div class=\"label\"><b>stream %" PRIu32
                "</b><span>cuda:%" PRIu32 "</span></div>\n",
                trace_stream(&picture->incident->dictionary, row->stream)->number, row->device);
    for (size_t i = FINISHED_SHOWN; i-- > 0;) {
        if (i < row->finished_count)
            write_operation(html, picture, row->finished[i], "finished");
        else
            html_markup(html, "<div></div>");
    }
    html_markup(html, "<div class=\"frontier\"></div>");
    if (row->progress)
        write_pending(html, picture, row->progress);
    else
        html_markup(html, "<div class=\"more\">idle</div>");
    html_markup(html, "</div>\n");
}

void html_streams(struct html *html, const struct diagnosis *diagnosis)
{
    if (!diagnosis->incident)
        return;
    CLEANUP(picture_deinit) struct picture picture = {.incident = diagnosis->incident};
    gather(&picture, &diagnosis->blame);
    if (!picture.row_count)
        return;
    html_markup(html,
                "<section id=\"streams\"><h2>The streams at the %s</h2><p class=\"quiet\">In the "
                "order of each stream. Work to the left of the line was seen to finish, and work "
                "to its right was not.</p><div class=\"streams\">\n",
                verdict_is_failure(diagnosis->verdict) ? verdict_name(diagnosis->verdict)
                                                       : "stall");
    for (size_t i = 0; i < picture.row_count; i++)
        write_row(html, &picture, &picture.rows[i]);
    html_markup(html, "</div>");
    if (picture.has_more_streams)
        html_markup(html, "<p class=\"quiet\">More streams were in use.</p>");
    html_markup(html, "</section>\n");
}
