#include "analyze/findings/neighbours.h"

#include "analyze/common/words.h"
#include "analyze/incident/ordering.h"
#include "trace/lookup.h"

#include "analyze/common/frames.h"

#include <inttypes.h>

enum {
    MAX_BUFFERS = 32,
    MAX_RACERS = 3,   /* lines named for one buffer */
    MAX_FINDINGS = 3, /* of each kind */
};

/* One of the suspect's addresses, and the others that were given it. */
struct buffer_use {
    struct word word;
    const struct trace_allocation *allocation;
    const struct trace_operation *before;
    const struct trace_operation *after;
    const struct trace_operation *racers[MAX_RACERS]; /* unordered with it; latest first */
    size_t racer_count;
};

struct neighbour_search {
    const struct work *suspect;
    struct buffer_use buffers[MAX_BUFFERS];
    size_t count;
};

static struct buffer_use *buffer_at(struct neighbour_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->buffers[i].word.value == address)
            return &search->buffers[i];
    }
    return NULL;
}

static void gather_buffers(struct neighbour_search *search)
{
    for (struct word word = {0};
         search->count < MAX_BUFFERS && work_next_word(search->suspect, &word);) {
        struct address_facts facts = work_address(search->suspect, &word);
        if (facts.class == ADDRESS_LIVE && !buffer_at(search, word.value))
            search->buffers[search->count++] =
                (struct buffer_use){.word = word, .allocation = facts.allocation};
    }
}

static void add_racer(struct buffer_use *buffer, const struct work *racer)
{
    for (size_t i = 0; i < buffer->racer_count; i++) {
        uint32_t site =
            trace_signature(racer->index->dictionary, buffer->racers[i]->signature)->site;
        if (index_same_line(racer->index, site, racer->signature->site))
            return;
    }
    if (buffer->racer_count < MAX_RACERS)
        buffer->racers[buffer->racer_count++] = racer->operation;
}

/* Calls are visited latest first. Other turns of the suspect's own loop are no news. */
static void visit(struct neighbour_search *search, const struct work *other, bool later,
                  bool unordered)
{
    const struct trace_signature *own = search->suspect->signature;
    bool repeats = other->signature->kernel == own->kernel &&
                   index_same_line(other->index, other->signature->site, own->site);
    for (struct word word = {0}; work_next_word(other, &word);) {
        struct buffer_use *buffer = buffer_at(search, word.value);
        if (!buffer || other->operation->entered_ns < buffer->allocation->time_ns)
            continue;
        if (later && !repeats)
            buffer->after = other->operation;
        else if (!repeats && !buffer->before)
            buffer->before = other->operation;
        if (unordered && !(word.only_read && buffer->word.only_read) &&
            index_had_its_turn(other->index, other->operation))
            add_racer(buffer, other);
    }
}

static const char *describe(const struct work *suspect, const struct trace_operation *operation,
                            struct arena *arena)
{
    const struct trace_dictionary *dictionary = suspect->index->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, operation->signature);
    return words_format(arena, "%s%s", words_work(arena, dictionary, call),
                        site_at(arena, dictionary, call->site));
}

static void report_race(const struct work *suspect, const struct buffer_use *buffer,
                        finding_list *findings, struct arena *arena)
{
    const struct trace_dictionary *dictionary = suspect->index->dictionary;
    const char *racers = "";
    for (size_t i = 0; i < buffer->racer_count; i++) {
        uint32_t stream = trace_signature(dictionary, buffer->racers[i]->signature)->stream;
        racers = words_join(arena, racers, " and ",
                            words_format(arena, "%s (stream %" PRIu32 ")",
                                         describe(suspect, buffer->racers[i], arena),
                                         trace_stream(dictionary, stream)->number));
    }
    const char *text = words_format(
        arena,
        "The buffer in %s (0x%" PRIx64 ") was also given to %s, with no ordering between the "
        "streams. It may have been overwritten while this still needed it.",
        word_name(&buffer->word, arena), buffer->word.value, racers);
    struct finding *finding = finding_add(findings, FINDING_STREAM_RACE, true, text, arena);
    if (!finding)
        return;
    word_tag(&buffer->word, finding);
    for (size_t i = 0; i < buffer->racer_count; i++)
        finding_add_place(finding, "unordered", dictionary, buffer->racers[i], arena);
}

static void report_sharing(const struct work *suspect, const struct buffer_use *buffer,
                           finding_list *findings, struct arena *arena)
{
    const char *users = "";
    if (buffer->before)
        users = words_format(arena, "before it by %s", describe(suspect, buffer->before, arena));
    if (buffer->after)
        users = words_join(
            arena, users, ", and ",
            words_format(arena, "after it by %s", describe(suspect, buffer->after, arena)));
    const char *text = words_format(arena, "The buffer in %s may have been used %s.",
                                    word_name(&buffer->word, arena), users);
    struct finding *finding = finding_add(findings, FINDING_SHARED_BUFFER, true, text, arena);
    if (!finding)
        return;
    word_tag(&buffer->word, finding);
    if (buffer->before)
        finding_add_place(finding, "before", suspect->index->dictionary, buffer->before, arena);
    if (buffer->after)
        finding_add_place(finding, "after", suspect->index->dictionary, buffer->after, arena);
}

static void report(const struct neighbour_search *search, finding_list *findings,
                   struct arena *arena)
{
    const struct buffer_use *end = search->buffers + search->count;
    size_t limit = findings->count + MAX_FINDINGS;
    for (const struct buffer_use *buffer = search->buffers; buffer < end; buffer++) {
        if (buffer->racer_count && findings->count < limit)
            report_race(search->suspect, buffer, findings, arena);
    }
    limit = findings->count + MAX_FINDINGS;
    for (const struct buffer_use *buffer = search->buffers; buffer < end; buffer++) {
        if (!buffer->racer_count && (buffer->before || buffer->after) && findings->count < limit)
            report_sharing(search->suspect, buffer, findings, arena);
    }
}

void neighbours_find(const struct work *work, finding_list *findings, struct arena *arena)
{
    struct incident_index *index = work->index;
    struct neighbour_search search = {.suspect = work};
    index_start_check(index);
    gather_buffers(&search);
    if (!search.count)
        return;
    const bool *ordered = ordering_around(index, work->operation, arena);
    for (size_t i = index->incident->recent.count; i-- > 0;) {
        struct work other = work_of(index, &index->incident->recent.items[i], NULL);
        if (other.operation->id != work->operation->id &&
            !(other.signature->flags & GTRACE_FLAG_CAPTURED))
            visit(&search, &other, other.operation->entered_ns > work->operation->entered_ns,
                  ordered && !ordered[i]);
    }
    report(&search, findings, arena);
}
