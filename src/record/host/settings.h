/*
 * The settings. The library reads each from its variable, and `gtrace run` and `gtrace env` set
 * that from an option. Both expand the one table here, so this header needs no CUDA.
 */
#ifndef GTRACE_RECORD_HOST_SETTINGS_H
#define GTRACE_RECORD_HOST_SETTINGS_H

#include <gtrace/format.h>
#include <stdbool.h>
#include <stdint.h>

#define DEFAULT_CAPSULE_SIZE (256ULL << 20)

#define SETTING_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * A row has the variable less its GTRACE_, the field that it sets, its type as tools/cli/command.h
 * names them, its choices, and then the option: name, letter, name of the value, and help. A choice
 * is stored as its index.
 */
/* clang-format off */
#define SETTINGS(X) \
    X(OUTPUT, output, TEXT, NULL, "output", 'o', "FILE", \
      "where the trace goes (trace.zst): a file, or a folder that ends in /; %p is the process " \
      "id, %h the host and %r the rank") \
    X(MAX_SIZE, max_size, SIZE_OR_OFF, NULL, "max-size", 0, "SIZE", \
      "drop the oldest detail beyond this size (1G, shared among a job's ranks); off for no " \
      "limit") \
    X(JOB, job, TEXT, NULL, "job", 0, "ID", "the id that ties one job's traces together") \
    X(MARKERS, markers, CHOICE, SETTING_CHOICES("events", "memory", "off"), "markers", 0, "KIND", \
      "how each stream's progress is followed (events)") \
    X(GRAPH_STRIDE, graph_stride, NUMBER_OR_OFF, NULL, "graph-stride", 0, "N", \
      "mark every Nth node of a graph; off for none (off)") \
    X(HANG_SECONDS, hang_ns, SECONDS_OR_OFF, NULL, "hang-seconds", 0, "SECONDS", \
      "report a stream that stands still this long (60); off for never") \
    X(POSTMORTEM, postmortem, CHOICE, SETTING_CHOICES("off", "on", "auto"), "postmortem", 0, \
      "WHEN", "at a fault, read the GPU's memory and run the suspects again; auto is the same " \
      "as on (on)") \
    X(POSTMORTEM_SECONDS, postmortem_ns, SECONDS, NULL, "postmortem-seconds", 0, "SECONDS", \
      "hold a failed job this long at most for that (10)") \
    X(CAPSULE_SIZE, capsule_size, SIZE_OR_OFF, NULL, "capsule-size", 0, "SIZE", \
      "save at most this much of a fault (256M); off to keep no capsule") \
    X(NAN, watch_nans, SWITCH, NULL, "nan", 0, NULL, \
      "check PyTorch's tensors behind each launch, to find where a NaN is made") \
    X(AUDIT, audit, SWITCH, NULL, "audit", 0, NULL, \
      "check the pointer arguments of every launch; slow") \
    X(PROFILE, tier, CHOICE, SETTING_CHOICES("sampled", "timing", "counters"), "profile", 0, \
      "TIER", "the profile to take, or the best below it that is allowed (sampled)") \
    X(PROFILE_FROM, profile_on_request, CHOICE, SETTING_CHOICES("start", "api"), "profile-from", \
      0, "WHEN", "profile from the start, or from cudaProfilerStart") \
    X(PROFILE_DELAY, profile_delay_ns, SECONDS_OR_OFF, NULL, "profile-delay", 0, "SECONDS", \
      "wait this long before profiling") \
    X(PROFILE_DURATION, profile_length_ns, SECONDS_OR_OFF, NULL, "profile-duration", 0, \
      "SECONDS", "stop profiling after this long") \
    X(COUNTERS_KERNEL, counters_kernel, TEXT, NULL, "counters-kernel", 0, "TEXT", \
      "take counters only of kernels whose name holds this") \
    X(COUNTERS_LIMIT, counters_limit, COUNT, NULL, "counters-limit", 0, "N", \
      "take counters of at most this many launches") \
    X(HANDOVER, hand_over, SWITCH, NULL, "handover", 0, NULL, \
      "leave the names of XLA's operations to JAX's profiler") \
    X(CUPTI, cupti, TEXT, NULL, "cupti", 0, "FILE", "the libcupti to load if the program has none")
/* clang-format on */

/* Written once, before any thread starts. A text is NULL if it is not set, and 0 stands for off. */
struct settings {
    const char *output, *job, *counters_kernel, *cupti;
    uint64_t max_size, graph_stride, hang_ns, postmortem_ns, capsule_size;
    uint64_t profile_delay_ns, profile_length_ns, counters_limit;
    enum gtrace_markers markers; /* ask host/mode.h what it means */
    enum gtrace_tier tier;
    bool postmortem, watch_nans, audit, profile_on_request, hand_over;
    bool max_size_given; /* otherwise it is the default, which a job's ranks share */
};

extern struct settings settings;

/* A bad value or an unknown GTRACE_ name gets a notice, and the default applies. */
void settings_read(void);

#endif
