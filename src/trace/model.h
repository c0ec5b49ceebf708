/*
 * What a trace holds, as plain structs. The recorder fills them in, the codec stores them, and
 * analysis reads them.
 *
 * Times are nanoseconds on the monotonic clock since tracing began; 0 means never. A field named
 * after a dictionary table is an id in it: its index plus one, or 0 for none. Any string may be
 * NULL, and is raw text from the traced program.
 */
#ifndef GTRACE_TRACE_MODEL_H
#define GTRACE_TRACE_MODEL_H

#include "support/array.h"

#include <gtrace/format.h>
#include <stdbool.h>
#include <stdint.h>

/* Samples are taken at the multiples of this, and each stands for the time until the next. */
#define TRACE_TICK_NS UINT64_C(1000000)
/* A call that takes this long did more than enqueue: it waited, copied or allocated. */
#define TRACE_BLOCKED_NS UINT64_C(50000)

/* The driver gives a bad global access's address only as a multiple of this. */
#define TRACE_FAULT_PAGE UINT64_C(4096)

enum {
    TRACE_MAX_DIMENSIONS = 6 /* a tensor with more has no shape */
};

typedef ARRAY(uint8_t) trace_bytes;
typedef ARRAY(uint32_t) trace_ids;
typedef ARRAY(const char *) trace_strings;

struct trace_module {
    const char *path;
    trace_bytes build_id;
};

/* A Python frame has no module. A native one has names only where the recorder looked them up. */
struct trace_frame {
    uint32_t module;
    uint64_t address;     /* the return address, as an address in the module's ELF file */
    const char *function; /* mangled, if native */
    const char *file;
    uint32_t line;
    const char *source; /* the text of that line, kept in incidents */
};

/* Where a call came from. Frames are innermost first. */
struct trace_site {
    trace_ids python;
    trace_ids native;
    uint32_t lender_tid;   /* nonzero: the Python frames are borrowed from this waiting thread */
    uint32_t lender_count; /* how many threads were waiting and could have lent theirs */
    uint32_t forward;      /* for backward work: the site that made its autograd node */
    /* For a compiled kernel: what it was made from, as far as the compiler tells. */
    const char *operators; /* "embedding, add" */
    trace_ids sources;     /* sites that have only Python frames */
};

struct trace_parameter {
    uint32_t offset;
    uint32_t size;
};

struct trace_kernel {
    const char *name;                         /* mangled */
    ARRAY(struct trace_parameter) parameters; /* empty when the driver does not tell */
    uint32_t assertion;                       /* enum gtrace_assertion */
    bool launches_kernels;                    /* from the GPU; it ends only when they have */
    uint32_t code;  /* the number of the cubin that holds it; 0 when that is not known */
    uint32_t match; /* enum gtrace_match, in a fault */
};

struct trace_thread {
    uint32_t tid;
    const char *name;
};

struct trace_stream {
    uint32_t number; /* CUPTI's id, which other profilers show too. Never reused in a process */
    uint32_t flags;  /* enum gtrace_stream_flag */
};

/* All that repeats from one event to the next. */
struct trace_signature {
    uint32_t kind;    /* enum gtrace_kind */
    uint32_t subject; /* the kind of work that a SAMPLE, SPAN or BLOCKED is about */
    uint32_t flags;   /* enum gtrace_flag */
    uint32_t memory;  /* enum gtrace_memory */
    uint32_t value_count;
    uint32_t unreadable; /* set by a reader: lost to damage, or of a kind newer than the reader */
    const char *call;    /* the driver function */
    const char *label;   /* NVTX range: a RANGE's own, or the innermost around a SPAN's launch */
    uint32_t kernel;
    uint32_t site;
    uint32_t thread;
    uint32_t stream;
    uint32_t context; /* numbered from 1, never reused; 0 when there is none */
    uint32_t device;  /* CUDA ordinal */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];   /* all 0 unless the launch gave one */
    uint32_t shared_bytes; /* dynamic; for a SPAN, static too */
    uint32_t registers;    /* SPAN only */
    uint32_t occupancy;    /* SPAN only: theoretical, in 0.01% */
};

