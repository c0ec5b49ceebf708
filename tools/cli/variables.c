#include "cli/variables.h"

#include "cli/library.h"

#include "support/parse.h"

#include <stdlib.h>
#include <string.h>

#define OPTION(id, field, type, choices, name, letter, value_name, help)                           \
    {name, letter, OPTION_##type, value_name, help, choices},
#define VARIABLE_NAME(id, ...) "GTRACE_" #id,

static const char *const variable_names[] = {SETTINGS(VARIABLE_NAME)};

const struct option_spec setting_options[] = {
    SETTINGS(OPTION) /* and then: */
    {"format", 'f', OPTION_CHOICE, "FORMAT", "what to write (sh)",
     SETTING_CHOICES("sh", "docker", "jupyter", "python")},
};

/* Ranges appear only in measured profiles, and another tool's claim to NVTX is respected. */
static bool wants_nvtx(const struct arguments *arguments)
{
    const char *taken = getenv("NVTX_INJECTION64_PATH");
    if (taken && *taken && !strstr(taken, "libgtrace"))
        return false;
    const struct option_value *option = &arguments->options[SETTING_PROFILE];
    const char *tier = option->given ? option->text : getenv("GTRACE_PROFILE");
    uint64_t index;
    return tier && parse_choice(tier, setting_options[SETTING_PROFILE].choices, &index) &&
           index != GTRACE_TIER_SAMPLED;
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
            (void)array_append(
                arena, variables,
                (struct variable){variable_names[i], option->text ? option->text : "1"});
    }
    if (arena->failed)
        fail("out of memory");
    return !arena->failed;
}
