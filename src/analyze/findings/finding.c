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

void finding_add_place(struct finding *finding, const char *role,
                       const struct trace_dictionary *dictionary,
                       const struct trace_operation *operation, struct arena *arena)
{
    bool numbered = trace_kind(trace_signature(dictionary, operation->signature)->kind)->numbered;
    struct finding_place place = {
        .role = role,
        .signature = operation->signature,
        .time_ns = operation->entered_ns,
        .launch = numbered ? operation->launch.number : 0,
    };
    (void)array_append(arena, &finding->places, place);
}

void word_tag(const struct word *word, struct finding *finding)
{
    finding->address = word->value;
    finding->parameter = word->parameter;
    finding->offset = (uint32_t)(word->position - word->start);
}
