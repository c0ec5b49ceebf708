/* The options that `run` and `env` share, and the environment variables that they stand for. */
#ifndef GTRACE_TOOLS_CLI_VARIABLES_H
#define GTRACE_TOOLS_CLI_VARIABLES_H

#include "cli/command.h"

#include "support/array.h"

enum setting {
    SETTING_OUTPUT,
    SETTING_MAX_SIZE,
    SETTING_JOB,
    SETTING_MARKERS,
    SETTING_GRAPH_STRIDE,
    SETTING_HANG_SECONDS,
    SETTING_POSTMORTEM,
    SETTING_POSTMORTEM_SECONDS,
    SETTING_CAPSULE_SIZE,
    SETTING_AUDIT,
    SETTING_PROFILE,
    SETTING_PROFILE_FROM,
    SETTING_PROFILE_DELAY,
    SETTING_PROFILE_DURATION,
    SETTING_COUNTERS_KERNEL,
    SETTING_COUNTERS_LIMIT,
    SETTING_HANDOVER,
    SETTING_CUPTI,
    SETTING_COUNT,
    ENV_FORMAT = SETTING_COUNT, /* the one option that only `env` has */
};

/* Each setting --some-name stands for GTRACE_SOME_NAME. */
extern const struct option_spec setting_options[ENV_FORMAT + 1];

struct variable {
    const char *name;
    const char *value;
};

typedef ARRAY(struct variable) variable_list;

/* All that a traced program needs in its environment. On failure prints why and gives false. */
bool variables_collect(variable_list *variables, const struct arguments *arguments,
                       struct arena *arena);

#endif
