/* The options that `run` and `env` share, and the environment variables that they stand for. */
#ifndef GTRACE_TOOLS_CLI_VARIABLES_H
#define GTRACE_TOOLS_CLI_VARIABLES_H

#include "cli/command.h"

#include "record/host/settings.h"
#include "support/array.h"

#define SETTING_INDEX(id, ...) SETTING_##id,

enum setting_index {
    SETTINGS(SETTING_INDEX) /* SETTING_OUTPUT and so on */
    SETTING_COUNT,
    ENV_FORMAT = SETTING_COUNT, /* the one option that only `env` has */
};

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
