/* The on-disk layout of a gtrace trace. gtrace-format(5) describes it. Numbers never change. */
#ifndef GTRACE_FORMAT_H
#define GTRACE_FORMAT_H

#define GTRACE_FORMAT_VERSION 1

/*
 * A trace is a zstd stream. Each frame has a checksum and holds one block, and an index follows it.
 * Unpacked, a trace is the blocks alone. Numbers of fixed size are little-endian.
 *
 * A block is a header and a payload:
 *
 *     offset  size
 *      0       6   GTRACE_BLOCK_MAGIC
 *      6       1   GTRACE_FORMAT_VERSION
 *      7       1   enum gtrace_block; a reader skips those that it does not know
 *      8       4   the size of the payload
 *     12       4   CRC-32 of the bytes above and the payload, which guards an unpacked trace
 *
 * The payload is a record: a run of fields, each a varint (LEB128) key and a value. The key is
 * tag * 2 before a varint, and tag * 2 + 1 before a varint length and that many bytes. A field that
 * is zero or empty is left out, and a reader skips tags that it does not know.
 */
#define GTRACE_BLOCK_MAGIC "\x89GTRC\n"
#define GTRACE_BLOCK_MAGIC_SIZE 6
#define GTRACE_BLOCK_HEADER_SIZE 16

enum gtrace_block {
    GTRACE_BLOCK_PROCESS = 1,  /* always the first */
    GTRACE_BLOCK_BATCH = 2,    /* up to a second of events */
    GTRACE_BLOCK_INCIDENT = 3, /* a failure; the last one counts */
    GTRACE_BLOCK_TRIM = 4,     /* the second, if old batches were dropped */
};

/*
 * An index is a skippable zstd frame. Its distances lead back from its own first byte to the first
 * byte of a frame, and are 0 when there is no such frame.
 *
 *     offset  size
 *      0       4   GTRACE_INDEX_MAGIC
 *      4       4   GTRACE_INDEX_SIZE - 8
 *      8       8   distance to the last batch that starts a segment
 *     16       8   distance to the last batch
 *     24       8   distance to the last incident
 *     32       4   GTRACE_INDEX_FAILURE, or 0
 *     36       4   CRC-32 of the bytes above
 */
#define GTRACE_INDEX_MAGIC 0x184D2A57U
#define GTRACE_INDEX_SIZE 40
#define GTRACE_INDEX_FAILURE 1U /* the last incident is a failure, and was not withdrawn */

/* A reader takes a block beyond these limits for damage. */
#define GTRACE_MAX_BLOCK_SIZE (64U << 20) /* of a payload */
#define GTRACE_MAX_ENTRIES (1U << 22)     /* in one table of a dictionary */
#define GTRACE_MAX_VALUES 4               /* of an event */

/* What an event is. The comments list its values, in order. */
enum gtrace_kind {
    GTRACE_KIND_UNKNOWN = 0,       /* an enqueue that gtrace cannot describe; it may fault */
    GTRACE_KIND_LAUNCH = 1,        /* launch number */
    GTRACE_KIND_GRAPH_LAUNCH = 2,  /* launch number, graph number, replay (from 1) */
    GTRACE_KIND_COPY = 3,          /* destination, bytes, source, copies in the batch */
    GTRACE_KIND_MEMSET = 4,        /* destination, bytes; in an incident also value, element size */
    GTRACE_KIND_PREFETCH = 5,      /* address, bytes */
    GTRACE_KIND_WRITE_VALUE = 6,   /* address; also a batch of stream memory operations */
    GTRACE_KIND_WAIT_VALUE = 7,    /* address */
    GTRACE_KIND_HOST_FUNCTION = 8, /* none */
    GTRACE_KIND_WAIT_EVENT = 9,    /* event handle; 0 for an external semaphore */
    GTRACE_KIND_RECORD_EVENT = 10, /* event handle; 0 for an external semaphore */
    GTRACE_KIND_SYNC_EVENT = 11,   /* microseconds blocked, event handle */
    GTRACE_KIND_SYNC_STREAM = 12,  /* microseconds blocked */
    GTRACE_KIND_SYNC_CONTEXT = 13, /* microseconds blocked */
    GTRACE_KIND_ALLOC = 14,        /* address, bytes */
    GTRACE_KIND_FREE = 15,         /* address, bytes */
    GTRACE_KIND_ERROR = 16,        /* CUresult, bytes asked for by a failed allocation */
    GTRACE_KIND_SAMPLE = 17,       /* estimated microseconds that the subject held its stream, and
                                      microseconds from its enqueueing to the first of them */
    GTRACE_KIND_SPAN = 18,         /* ns on the GPU, launch number or 0, ns from the host call to
                                      the start, ns to add to the event's time to get the start */
    GTRACE_KIND_RANGE = 19,        /* ns that the NVTX range in the label lasted */
    GTRACE_KIND_UTILIZATION = 20,  /* device-wide SM, tensor and DRAM use, in 0.01% */
    GTRACE_KIND_COUNTERS = 21,     /* ns on the GPU; SM throughput, DRAM throughput and achieved
                                      occupancy, in 0.01% */
    GTRACE_KIND_ORDERING = 22,     /* none: a step that only orders others and cannot fault */
    GTRACE_KIND_CALL = 23,         /* none: any other driver call, as a thread's current call */
    GTRACE_KIND_BLOCKED = 24,      /* microseconds that the subject's call, which is the event
                                      before this, kept its thread */
    GTRACE_KIND_HOST = 25,         /* none: where the launching thread stood, between two calls or
                                      in the driver call that the signature names */
    GTRACE_KIND_SHARED = 26,       /* microseconds, until now, in which another process was taken
                                      to be using one of the GPUs */
};

