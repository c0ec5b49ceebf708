/* Look-ups into an incident: its memory at a given time, and its operations. Private to analysis.
 */
#ifndef GTRACE_ANALYZE_INCIDENT_INDEX_H
#define GTRACE_ANALYZE_INCIDENT_INDEX_H

#include "trace/model.h"

/* A key, and the position of its owner in one of the incident's arrays. */
struct index_entry {
    uint64_t key;
    size_t position;
};

/* Sorted by key, then by position. */
typedef ARRAY(struct index_entry) index_table;

struct incident_index {
    const struct trace_incident *incident;
    const struct trace_dictionary *dictionary;
    index_table allocations; /* by address; only those that a kernel can touch */
    uint64_t *reach;         /* for each of those, the highest end up to it */
    index_table tensors;     /* by address */
    uint64_t *tensor_reach;
    index_table mappings;    /* by start */
    index_table recent;      /* by id */
    index_table launches;    /* recent ones that finished, by kernel */
    index_table pending;     /* by id; the position is the distance behind the frontier */
    struct site_line *lines; /* a cache, by site */
    size_t steps_left;       /* bounds the searching that one check may do */
};

enum address_class {
    ADDRESS_UNKNOWN, /* perhaps GPU memory that no traced call allocated, such as a global */
    ADDRESS_NULL,
    ADDRESS_LIVE,
    ADDRESS_FREED,
    ADDRESS_HOST,
    ADDRESS_WILD,
};

struct address_facts {
    enum address_class class;
    const struct trace_allocation *allocation; /* if live or freed */
    const struct trace_mapping *mapping;       /* if host */
};

/*
 * Prepares an incident for any number of checks, in O(n log n). NULL when the arena refuses. The
 * index is for one thread at a time, and lives as long as the incident and the arena.
 */
struct incident_index *incident_index_build(const struct trace_incident *incident,
                                            struct arena *arena);

/* Gives the searches that follow a new allowance of steps. Beyond it, addresses are unknown. */
void index_start_check(struct incident_index *index);

/* Takes steps from the allowance. False if too few are left. */
bool index_spend(struct incident_index *index, size_t steps);

/* What the address was for a call made at this time. */
struct address_facts index_address(struct incident_index *index, uint64_t address,
                                   uint64_t time_ns);

/* What was mapped for the GPUs there at the fault, or NULL. */
const struct trace_mapping *index_range(const struct incident_index *index, uint64_t address);

/* Whether a live or freed allocation lies in the range. */
bool index_has_allocation_in(const struct incident_index *index, const struct trace_mapping *range);

/* Whether a live or freed tensor lies in the allocation. */
bool index_has_tensor_in(const struct incident_index *index,
                         const struct trace_allocation *allocation);

/* The framework's block that held the address at this time, or NULL. */
const struct trace_tensor *index_tensor(const struct incident_index *index, uint64_t address,
                                        uint64_t time_ns);

static inline bool tensor_holds(const struct trace_tensor *tensor, uint64_t address)
{
    return address - tensor->address < tensor->size;
}

static inline bool tensor_was_live(const struct trace_tensor *tensor, uint64_t time_ns)
{
    return tensor->time_ns <= time_ns && (!tensor->freed_ns || tensor->freed_ns > time_ns);
}

/* The operation's position in the recent calls, or their count if it is not among them. */
size_t index_position(const struct incident_index *index, const struct trace_operation *operation);

bool index_is_pending(const struct incident_index *index, const struct trace_operation *operation);

/* Whether it had finished, or was at the head of its stream. */
bool index_had_its_turn(const struct incident_index *index,
                        const struct trace_operation *operation);

/* Whether the two sites come down to one line of the user's. */
bool index_same_line(struct incident_index *index, uint32_t site, uint32_t other_site);

enum {
    HISTORY_LENGTH = 128
};

/* Launches of one kernel that were seen to finish, latest first. */
struct launch_history {
    const struct trace_operation *launches[HISTORY_LENGTH];
    size_t count;
};

/* Those that came before the operation and have as many bytes of arguments. */
void index_history(const struct incident_index *index, const struct trace_operation *operation,
                   uint32_t kernel, size_t argument_bytes, struct launch_history *history);

/* The 8 bytes at this offset, or 0 if the arguments end sooner. */
uint64_t argument_at(const trace_bytes *arguments, size_t offset);

/* The address's alignment in bytes, up to the 16 that the widest access needs. */
uint32_t address_alignment(uint64_t address);

/* Whether this kind of memory takes room on a GPU of this process. */
bool memory_is_on_device(uint32_t memory);

/* The incident's device with this ordinal, or NULL. */
const struct trace_device *incident_device(const struct trace_incident *incident, uint32_t ordinal);

#endif
