/* Looks for other tools that want CUPTI or the GPU's counters. */
#include "doctor/facts.h"

#include "support/words.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct conflict_variable {
    const char *name;
    const char *containing;
    const char *meaning;
    bool takes_cupti;
} variables[] = {
    {"CUDA_INJECTION64_PATH", "", "loads another tool in gtrace's place", true},
    {"NVTX_INJECTION64_PATH", "", "sends NVTX ranges to another tool", false},
    {"LD_PRELOAD", "ToolsInjection", "loads Nsight Systems", true},
    {"KINETO_USE_DAEMON", "", "lets a daemon start PyTorch's profiler at any time", false},
};

static const char pause_dcgm[] =
    "If counters are refused as busy, an administrator can run `dcgmi profile --pause`.";
static const char wait_for_it[] = "If counters are refused as busy, wait for it to end.";

static const struct conflict_program {
    const char *name;
    const char *remedy;
} programs[] = {
    {"nv-hostengine", pause_dcgm}, {"dcgm-exporter", pause_dcgm}, {"ncu", wait_for_it},
    {"nsys", wait_for_it},         {"nvprof", wait_for_it},
};

static void find_in_environment(conflict_list *conflicts, struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const struct conflict_variable *variable = &variables[i];
        const char *value = getenv(variable->name);
        if (!value || !*value || !strstr(value, variable->containing) ||
            strncmp(basename(value), "libgtrace.so", strlen("libgtrace.so")) == 0)
            continue;
        struct conflict conflict = {
            .text = words_format(arena, "%s=%s %s", variable->name, value, variable->meaning),
            .remedy = words_format(arena, "Unset %s for runs under gtrace.", variable->name),
            .takes_cupti = variable->takes_cupti};
        array_append(arena, conflicts, conflict);
    }
}

static const struct conflict_program *program_named_in(const char *path)
{
    char name[32] = "";
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    if (fgets(name, sizeof(name), file))
        name[strcspn(name, "\n")] = '\0';
    fclose(file);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (strcmp(programs[i].name, name) == 0)
            return &programs[i];
    return NULL;
}

static void find_running(conflict_list *conflicts, struct arena *arena)
{
    glob_t paths;
    if (glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &paths) != 0)
        return;
    bool listed[COUNT_OF(programs)] = {0};
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const struct conflict_program *program = program_named_in(paths.gl_pathv[i]);
        if (!program || listed[program - programs])
            continue;
        listed[program - programs] = true;
        long pid = strtol(paths.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        struct conflict conflict = {
            .text =
                words_format(arena, "%s (pid %ld) may be using the counters", program->name, pid),
            .remedy = program->remedy};
        array_append(arena, conflicts, conflict);
    }
    globfree(&paths);
}

void find_conflicts(conflict_list *conflicts, struct arena *arena)
{
    find_in_environment(conflicts, arena);
    find_running(conflicts, arena);
}
