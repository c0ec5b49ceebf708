/* Writes an incident call by call, as a program would make it. There is one scene at a time. */
#ifndef GTRACE_TESTS_SCENE_H
#define GTRACE_TESTS_SCENE_H

#include "analyze/diagnosis/diagnosis.h"

#define DEVICE_BASE 0x7f0000000000ULL /* inside the driver's unreadable reservation */
#define HEAP_ADDRESS 0x550000001000ULL
#define STACK_ADDRESS 0x7ffd00001000ULL
#define GUARDED_ADDRESS 0x7f9000000000ULL /* a small host mapping that cannot be read */
#define MIB (1ULL << 20)

/* Streams, as dictionary ids. */
enum {
    MAIN = 1,
    SIDE,
    LEGACY,
    BLOCKING,
    OTHER_BLOCKING,
};

extern struct scene {
    struct arena arena;
    struct trace_incident incident;
    struct trace_process process;
    uint64_t now_ns;
    uint64_t launches;
} scene;

/* What is left out is a launch on MAIN, of a kernel that takes no arguments. */
struct scene_call {
    enum gtrace_kind kind;
    uint32_t stream;
    uint32_t line; /* of app.py */
    uint32_t flags;
    uint32_t memory;
    uint32_t device;
    uint32_t grid;
    uint32_t kernel;
    uint32_t novelty;
    uint32_t graph;
    uint64_t values[GTRACE_MAX_VALUES];
    uint64_t words[8];
    bool finished;
    bool in_flight;
    bool overlaps; /* was entered before the previous call returned */
};

/* Starts a fault with this error, and frees the last scene. */
void scene_start(uint32_t error);

/* The sizes of the parameters end with 0. */
#define KERNEL(name, ...) scene_kernel((name), (const uint32_t[]){__VA_ARGS__, 0})
uint32_t scene_kernel(const char *name, const uint32_t *sizes);

/* Each gives the operation's id. */
#define CALL(...) scene_call((struct scene_call){__VA_ARGS__})
#define DONE(...) CALL(.finished = true, __VA_ARGS__)
uint64_t scene_call(struct scene_call call);

/* Allocations lie back to back. */
#define ALLOCATE(size, ...) scene_allocate((size), (struct scene_call){__VA_ARGS__})
#define FREE(address, ...) scene_free((address), (struct scene_call){__VA_ARGS__})
uint64_t scene_allocate(uint64_t size, struct scene_call call);
void scene_free(uint64_t address, struct scene_call call);

/* A marked chain of these launches, whose first replay has passed this many of them. */
uint32_t scene_graph(const struct scene_call *nodes, size_t count, size_t reached);

/* The error shows 10 ms from now, with every frontier seen pending this long before. */
void scene_fail(uint64_t seen_before_ns);

struct blame scene_blame(void);
struct diagnosis scene_diagnose(const struct summary *summary);

/* The suspect's first finding of this kind, or NULL. */
const struct finding *finding_of(const struct suspect *suspect, enum finding_kind kind);

/* Fails the test unless the text, which may be NULL, holds the part. */
void assert_contains(const char *text, const char *part);

/* The report's sentence on a blame of the scene's incident. */
const char *scene_why(struct blame blame);

#endif
