/*
 * How the library and its helper talk. The helper starts with a socket and a file that holds its
 * brief. It asks, and the library reads the job's memory for it.
 */
#ifndef GTRACE_CAPSULE_CHANNEL_H
#define GTRACE_CAPSULE_CHANNEL_H

#include "trace/schema.h"

/* The gtrace command's first argument, when it is the helper. */
#define HELPER_ARGUMENT "--postmortem-helper"

enum {
    HELPER_SOCKET = 3,
    HELPER_BRIEF = 4,
    /* The library has a thread for each, and one more, so that reads that block hold up no news. */
    READ_SLOTS = 7,
};

struct brief {
    const char *gtrace_version; /* both ends must be of one */
    struct trace_incident incident;
    uint32_t markers;   /* enum gtrace_markers */
    const char *driver; /* the job's libcuda */
    const char *stem;   /* of the capsule's path; NULL to keep none */
    uint64_t size_limit;
    uint64_t timeout_ns;
    uint32_t reach;  /* enum kmd_reach */
    bool only_reads; /* another rank of this host runs its suspects again */
};

extern const struct schema brief_schema;

/* Each gets an answer, which has the slot of its question. */
enum message_kind {
    /* These two come with a file, and the bytes go into it at the offset. */
    ASK_DEVICE_MEMORY,
    ASK_HOST_MEMORY,
    ASK_CODE, /* the address is the code's number, and the answer has a file */
    /* These come with a file that holds a struct trace_postmortem. */
    TELL_PROGRESS,
    TELL_END,

    ANSWER_NO,
    ANSWER_YES,
};

struct message {
    uint64_t kind;
    uint64_t slot; /* READ_SLOTS for all but reads */
    uint64_t address;
    uint64_t size;
    uint64_t offset;
};

/* A descriptor is -1 for none. The one that is sent stays open. */
bool channel_send(int socket, const struct message *message, int descriptor);
bool channel_receive(int socket, struct message *message, int *descriptor);

/* A memory file with the encoded record, or -1. */
int record_to_file(const struct schema *schema, const void *record);

/* Fills a zeroed record. False if the file does not hold one. */
bool record_from_file(const struct schema *schema, void *record, int file, struct arena *arena);

#endif
