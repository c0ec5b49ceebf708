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

const char *finding_role_name(enum finding_role role)
{
    static const char *const names[] = {
        [ROLE_ALLOCATED] = "allocated", [ROLE_FREED] = "freed",
        [ROLE_BEFORE] = "before",       [ROLE_AFTER] = "after",
        [ROLE_UNORDERED] = "unordered", [ROLE_LAST_GOOD] = "last good",
        [ROLE_WRITER] = "writer",       [ROLE_REPLAYED] = "replayed",
    };
    return names[role];
}

const struct finding_place *finding_place(const struct finding *finding, enum finding_role role)
{
    array_for_each(place, &finding->places) {
        if (place->role == role)
            return place;
    }
    return NULL;
}

/* A graph's node is placed where it was captured. */
void finding_add_work(struct finding *finding, enum finding_role role, struct work work,
                      struct arena *arena)
{
    const struct trace_operation *operation = work.operation;
    uint32_t kind = trace_signature(work.index->dictionary, operation->signature)->kind;
    struct finding_place place = {
        .role = role,
        .signature = work.node ? work.node->signature : operation->signature,
        .site = work.signature->site,
        .time_ns = operation->entered_ns,
        .launch = trace_kind(kind)->numbered ? operation->launch.number : 0,
        .work = work,
    };
    (void)array_append(arena, &finding->places, place);
}

void finding_add_call(struct finding *finding, enum finding_role role, uint32_t signature,
                      uint64_t time_ns, struct arena *arena)
{
    uint32_t site = trace_signature(finding->work.index->dictionary, signature)->site;
    (void)array_append(arena, &finding->places,
                       (struct finding_place){role, signature, site, .time_ns = time_ns});
}

void finding_add_site(struct finding *finding, enum finding_role role, uint32_t site,
                      uint64_t time_ns, struct arena *arena)
{
    (void)array_append(arena, &finding->places,
                       (struct finding_place){role, .site = site, .time_ns = time_ns});
}
