#include "cli/variables.h"

#include "cli/library.h"

#include "support/parse.h"

#include <ctype.h>
#include <gtrace/format.h>
#include <stdlib.h>
#include <string.h>

static const char *const markers[] = {"events", "memory", "off", NULL};
static const char *const tiers[] = {"sampled", "timing", "counters", NULL};
static const char *const profile_starts[] = {"start", "api", NULL};
static const char *const formats[] = {"sh", "docker", "jupyter", "python", NULL};

const struct option_spec setting_options[] = {
    [SETTING_OUTPUT] = {"output", 'o', OPTION_TEXT, "FILE",
                        "where the trace goes (trace.zst): a file, or a folder that ends in /; %p "
                        "is the process id, %h the host and %r the rank",
                        NULL},
    [SETTING_MAX_SIZE] = {"max-size", 0, OPTION_SIZE_OR_OFF, "SIZE",
                          "drop the oldest detail beyond this size (1G, shared among a job's "
                          "ranks); off for no limit",
                          NULL},
    [SETTING_JOB] = {"job", 0, OPTION_TEXT, "ID", "the id that ties one job's traces together",
                     NULL},
    [SETTING_MARKERS] = {"markers", 0, OPTION_CHOICE, "KIND",
                         "how each stream's progress is followed (events)", markers},
    [SETTING_GRAPH_STRIDE] = {"graph-stride", 0, OPTION_NUMBER_OR_OFF, "N",
                              "mark every Nth node of a graph; off for none (off)", NULL},
    [SETTING_HANG_SECONDS] = {"hang-seconds", 0, OPTION_SECONDS_OR_OFF, "SECONDS",
                              "report a stream that stands still this long (60); off for never",
                              NULL},
    [SETTING_POSTMORTEM] = {"postmortem", 0, OPTION_CHOICE, "WHEN",
                            "at a fault, read the GPU's memory and run the suspects again; auto is "
                            "the same as on (on)",
                            (const char *const[]){"auto", "on", "off", NULL}},
    [SETTING_POSTMORTEM_SECONDS] = {"postmortem-seconds", 0, OPTION_SECONDS, "SECONDS",
                                    "hold a failed job this long at most for that (10)", NULL},
    [SETTING_CAPSULE_SIZE] = {"capsule-size", 0, OPTION_SIZE_OR_OFF, "SIZE",
                              "save at most this much of a fault (256M); off to keep no capsule",
                              NULL},
    [SETTING_AUDIT] = {"audit", 0, OPTION_SWITCH, NULL,
                       "check the pointer arguments of every launch; slow", NULL},
    [SETTING_PROFILE] = {"profile", 0, OPTION_CHOICE, "TIER",
                         "the profile to take, or the best below it that is allowed (sampled)",
                         tiers},
    [SETTING_PROFILE_FROM] = {"profile-from", 0, OPTION_CHOICE, "WHEN",
                              "profile from the start, or from cudaProfilerStart", profile_starts},
    [SETTING_PROFILE_DELAY] = {"profile-delay", 0, OPTION_SECONDS_OR_OFF, "SECONDS",
                               "wait this long before profiling", NULL},
    [SETTING_PROFILE_DURATION] = {"profile-duration", 0, OPTION_SECONDS_OR_OFF, "SECONDS",
                                  "stop profiling after this long", NULL},
    [SETTING_COUNTERS_KERNEL] = {"counters-kernel", 0, OPTION_TEXT, "TEXT",
                                 "take counters only of kernels whose name holds this", NULL},
    [SETTING_COUNTERS_LIMIT] = {"counters-limit", 0, OPTION_COUNT, "N",
                                "take counters of at most this many launches", NULL},
    [SETTING_HANDOVER] = {"handover", 0, OPTION_SWITCH, NULL,
                          "leave the names of XLA's operations to JAX's profiler", NULL},
    [SETTING_CUPTI] = {"cupti", 0, OPTION_TEXT, "FILE",
                       "the libcupti to load if the program has none", NULL},
    [ENV_FORMAT] = {"format", 'f', OPTION_CHOICE, "FORMAT", "what to write (sh)", formats},
};

static const char *variable_name(const struct option_spec *option, struct arena *arena)
{
    char *name = arena_printf(arena, "GTRACE_%s", option->name);
    for (char *at = name; at && *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    return name;
}

/* Ranges appear only in measured profiles, and another tool's claim to NVTX is respected. */
static bool wants_nvtx(const struct arguments *arguments)
{
    const char *taken = getenv("NVTX_INJECTION64_PATH");
    if (taken && *taken && !strstr(taken, "libgtrace"))
        return false;
    const struct option_value *option = &arguments->options[SETTING_PROFILE];
    const char *tier = option->given ? option->text : getenv("GTRACE_PROFILE");
    uint64_t index;
    return tier && parse_choice(tier, tiers, &index) && index != GTRACE_TIER_SAMPLED;
}

bool variables_collect(variable_list *variables, const struct arguments *arguments,
                       struct arena *arena)
{
    const char *library = library_find(arena);
    if (!library) {
        fail("libgtrace.so is not installed beside this gtrace. A build without CUDA's headers "
             "has only the viewer");
        return false;
    }
    (void)array_append(arena, variables, (struct variable){"CUDA_INJECTION64_PATH", library});
    if (wants_nvtx(arguments))
        (void)array_append(arena, variables, (struct variable){"NVTX_INJECTION64_PATH", library});
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct option_value *option = &arguments->options[i];
        if (option->given)
            (void)array_append(arena, variables,
                               (struct variable){variable_name(&setting_options[i], arena),
                                                 option->text ? option->text : "1"});
    }
    if (arena->failed)
        fail("out of memory");
    return !arena->failed;
}