/* Whether an allocation of this kind and with these flags counts as the process's GPU memory. */
static inline bool trace_takes_gpu_memory(uint32_t memory, uint32_t flags)
{
    return memory == GTRACE_MEMORY_DEVICE || memory == GTRACE_MEMORY_MANAGED ||
           memory == GTRACE_MEMORY_POOL ||
           memory == (flags & GTRACE_FLAG_COUNTS_BY_HANDLE ? GTRACE_MEMORY_PHYSICAL
                                                           : GTRACE_MEMORY_MAPPED);
}

struct trace_dictionary {
    ARRAY(struct trace_module) modules;
    ARRAY(struct trace_frame) frames;
    ARRAY(struct trace_site) sites;
    ARRAY(struct trace_kernel) kernels;
    ARRAY(struct trace_thread) threads;
    ARRAY(struct trace_stream) streams;
    ARRAY(struct trace_signature) signatures;
};

/* The values that enum gtrace_kind lists, by position and by name. */
#define TRACE_VALUES                                                                               \
    union {                                                                                        \
        uint64_t values[GTRACE_MAX_VALUES];                                                        \
        struct {                                                                                   \
            uint64_t number, graph, replay;                                                        \
        } launch;                                                                                  \
        struct {                                                                                   \
            uint64_t address, bytes, source, copies;                                               \
        } memory;                                                                                  \
        struct {                                                                                   \
            uint64_t address, bytes, value, element_bytes;                                         \
        } fill;                                                                                    \
        struct {                                                                                   \
            uint64_t blocked_us, event_handle;                                                     \
        } sync;                                                                                    \
        struct {                                                                                   \
            uint64_t code, bytes;                                                                  \
        } error;                                                                                   \
        struct {                                                                                   \
            uint64_t ns, launch, delay_ns, start_offset_ns;                                        \
        } span;                                                                                    \
        struct {                                                                                   \
            uint64_t sm, tensor, dram;                                                             \
        } utilization;                                                                             \
        struct {                                                                                   \
            uint64_t ns, sm, dram, occupancy;                                                      \
        } counters;                                                                                \
        struct {                                                                                   \
            uint64_t held_us, queued_us;                                                           \
        } sample;                                                                                  \
        uint64_t event_handle;                                                                     \
        uint64_t blocked_us;                                                                       \
        uint64_t shared_us;                                                                        \
        uint64_t range_ns;                                                                         \
    }

/* Events are stored in the order in which their calls returned, with times cut to microseconds. */
struct trace_event {
    uint64_t time_ns; /* when the call began */
    uint32_t signature;
    TRACE_VALUES;
};

/* Since tracing began, lost and trimmed events included. */
struct trace_counts {
    uint64_t launches; /* kernels and graph replays that were enqueued; not captured or refused */
    uint64_t replays;
    uint64_t collectives; /* launches of NCCL kernels */
    uint64_t copies;
    uint64_t memsets;
    uint64_t syncs;
    uint64_t allocations;
    uint64_t frees;
    uint64_t errors;
    uint64_t events;
    uint64_t lost;
};

struct trace_device {
    uint32_t ordinal;
    uint32_t physical_number; /* nvidia-smi's index plus one; 0 when unknown */
    const char *name;
    const char *uuid; /* "GPU-..." */
    const char *pci_address;
    const char *driver_version;
    uint64_t total_bytes;
    bool reads_pageable_memory; /* HMM or ATS: a plain host pointer can be legal */
    uint64_t peers;             /* bit N: access to ordinal N's memory was enabled */
    uint32_t architecture;      /* 90 for sm_90; 0 when unknown */
    uint64_t stack_limit;       /* of a thread, and of the heap; 0 unless the program set them */
    uint64_t heap_limit;
};

struct trace_note {
    uint32_t kind;           /* enum gtrace_note_kind */
    uint32_t counters_error; /* the CUptiResult that ended the hardware counters, or 0 */
    uint64_t time_ns;
    const char *text;
    const char *remedy;
};