/* Bits of a signature's flags. */
enum gtrace_flag {
    GTRACE_FLAG_CAPTURED = 1 << 0,     /* went into a graph under capture and did not run */
    GTRACE_FLAG_PROGRAMMATIC = 1 << 1, /* may start before the kernel ahead of it has ended */
    GTRACE_FLAG_COOPERATIVE = 1 << 2,
    GTRACE_FLAG_QUERY = 1 << 3,      /* a SYNC_ kind that was a query, and found the work done */
    GTRACE_FLAG_BLOCKING = 1 << 4,   /* the stream's earlier work was done when it returned */
    GTRACE_FLAG_GRAPH_NODE = 1 << 5, /* a node of a replay; the site is where it was captured */
    GTRACE_FLAG_CLUSTER = 1 << 6,
    GTRACE_FLAG_LINEAR = 1 << 7, /* a copy or memset of one row, which its values describe */
    /* Of MAPPED and PHYSICAL memory: it is the handle that counts as GPU memory, and no mapping. */
    GTRACE_FLAG_COUNTS_BY_HANDLE = 1 << 8,
};

enum gtrace_memory {
    GTRACE_MEMORY_NONE = 0,
    GTRACE_MEMORY_DEVICE = 1,
    GTRACE_MEMORY_PINNED = 2,
    GTRACE_MEMORY_REGISTERED = 3,
    GTRACE_MEMORY_MANAGED = 4,
    GTRACE_MEMORY_POOL = 5,     /* stream-ordered: it is live from and until a place in a stream */
    GTRACE_MEMORY_MAPPED = 6,   /* a range of cuMemMap, of this process's own memory */
    GTRACE_MEMORY_IPC = 7,      /* another process's, or a multicast range */
    GTRACE_MEMORY_RESERVED = 8, /* addresses only, inside which MAPPED ranges lie */
    GTRACE_MEMORY_PHYSICAL =
        9, /* cuMemCreate: the address is a handle. Freed with its last mapping */
};

enum gtrace_stream_flag {
    GTRACE_STREAM_LEGACY = 1 << 0,
    GTRACE_STREAM_PER_THREAD = 1 << 1,
    GTRACE_STREAM_BLOCKING = 1 << 2, /* known to be ordered with its context's legacy stream */
};

enum gtrace_markers {
    GTRACE_MARKERS_EVENTS = 0,
    GTRACE_MARKERS_MEMORY = 1,
    GTRACE_MARKERS_OFF = 2,
};

enum gtrace_tier {
    GTRACE_TIER_SAMPLED = 0,
    GTRACE_TIER_TIMING = 1,
    GTRACE_TIER_COUNTERS = 2,
};

enum gtrace_incident_kind {
    GTRACE_INCIDENT_FAULT = 1,
    GTRACE_INCIDENT_HANG = 2,
    GTRACE_INCIDENT_CRASH = 3,
    GTRACE_INCIDENT_STALL = 4, /* no failure: the unfinished work, in case the process is killed */
    GTRACE_INCIDENT_QUIET = 5, /* likewise: the threads of a process that makes no CUDA call */
    GTRACE_INCIDENT_EXCEPTION = 6, /* Python is exiting with one that nothing caught */
};

/* What the kernel says that a thread is doing. */
enum gtrace_wait {
    GTRACE_WAIT_UNKNOWN = 0,
    GTRACE_WAIT_NONE = 1, /* it runs */
    GTRACE_WAIT_DISK = 2, /* or in a driver: it cannot be interrupted */
    GTRACE_WAIT_LOCK = 3,
    GTRACE_WAIT_SLEEP = 4,
    GTRACE_WAIT_INPUT = 5,
    GTRACE_WAIT_OUTPUT = 6,
    GTRACE_WAIT_CHILD = 7,
};

/* Only in traces of release 0.1.0: why the watcher's first failing query may have been late. */
enum gtrace_delay {
    GTRACE_DELAY_NONE = 0,
    GTRACE_DELAY_PREEMPTED = 1,
    GTRACE_DELAY_HELD = 2,    /* behind another thread's driver call */
    GTRACE_DELAY_STOPPED = 3, /* the process was stopped, as by SIGSTOP */
    GTRACE_DELAY_PAUSED = 4,  /* a hypervisor took the CPU */
};

