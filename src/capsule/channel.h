/*
 * How the library and its helper talk. The helper starts with a socket and a file that holds its
 * brief. It asks, and the library answers. Handles to the job's memory travel only this way.
 */
#ifndef GTRACE_CAPSULE_CHANNEL_H
#define GTRACE_CAPSULE_CHANNEL_H

#include "trace/schema.h"

/* The gtrace command's first argument, when it is the helper. */
#define HELPER_ARGUMENT "--postmortem-helper"

enum {
    HELPER_SOCKET = 3,
    HELPER_BRIEF = 4,
    IPC_HANDLE_SIZE = 64,
};

struct brief {
    const char *gtrace_version; /* both ends must be of one */
    struct trace_incident incident;
    uint32_t markers;   /* enum gtrace_markers */
    const char *driver; /* the job's libcuda */
    const char *stem;   /* of the capsule's path; NULL to keep none */
    uint64_t size_limit;
    uint64_t timeout_ns;
};

extern const struct schema brief_schema;

enum message_kind {
    /* Each of these gets an answer. */
    ASK_DEVICE_MEMORY, /* the allocation at the address: an IPC handle, or a descriptor to import */
    ASK_HOST_MEMORY,   /* a file */
    ASK_CODE,          /* a file; the address is the code's number */
    /* These come with a file that holds a struct trace_postmortem. */
    TELL_PROGRESS,
    TELL_END,

    ANSWER_NOTHING,
    ANSWER_HANDLE,
    ANSWER_DESCRIPTOR,
};

struct message {
    uint64_t kind;
    uint64_t address;
    uint64_t size;
    uint8_t handle[IPC_HANDLE_SIZE];
};

/* A descriptor is -1 for none. The one that is sent stays open. */
bool channel_send(int socket, const struct message *message, int descriptor);
bool channel_receive(int socket, struct message *message, int *descriptor);

/* A memory file with the encoded record, or -1. */
int record_to_file(const struct schema *schema, const void *record);

/* Fills a zeroed record. False if the file does not hold one. */
bool record_from_file(const struct schema *schema, void *record, int file, struct arena *arena);

#endif