/* The first block of a trace. */
struct trace_process {
    const char *gtrace_version;
    uint32_t pid;
    uint32_t parent_pid;
    uint64_t start_ticks; /* field 22 of /proc/PID/stat, which tells a reused pid from this one */
    const char *host;
    const char *directory;
    trace_strings command;
    trace_strings environment; /* NAME=value: CUDA, rank and gtrace settings only */
    const char *job;
    bool ranked;
    uint32_t rank;
    uint32_t world_size;
    uint64_t started_unix_ns;
    uint64_t clock_error_ns; /* the kernel's bound on the wall clock's error; 0 when unknown */
    uint32_t markers;        /* enum gtrace_markers */
    uint32_t tier_asked;     /* enum gtrace_tier */
    uint64_t max_size;
    const char
        *lineage; /* names the topmost traced ancestor, or this process: one start of a program */
    bool job_reusable; /* the job id is a launcher's, and an earlier run may have had it too */
    uint64_t blocked_from_ns; /* calls this long have a BLOCKED event; 0 in older releases */
    uint64_t age_ns;          /* of the process, when CUDA started and so tracing began */
};

/* The oldest segments, which were dropped to keep the file within its limit. */
struct trace_trim {
    uint64_t events;
    uint64_t until_ns; /* the events that remain were written after this */
    uint64_t bytes;
};

struct trace_allocation {
    uint64_t address;
    uint64_t size;
    uint32_t signature; /* of the ALLOC: memory kind, device, stream, thread and site */
    uint64_t time_ns;
    uint32_t freed_by; /* the FREE's signature; 0 while it is live */
    uint64_t freed_ns; /* when the freeing call returned */
};

/* Running totals for one kernel, or one kind of other work, from one site. */
struct trace_total {
    uint32_t kind;
    uint32_t kernel;
    uint32_t site; /* kernel and site are 0 in the row for what did not fit in the table */
    uint64_t calls;
    uint64_t sampled_ns;
    uint64_t spans;
    uint64_t span_ns;
};

/* One call failing with one code from one site. */
struct trace_error_total {
    uint32_t signature;
    uint32_t code;
    uint64_t bytes; /* asked for by the latest */
    uint64_t count;
    uint64_t first_ns;
    uint64_t last_ns;
};

/* The call of an ERROR that stands for a forked child's. Its site is that of the fork. */
#define TRACE_FORK_CALL "fork"
/* That of an ERROR for a launch that the runtime failed with no call of the driver. */
#define TRACE_RUNTIME_LAUNCH_CALL "cudaLaunchKernel"

/* More about the first time that one call failed with one code from one site. */
struct trace_error_detail {
    uint32_t signature;
    uint32_t code;
    const char *explanation; /* the driver's own */
    uint32_t capture;        /* the signature of the call that began the capture that it broke */

    /* For a launch with too many threads for its registers. */
    uint32_t max_threads;
    uint32_t registers;

    /* For code that does not fit the GPU. */
    const char *kernel;           /* mangled */
    const char *library;          /* the file that holds it */
    const char *architectures;    /* "sm_75, compute_80" */
    uint32_t needed_architecture; /* 90 for sm_90 */
};

/* A line that read a float scalar back from the GPU, and got NaN. */
struct trace_nan_read {
    uint32_t signature; /* of the copy */
    uint64_t first;     /* which of its reads was the first to be NaN, from 1 */
    uint64_t first_ns;
    uint64_t reads;
    uint64_t nans;
};

/* The launch, copy or memset behind which the watch first saw the NaN that came to matter. */
struct trace_nan_origin {
    uint32_t harm; /* enum gtrace_harm; 0 if there is none */
    uint32_t signature;
    uint64_t turn;    /* of its kernel from its stack, from 1 */
    uint64_t step;    /* of the optimizer, from 1; 0 if none had been seen */
    bool is_doubtful; /* it may have been given the NaN, by work that was not checked */
};

/* All that is known of NaNs so far. The last one in a trace is the one that counts. */
struct trace_nans {
    ARRAY(struct trace_nan_read) reads; /* the earliest first */
    struct trace_nan_origin origin;
    bool was_watched;
};

/* The tensors that a framework's own allocator gave to one site on one device. */
struct trace_tensor_total {
    uint32_t site; /* 0 for those with no stack, and those that did not fit in the table */
    uint32_t device;
    uint64_t bytes;
    uint64_t count;
    uint64_t bytes_at_peak;
    uint64_t bytes_at_refusal; /* when an allocation last failed */
    uint64_t count_at_refusal;
    uint64_t growth_per_second; /* nonzero only if it grew steadily */
};

