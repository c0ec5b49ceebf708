#include "analyze/findings/origin.h"

#include "analyze/common/frames.h"
#include "analyze/common/pools.h"
#include "analyze/common/words.h"
#include "analyze/values/suspicion.h"
#include "trace/lookup.h"

enum {
    MAX_LAUNCHES_TRIED = 256
};

struct guilty_buffer {
    const struct work *suspect;
    struct argument argument;
    const struct trace_tensor *tensor; /* may be NULL */
    uint64_t address;
    uint64_t size;
    uint64_t since_ns;
    uint32_t site;
};

/* False inside a pool whose blocks are unknown, where one address serves many arrays. */
static bool locate(struct guilty_buffer *buffer, const struct work *work, uint64_t address)
{
    *buffer = (struct guilty_buffer){.suspect = work, .tensor = work_tensor(work, address)};
    do {
        if (!work_next_argument(work, &buffer->argument))
            return false;
    } while (buffer->argument.value != address);
    const struct trace_tensor *tensor = buffer->tensor;
    if (tensor) {
        buffer->address = tensor->address;
        buffer->size = tensor->size;
        buffer->since_ns = tensor->time_ns;
        buffer->site = tensor->site;
        return true;
    }
    index_start_check(work->index);
    struct address_facts facts = work_address(work, &buffer->argument);
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_allocation *allocation = facts.allocation;
    if (facts.class != ADDRESS_LIVE || pool_of(dictionary, allocation->signature, allocation->size))
        return false;
    /* The program may have an allocator of its own, so only the same address counts as a use. */
    buffer->address = address;
    buffer->size = 1;
    buffer->since_ns = allocation->time_ns;
    buffer->site = trace_signature(dictionary, allocation->signature)->site;
    return true;
}

/* Sets the best argument that points into the range. */
static bool was_given(const struct work *work, uint64_t address, uint64_t size,
                      struct argument *found)
{
    bool given = false;
    if (work->signature->flags & GTRACE_FLAG_CAPTURED && !work->node)
        return false;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (argument.value - address < size && (!given || argument_is_surely_pointer(&argument))) {
            *found = argument;
            given = true;
        }
    }
    return given;
}

struct last_user {
    struct work work; /* its operation is NULL if there is none */
    bool is_sure;
    bool may_be_followed; /* a later one has the address in a struct, perhaps as stale bytes */
};

/* Latest first. Other turns of the suspect's loop, and copies out of the buffer, did not fill it.
 */
static void consider(struct last_user *user, const struct guilty_buffer *buffer, struct work other)
{
    struct argument argument;
    if (work_repeats(&other, buffer->suspect) ||
        !was_given(&other, buffer->address, buffer->size, &argument) || argument.only_read)
        return;
    bool is_sure = argument_is_surely_pointer(&argument);
    if (is_sure || !user->work.operation)
        *user = (struct last_user){other, is_sure, user->work.operation != NULL};
}

static struct last_user find_last_user(const struct guilty_buffer *buffer)
{
    const struct work *suspect = buffer->suspect;
    struct incident_index *index = suspect->index;
    struct last_user user = {0};
    uint32_t number = suspect->node ? suspect->operation->graph : 0;
    const struct trace_graph *graph = number ? &index->incident->graphs.items[number - 1] : NULL;
    for (size_t i = graph ? graph->nodes.count : 0; i-- > 0 && !user.is_sure;) {
        if (graph->nodes.items[i].number < suspect->node->number)
            consider(&user, buffer, work_of(index, suspect->operation, &graph->nodes.items[i]));
    }
    for (size_t i = index_position(index, suspect->operation); i-- > 0 && !user.is_sure;) {
        if (index->incident->recent.items[i].entered_ns >= buffer->since_ns)
            consider(&user, buffer, work_of(index, &index->incident->recent.items[i], NULL));
    }
    return user;
}

/* The record has no arguments for the nodes of finished replays. */
static bool follows_replay(const struct work *suspect, const struct work *user)
{
    const struct incident_index *index = suspect->index;
    for (size_t i = index_position(index, user->operation) + 1;
         i < index_position(index, suspect->operation); i++) {
        uint32_t signature = index->incident->recent.items[i].signature;
        if (trace_signature(index->dictionary, signature)->kind == GTRACE_KIND_GRAPH_LAUNCH)
            return true;
    }
    return false;
}

