#include "analyze/findings/finding.h"

#include "trace/lookup.h"

static const struct {
    const char *name;
    bool accuses;
} kinds[] = {
    [FINDING_FREED_POINTER] = {"freed-pointer", true},
    [FINDING_HOST_POINTER] = {"host-pointer", true},
    [FINDING_NULL_POINTER] = {"null-pointer", true},
    [FINDING_WRONG_DEVICE] = {"wrong-device", true},
    [FINDING_MISALIGNED_POINTER] = {"misaligned-pointer", true},
    [FINDING_WILD_POINTER] = {"wild-pointer", true},
    [FINDING_STREAM_RACE] = {"stream-race", true},
    [FINDING_LATE_COPY] = {"stream-race", true},
    [FINDING_STALE_GRAPH] = {"stale-graph", true},
    [FINDING_OVERRUN] = {"overrun", true},
    [FINDING_ORIGIN] = {"origin", false},
    [FINDING_CHANGED] = {"changed", false},
    [FINDING_SHARED_BUFFER] = {"shared-buffer", false},
    [FINDING_WAITING] = {"waiting", false},
};

const char *finding_kind_name(enum finding_kind kind)
{
    return kinds[kind].name;
}

bool finding_accuses(enum finding_kind kind)
{
    return kinds[kind].accuses;
}

struct finding *finding_add(finding_list *findings, enum finding_kind kind, bool guess,
                            const char *text, struct arena *arena)
{
    struct finding *finding = array_push(arena, findings);
    if (finding)
        *finding = (struct finding){.kind = kind, .guess = guess, .text = text};
    return finding;
}

static struct finding_place place_of(const char *role, const struct trace_dictionary *dictionary,
                                     const struct trace_operation *operation)
{
    const struct trace_signature *call = trace_signature(dictionary, operation->signature);
    return (struct finding_place){
        .role = role,
        .signature = operation->signature,
        .site = call->site,
        .time_ns = operation->entered_ns,
        .launch = trace_kind(call->kind)->numbered ? operation->launch.number : 0,
    };
}

void finding_add_place(struct finding *finding, const char *role,
                       const struct trace_dictionary *dictionary,
                       const struct trace_operation *operation, struct arena *arena)
{
    (void)array_append(arena, &finding->places, place_of(role, dictionary, operation));
}

void finding_add_work(struct finding *finding, const char *role, const struct work *work,
                      struct arena *arena)
{
    struct finding_place place = place_of(role, work->index->dictionary, work->operation);
    if (work->node)
        place.signature = work->node->signature;
    place.site = work->signature->site;
    (void)array_append(arena, &finding->places, place);
}

void finding_add_site(struct finding *finding, const char *role, uint32_t site, uint64_t time_ns,
                      struct arena *arena)
{
    (void)array_append(arena, &finding->places,
                       (struct finding_place){.role = role, .site = site, .time_ns = time_ns});
}

void argument_tag(const struct argument *argument, struct finding *finding)
{
    finding->address = argument->value;
    finding->parameter = argument->parameter;
    finding->offset = (uint32_t)(argument->position - argument->start);
}