/* All tensors, since tracing began. The last one in a trace is the one that counts. */
struct trace_census {
    uint64_t peak_bytes; /* 0 in a batch that has no census */
    uint64_t peak_ns;
    uint64_t growth_per_second;
    ARRAY(struct trace_tensor_total) totals;
};

/* What came before a segment, so that the segment can be read without the earlier ones. */
struct trace_checkpoint {
    uint64_t events_before;
    ARRAY(struct trace_allocation) allocations; /* live; may run a little ahead of the events */
    ARRAY(struct trace_total) totals;
    ARRAY(struct trace_error_total) errors;
};

/* A process's place in one of NCCL's communicators. */
struct trace_membership {
    uint64_t communicator; /* the same in all its ranks; 0 holds the calls that create one */
    uint32_t rank;
    uint32_t size;        /* 0 when this and the rank are unknown */
    uint64_t split_order; /* nonzero after a split, whose ranks are in the order of this */
};

/* A call of NCCL. It must match the one with the same sequence number in its peers. */
struct trace_collective {
    const char *name;
    uint64_t sequence; /* from 1. Sends to and receives from each peer are numbered apart */
    uint64_t bytes;
    uint32_t peer; /* of a send or a receive, plus one */
    uint32_t root; /* plus one */
    uint32_t site;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t group;   /* the same for calls that are launched together */
    uint64_t held_ns; /* for how long NCCL had held the thread; 0 if it had returned */
};

struct trace_communicator {
    struct trace_membership membership;
    ARRAY(struct trace_collective)
    calls; /* the latest of each sequence, and perhaps earlier ones */
};

typedef ARRAY(struct trace_communicator) trace_communicators;

/* The state of the run as a batch was written. */
struct trace_status {
    uint64_t time_ns;
    struct trace_counts counts;
    uint64_t peak_device_bytes;
    uint64_t peak_ns;
    uint32_t tier;       /* enum gtrace_tier: the one given */
    bool ended;          /* the process exited normally */
    uint64_t unfinished; /* operations never seen to finish: at exit, or as their context ended */
    struct trace_membership world; /* in the first of its largest communicators */
    uint32_t exit_status;          /* plus one */
    uint64_t nan_ns;               /* when the first NaN that matters was seen */
};

/* An operation in an incident, with full times. */
struct trace_operation {
    uint64_t id; /* the same operation has the same id in every list of an incident */
    uint32_t signature;
    TRACE_VALUES;
    uint64_t entered_ns;
    uint64_t returned_ns;  /* taken after its mark was enqueued; 0 while the call is in flight */
    trace_bytes arguments; /* a launch's parameter bytes; empty once they have left the ring */
    uint32_t novelty;      /* enum gtrace_novelty */
    uint32_t graph;        /* a replay's index in the incident's graphs, plus one */
};

/*
 * The operations of one stream that were not seen to finish: first those that returned, in the
 * order of their marks, and then the calls in flight. A mark is an event or a memory write that
 * follows its operation, so:
 *   - when a mark is reached, its operation and all before it in this list have finished;
 *   - while X's mark is not reached, no operation of the stream that was entered after X returned
 *     has started, unless it is PROGRAMMATIC or follows from one that is.
 * Waits and host functions have marks too, so a stream that is held up by one has it first.
 */
struct trace_progress {
    uint32_t stream;
    uint32_t context;
    ARRAY(struct trace_operation) pending;
    /*
     * The frontier is the mark of pending[frontier]; operations before it have no mark of their
     * own. seen_pending_ns was stamped before the last query that found it not reached.
     */
    uint32_t frontier;
    uint64_t seen_pending_ns;
    bool read_from_memory;     /* the frontier was read from a memory marker after the failure */
    uint64_t stalled_since_ns; /* when the frontier was first seen where it is */
    uint64_t dropped;          /* unfinished operations that are missing from the list */
};