enum gtrace_assertion {
    GTRACE_ASSERTION_UNKNOWN = 0,
    GTRACE_ASSERTION_PRESENT = 1,
    GTRACE_ASSERTION_ABSENT = 2,
};

/* What the driver recorded of the access that faulted. */
enum gtrace_fault {
    GTRACE_FAULT_UNKNOWN = 0,
    GTRACE_FAULT_PAGE = 1, /* it gives the page, and no instruction. The others give both exactly */
    GTRACE_FAULT_MISALIGNED = 2,
    GTRACE_FAULT_SHARED = 3,       /* outside the block's shared memory */
    GTRACE_FAULT_LOCAL = 4,        /* outside the thread's stack */
    GTRACE_FAULT_OUT_OF_RANGE = 5, /* outside another kind of memory, or any that there can be */
};

enum gtrace_access {
    GTRACE_ACCESS_UNKNOWN = 0,
    GTRACE_ACCESS_READ = 1,
    GTRACE_ACCESS_WRITE = 2,
    GTRACE_ACCESS_ATOMIC = 3,
};

/* How a kernel's code compares with that around the faulting instruction. */
enum gtrace_match {
    GTRACE_MATCH_UNKNOWN = 0,
    GTRACE_MATCH_SAME = 1,
    GTRACE_MATCH_OTHER = 2,
};

/* Bits: what was new about a launch when it was made. */
enum gtrace_novelty {
    GTRACE_NEW_KERNEL = 1 << 0,
    GTRACE_NEW_SHAPE = 1 << 1,
};

/* How a launch or a graph node fared when it was run again. */
enum gtrace_outcome {
    GTRACE_OUTCOME_NOT_RUN = 0,
    GTRACE_OUTCOME_PASSED = 1,
    GTRACE_OUTCOME_FAILED = 2,
    GTRACE_OUTCOME_TIMED_OUT = 3,
};

/* Where a fault's bad value came from. */
enum gtrace_origin {
    GTRACE_ORIGIN_NONE = 0,
    GTRACE_ORIGIN_MADE = 1,      /* by a kernel or a memset */
    GTRACE_ORIGIN_UPLOADED = 2,  /* from the host */
    GTRACE_ORIGIN_UNWRITTEN = 3, /* it was left in memory that nothing wrote */
    GTRACE_ORIGIN_REFILLED = 4,  /* the host changed a pinned buffer before its copy had run */
    GTRACE_ORIGIN_HELD = 5,      /* it could be followed only as far as a tensor that held it */
};

/* Why a bad value could be followed no further. */
enum gtrace_limit {
    GTRACE_LIMIT_NONE = 0,
    GTRACE_LIMIT_HISTORY = 1,
    GTRACE_LIMIT_OPTIMIZER = 2,
    GTRACE_LIMIT_COLLECTIVE = 3,
    GTRACE_LIMIT_UNKNOWN_WORK = 4, /* the record does not say what some work touched */
    GTRACE_LIMIT_INPUTS = 5,       /* the memory that some work read has been used again */
    GTRACE_LIMIT_DIFFERS = 6,      /* run again, the work gave other results */
    GTRACE_LIMIT_ROOM = 7,
    GTRACE_LIMIT_TIME = 8,
    GTRACE_LIMIT_FAILURE = 9, /* the work, or the process that ran it, failed */
};

/* Where a NaN that the watch followed came to matter. */
enum gtrace_harm {
    GTRACE_HARM_NONE = 0,
    GTRACE_HARM_READ = 1,      /* the program read it back */
    GTRACE_HARM_OPTIMIZER = 2, /* the optimizer wrote it into its tensors */
    GTRACE_HARM_ASSERT = 3,
};

/* The type of a buffer's elements. */
enum gtrace_element {
    GTRACE_ELEMENT_UNKNOWN = 0,
    GTRACE_ELEMENT_INT8 = 1,
    GTRACE_ELEMENT_UINT8 = 2,
    GTRACE_ELEMENT_INT16 = 3,
    GTRACE_ELEMENT_UINT16 = 4,
    GTRACE_ELEMENT_INT32 = 5,
    GTRACE_ELEMENT_UINT32 = 6,
    GTRACE_ELEMENT_INT64 = 7,
    GTRACE_ELEMENT_UINT64 = 8,
    GTRACE_ELEMENT_FLOAT16 = 9,
    GTRACE_ELEMENT_BFLOAT16 = 10,
    GTRACE_ELEMENT_FLOAT32 = 11,
    GTRACE_ELEMENT_FLOAT64 = 12,
};

enum gtrace_note_kind {
    GTRACE_NOTE_GENERAL = 0,
    GTRACE_NOTE_NOT_TRACING = 1, /* no CUDA call is seen from here on, so "clean" cannot be said */
    GTRACE_NOTE_PROFILE = 2,     /* part of the profile is missing */
};

#endif