static const char *describe_user(const struct work *suspect, const struct last_user *user,
                                 struct arena *arena)
{
    const char *verb = "was last";
    if (!user->is_sure)
        verb = "may last have been";
    else if (user->may_be_followed || follows_replay(suspect, &user->work))
        verb = "was";
    return words_format(arena, "%s given to %s", verb, work_words(&user->work, arena));
}

/* Empty if nothing is known. Each line is named once. */
static const char *describe_origin(const struct guilty_buffer *buffer, const struct last_user *user,
                                   struct arena *arena)
{
    struct incident_index *index = buffer->suspect->index;
    const char *at = site_at(arena, index->dictionary, buffer->site);
    const char *made = *at ? words_format(arena, "was allocated%s", at) : "";
    if (!user->work.operation)
        return made;
    const char *used = describe_user(buffer->suspect, user, arena);
    if (*made && index_same_line(index, buffer->site, user->work.signature->site))
        return user->is_sure ? used : made;
    return words_join(arena, made, ", and ", used);
}

void origin_find(const struct work *work, const struct trace_values *guilty, finding_list *findings,
                 struct arena *arena)
{
    struct guilty_buffer buffer;
    if (!locate(&buffer, work, guilty->address))
        return;
    struct last_user user = find_last_user(&buffer);
    const char *story = describe_origin(&buffer, &user, arena);
    if (!*story)
        return;
    const char *text =
        words_format(arena, "%s %s.",
                     words_capital(arena, argument_target(work, &buffer.argument, arena)), story);
    struct finding *finding = finding_add(findings, FINDING_ORIGIN, false, text, arena);
    if (!finding)
        return;
    argument_tag(&buffer.argument, finding);
    finding_add_site(finding, "allocated", buffer.site, buffer.since_ns, arena);
    if (user.work.operation)
        finding_add_work(finding, "before", &user.work, arena);
}

struct overrun {
    struct work writer;
    const struct trace_tensor *neighbour;
};

static const struct trace_tensor *neighbour_given(const struct guilty_buffer *buffer,
                                                  const struct work *other)
{
    const uint64_t edges[] = {buffer->address - 1, buffer->address + buffer->size};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        const struct trace_tensor *neighbour = work_tensor(other, edges[i]);
        struct argument argument;
        if (neighbour && was_given(other, neighbour->address, neighbour->size, &argument))
            return neighbour;
    }
    return NULL;
}

/*
 * The big libraries' kernels seldom overrun, and in a pool nearly every step gives one of them a
 * neighbour. So only other kernels count. A buffer that has just been filled holds what was put
 * there.
 */
static struct overrun find_overrun(const struct guilty_buffer *buffer)
{
    struct incident_index *index = buffer->suspect->index;
    size_t tried = 0;
    for (size_t i = index_position(index, buffer->suspect->operation); i-- > 0;) {
        struct work other = work_of(index, &index->incident->recent.items[i], NULL);
        struct argument argument;
        if (other.operation->entered_ns < buffer->since_ns || tried == MAX_LAUNCHES_TRIED ||
            (was_given(&other, buffer->address, buffer->size, &argument) &&
             argument_is_surely_pointer(&argument)))
            break;
        if (other.signature->kind != GTRACE_KIND_LAUNCH ||
            launch_is_vendors(index->dictionary, other.signature))
            continue;
        tried++;
        const struct trace_tensor *neighbour = neighbour_given(buffer, &other);
        if (neighbour)
            return (struct overrun){other, neighbour};
    }
    return (struct overrun){0};
}

void overrun_find(const struct work *work, const struct trace_values *guilty,
                  finding_list *findings, struct arena *arena)
{
    struct guilty_buffer buffer;
    if (!values_are_nonsense(guilty) || !locate(&buffer, work, guilty->address) || !buffer.tensor)
        return;
    struct overrun overrun = find_overrun(&buffer);
    if (!overrun.neighbour)
        return;
    const char *text =
        words_format(arena,
                     "%s lies right %s one that was made%s. Since its last use, %s was given that "
                     "neighbour, and may have overwritten it by writing out of bounds.",
                     words_capital(arena, argument_target(work, &buffer.argument, arena)),
                     overrun.neighbour->address > buffer.address ? "before" : "after",
                     site_at(arena, work->index->dictionary, overrun.neighbour->site),
                     work_words(&overrun.writer, arena));
    struct finding *finding = finding_add(findings, FINDING_OVERRUN, true, text, arena);
    if (!finding)
        return;
    argument_tag(&buffer.argument, finding);
    finding_add_work(finding, "writer", &overrun.writer, arena);
}
