#include "record/state/nans.h"

#include "record/host/locks.h"
#include "record/host/mode.h"
#include "support/clock.h"

#include <string.h>

enum {
    MAX_LINES = 4096,
    MAX_NEWS = 8,
    /*
     * A loss scaler overflows on purpose: now and then once or twice, and at the start until it has
     * halved its scale enough.
     */
    SCALERS_RUN = 8,
    SCALERS_FIRST_RUN = 40,
};

/* The reads from one stack. Never freed. */
struct reading_line {
    struct signature *copy; /* held */
    struct trace_nan_read facts;
    uint64_t run; /* of NaNs, up to the latest read */
    bool is_news;
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct arena storage;
static struct map lines; /* by site */
static struct reading_line *news[MAX_NEWS];
static size_t news_count;
static struct signature *origin_call;
static struct trace_nan_origin origin;
static _Atomic uint64_t revision, first_ns;
static atomic_bool has_scaler;

void nans_look_for_scaler(const struct signature *call)
{
    if ((call->kernel && call->kernel->name && strstr(call->kernel->name, "non_finite_check")) ||
        site_has_python_file(call->site, "/grad_scaler.py") ||
        site_has_python_file(call->site, "/loss_scaler.py") ||
        site_has_python_file(call->site, "/deepspeed/runtime/"))
        has_scaler = true;
}

static struct reading_line *line_of(struct signature *copy)
{
    struct reading_line *line = map_get_pointer(&lines, (uintptr_t)copy->site);
    if (line || lines.count == MAX_LINES)
        return line;
    line = arena_alloc(&storage, 1, sizeof(*line));
    if (!line || !map_put_pointer(&lines, (uintptr_t)copy->site, line))
        return NULL;
    line->copy = signature_retain(copy);
    return line;
}

static void note_news(uint64_t time_ns)
{
    if (!first_ns)
        first_ns = time_ns;
    revision++;
}

bool nans_count_read(struct signature *copy, bool is_nan)
{
    HOLD(&lock);
    struct reading_line *line = line_of(copy);
    if (!line)
        return false;
    struct trace_nan_read *facts = &line->facts;
    facts->reads++;
    line->run = is_nan ? line->run + 1 : 0;
    /* Until it is news, the NaNs before this run were the scaler's. */
    if (line->run == 1 && !line->is_news)
        *facts = (struct trace_nan_read){
            .first = facts->reads, .first_ns = clock_now(), .reads = facts->reads};
    facts->nans += is_nan;
    uint64_t enough = !has_scaler ? 1 : facts->first == 1 ? SCALERS_FIRST_RUN : SCALERS_RUN;
    if (line->run >= enough && !line->is_news && news_count < MAX_NEWS) {
        news[news_count++] = line;
        line->is_news = true;
    }
    if (line->is_news)
        note_news(facts->first_ns);
    return line->run >= enough;
}

void nans_set_origin(struct signature *call, struct trace_nan_origin facts)
{
    HOLD(&lock);
    if (origin_call)
        return;
    origin_call = signature_retain(call);
    origin = facts;
    note_news(clock_now());
}

/* Signatures are exported without the lock, which the program's reads wait for. */
uint64_t nans_export(struct exporter *exporter, struct trace_batch *batch, struct arena *arena,
                     uint64_t known)
{
    if (known == revision)
        return known;
    struct reading_line copies[MAX_NEWS];
    struct trace_nans *nans = &batch->nans;
    mutex_lock(&lock);
    size_t count = news_count;
    for (size_t i = 0; i < count; i++)
        copies[i] = *news[i];
    const struct signature *call = origin_call;
    *nans = (struct trace_nans){.origin = origin, .was_watched = mode_watches_nans()};
    known = revision;
    mutex_unlock(&lock);
    nans->origin.signature = call ? export_signature(exporter, call, NULL) : 0;
    for (size_t i = 0; i < count; i++) {
        copies[i].facts.signature = export_signature(exporter, copies[i].copy, NULL);
        (void)array_append(arena, &nans->reads, copies[i].facts);
    }
    return known;
}

uint64_t nans_first_ns(void)
{
    return first_ns;
}