/* Child graphs are flattened: the child node is an ORDERING node that follows its own nodes. */
struct trace_node {
    uint32_t signature; /* kind, kernel, shape, and the site that captured or added it */
    uint32_t number;    /* from 1, among the nodes that do work, in the order they were added */
    uint64_t values[GTRACE_MAX_VALUES];
    trace_bytes arguments;
    trace_ids after;          /* indices of the nodes that it follows, all lower than its own */
    trace_ids beside;         /* likewise, over programmatic edges: these may still be running */
    trace_ids launched_after; /* likewise, over launch-order edges: these may also outlast it */
    bool marked;              /* a marker follows it, and precedes all that follows it */
    bool reached;             /* that marker ran, in the replay replays_begun */
    bool disabled;
    uint64_t captured_ns; /* when it was captured or added */
    uint64_t capture_ns;  /* when that capture began, if a framework's tensors were seen */
};

/*
 * An executable graph as one replay ran it. Replays of a graph never overlap. In a marked graph
 * an opening marker precedes every node and counts the replays, so an earlier replay than
 * replays_begun has finished and a later one has not started. This is read from memory after the
 * failure and cannot be stale.
 */
struct trace_graph {
    ARRAY(struct trace_node) nodes; /* empty when the nodes are unknown */
    bool marked;
    const char *unmarked_because;
    uint64_t replays_begun;
    uint64_t built_ns;
    bool markable;          /* a marker could have followed every node, had the settings asked */
    bool device_launchable; /* a kernel of any replay may have launched it, unseen */
};

/* A range of addresses: a line of /proc/self/maps, GPU memory, or a variable and its name. */
struct trace_mapping {
    uint64_t start;
    uint64_t end;
    bool readable;
    const char *path;
};

typedef ARRAY(struct trace_mapping) trace_mappings;

struct trace_thread_state {
    uint32_t thread;
    struct trace_operation last; /* its call in flight, or else its latest; signature 0 if none */
    bool chose_device;           /* it made a context current other than by the runtime's default */
};

/* Where a Python thread stood. */
struct trace_stack {
    uint32_t thread;
    uint32_t site;
    uint32_t wait; /* enum gtrace_wait */
    bool leads;    /* it gave the GPU work last, or waits for the thread that did */
};

struct trace_exception {
    const char *type;    /* NULL if there was none */
    const char *message; /* the start of its first text argument, redacted */
    uint32_t site;       /* its traceback */
    uint64_t time_ns;    /* when Python began to exit */
};

/* From NVML, at the failure. */
struct trace_health {
    uint32_t device;
    uint32_t celsius; /* 0 when unknown */
    trace_ids xids;   /* from any process on this GPU, shortly before and after the failure */
    uint64_t corrected_errors;
    uint64_t uncorrected_errors;
    uint64_t remapped_rows;
    bool has_ecc;
    bool has_rows;
    bool remap_pending;
    bool remap_failed;

    /* The readings above run from the driver's load. These were taken at the GPU's first use. */
    bool has_baseline;
    bool earlier_remap_pending;
    bool earlier_remap_failed;
    uint64_t earlier_uncorrected_errors;
};

/* The driver's own record of the access that faulted. */
struct trace_fault {
    uint32_t kind;    /* enum gtrace_fault */
    uint32_t access;  /* enum gtrace_access */
    uint64_t address; /* in shared memory, an offset that counts what the driver reserves there */
    uint64_t pc;      /* the instruction's address; 0 for a page */

    /* If a kernel's code is that around the instruction. Several may have the same. */
    uint32_t kernel;
    uint64_t offset;
    uint64_t static_shared_bytes; /* with what the driver reserves, if the kernel has any */
};

/* The first message that the driver printed for a device-side assert. */
struct trace_assertion {
    const char *condition; /* NULL if there was none */
    const char *file;
    uint32_t line;
    const char *function;
    uint32_t block[3];
    uint32_t thread[3];
    uint64_t threads; /* for how many it printed this assertion */
    uint64_t others;  /* its messages for other assertions */
};

/* What a framework made in a block. A view has no block, so this is its base. */
struct trace_layout {
    uint64_t bytes;   /* that it takes of the block; 0 when unknown */
    const char *type; /* "bfloat16"; NULL when this or the shape is unknown */
    uint32_t element; /* enum gtrace_element; unknown for a type that gtrace cannot read */
    trace_ids shape;
    trace_ids order; /* its dimensions as they lie in memory, outermost first; empty if in order */
};

/* A block that a framework's own allocator gave out. Its end may hold no part of the tensor. */
struct trace_tensor {
    uint64_t address;
    uint64_t size;
    uint64_t time_ns;
    uint64_t freed_ns; /* 0 while it is live */
    uint32_t site;
    uint32_t freed_site;
    bool in_capture; /* a graph was being captured, so it is probably in that graph's own pool */
    struct trace_layout layout;
};

/* A value is widened to 64 bits: an integer with its sign, and any other to a double's bits. */
struct trace_outlier {
    uint64_t position;
    uint64_t value;
};

/* What one of a launch's pointers pointed to at the fault. */
struct trace_values {
    uint32_t parameter; /* from 1 */
    uint32_t offset;    /* of the pointer in that parameter */
    bool in_struct;
    uint64_t address;
    uint32_t element; /* enum gtrace_element */
    bool element_is_guess;
    uint32_t resembles; /* a float type, if the kernel's integers look like one */
    uint64_t count;     /* of the elements that were looked at; bytes if their type is unknown */
    bool count_is_guess;
    uint64_t doubtful; /* the last so many may lie past the buffer's end */
    bool cut_short;    /* the buffer goes on, but was not saved or looked at any further */
    bool unwritten;    /* no earlier call was given it, so it may be an output that holds junk */
    bool changed;      /* other work may have written it since the launch read it */

    uint64_t least; /* of those that are finite and no outliers */
    uint64_t greatest;
    uint64_t nans;
    uint64_t infinities;
    uint64_t outlier_count;               /* the two above included */
    ARRAY(struct trace_outlier) outliers; /* the first few */
    trace_bytes whole;                    /* a small buffer of integers, as it is in memory */

    bool is_harmless;           /* its outliers cannot have caused this error */
    struct trace_layout layout; /* of the tensor, if its elements are these */
    uint64_t first;             /* the position in that tensor of the first that was looked at */
};

/* Where a kernel failed. Only a rerun's core dump gives the block and the threads. */
struct trace_instruction {
    const char *exception; /* NULL if nothing here is known */
    bool is_trap;
    const char *function; /* mangled */
    uint64_t offset;      /* in that function */
    uint32_t threads;     /* that stood in the failed warp; 0 if it had ended, and is unknown */
    uint32_t block[3];
    uint32_t thread[3];               /* the first of them */
    ARRAY(struct trace_frame) frames; /* inlined calls, innermost first; none without line info */
};

struct trace_attempt {
    uint32_t outcome; /* enum gtrace_outcome */
    uint32_t error;   /* if it failed */
    bool elsewhere;   /* the driver recorded another page or instruction than the job's */
};

/* What the post-mortem learned of one launch or graph node. */
struct trace_rerun {
    uint64_t operation; /* its id */
    uint32_t node;      /* index in the operation's graph, plus one */
    /* Why it is not replayable, or NULL. If it was run even so, zeros stood in for what is missing.
     */
    const char *obstacle;
    struct trace_attempt alone;
    struct trace_attempt in_order;    /* after the other suspects of its stream that precede it */
    struct trace_assertion assertion; /* what it printed when alone */
    struct trace_instruction instruction;
    ARRAY(struct trace_values) values;
    bool exceeds_capsule; /* it needs memory that was read from the job, but not kept */
};

/* A launch, a copy or a memset on a bad value's way. */
struct trace_link {
    uint32_t signature; /* its own, or its node's */
    uint64_t distance;  /* 1 for the last work before the failed kernel, and so on */
};

/* Where the failed kernel's bad value came from, as running earlier work again showed. */
struct trace_origin {
    uint32_t kind;      /* enum gtrace_origin */
    uint32_t limit;     /* enum gtrace_limit */
    uint64_t operation; /* these two name the failed kernel, as in struct trace_rerun */
    uint32_t node;
    /* The work that made, uploaded or last had the value; then some that computed its input. */
    ARRAY(struct trace_link) links;
    ARRAY(struct trace_values) inputs; /* of the first of those */
    struct trace_values result;        /* where the value first was. Its outliers are that value */
    uint32_t site;                     /* that made the result's tensor, and when */
    uint64_t time_ns;
    struct trace_values checked; /* what the failed kernel's flag was computed from */
    bool is_inferred;   /* an upload's bytes were not kept, and its tensor's stand for them */
    bool is_optimizers; /* an optimizer updates that tensor */
    uint64_t turns;     /* how often the failed kernel had run from its line since then */
    uint64_t matched;   /* tensors that came out as they are in the job's memory */
};

struct trace_postmortem {
    const char *policy;  /* the setting that applied, in words; NULL from the first release */
    const char *trouble; /* why it did not start or did not finish, or NULL */
    const char *capsule; /* an absolute path, or NULL */
    uint64_t capsule_bytes;
    const char *unkept; /* why there is no capsule */
    ARRAY(struct trace_rerun) reruns;
    struct trace_instruction instruction; /* the job's own, with its source lines */
    bool lacked_room; /* the GPU was too full for the reruns, so they may work once the job ends */
    struct trace_origin origin;
};

/* The first bytes of a copy from the host, as they were at its call. */
struct trace_upload {
    uint64_t operation; /* its id */
    trace_bytes bytes;
};

/*
 * A failure, with all that is needed to explain it. It is written again as more is learned, and
 * the last one in a trace is the one that counts.
 */
struct trace_incident {
    uint32_t kind; /* enum gtrace_incident_kind */
    uint64_t time_ns;
    uint64_t withdrawn_ns; /* the hang moved on or the signal was survived; the rest is empty */
    struct trace_dictionary dictionary;
    struct trace_counts counts;
    ARRAY(struct trace_device) devices;

    uint32_t error;   /* a fault's CUresult */
    uint32_t context; /* where it was first seen */
    uint32_t device;
    struct trace_assertion assertion;
    uint64_t printed_ns;  /* when the driver began to print that */
    uint64_t recovery_ns; /* when the driver began to handle the fault, which can take 0.4 s */
    struct trace_fault fault;
    bool shared_server; /* under MPS, where another process's fault ends this one's work */
    const char *unrecognised_call;      /* may have enqueued work that is in no list */
    struct trace_operation reported_by; /* the application's first failing call; an ERROR */
    uint64_t launches_when_reported;    /* the number of the latest launch at that call */

    bool suits_memory_markers; /* the program had few enough streams for them */

    uint64_t hang_threshold_ns;
    uint64_t unwatched_ns; /* at a hang or a stall: for how long the watcher had been kept away */

    uint32_t signal; /* of a crash, or of the abort that followed a fault */
    uint64_t signal_address;
    uint32_t signal_thread;
    uint32_t signal_site;

    ARRAY(struct trace_progress) streams; /* of every context; only those with pending work */
    ARRAY(struct trace_graph) graphs;
    /*
     * The latest calls that returned, oldest first. None is missing between the first and the
     * last. One that is in no pending list has finished.
     */
    ARRAY(struct trace_operation) recent;
    ARRAY(struct trace_allocation) allocations; /* live, and the latest freed */
    trace_mappings mappings;                    /* the host's */
    trace_mappings ranges; /* of a fault: what the GPUs could reach, in rising order */
    ARRAY(struct trace_thread_state) threads;
    ARRAY(struct trace_health) health;

    ARRAY(struct trace_tensor) tensors; /* of a fault: live, and the latest freed */
    uint64_t tensors_since_ns;          /* none that was freed after this time is missing */
    uint64_t captured_tensors_since_ns; /* the same for those that were made in a capture */
    trace_mappings variables;           /* of modules: those that the program looked up */
    uint64_t last_texture;              /* the highest handle of a texture or a surface */
    struct trace_postmortem postmortem;
    trace_communicators communicators;
    uint64_t collectives_since_ns; /* from this time on, none of their calls is missing */
    uint64_t cancelled_ns;         /* of a hang: when the program aborted a communicator */

    ARRAY(struct trace_stack) stacks;
    uint64_t
        quiet_since_ns; /* the end of the last CUDA call; 0 while the leading thread is in one */
    struct trace_exception exception;

    /* The program's own data, so they go to the helper and the capsule, and never into a trace. */
    ARRAY(struct trace_upload) uploads;
};

#endif
