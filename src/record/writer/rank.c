#include "record/writer/rank.h"

#include "support/parse.h"
#include "support/words.h"

#include <stdlib.h>
#include <string.h>

/* Slurm numbers its batch, extern and interactive steps from here up. */
#define FIRST_SPECIAL_STEP 0xfffffff0U

static bool read_number(const char *name, uint32_t *number)
{
    const char *text = name ? getenv(name) : NULL;
    uint64_t value;
    if (!text || !parse_number(text, &value) || value > UINT32_MAX)
        return false;
    *number = (uint32_t)value;
    return true;
}

static const char *text_or(const char *name, const char *otherwise)
{
    const char *text = getenv(name);
    return text && *text ? text : otherwise;
}

static bool in_slurm_step(void)
{
    uint32_t step;
    return read_number("SLURM_STEP_ID", &step) && step < FIRST_SPECIAL_STEP;
}

/* Slurm also calls a batch script or a shell task 0. What is run from those has no rank. */
static bool is_slurm_rank(const struct rank *rank)
{
    bool in_script = getenv("SLURM_TASK_PID") && !in_slurm_step();
    return rank->number || !(in_script || rank->world_size == 1);
}

/* Innermost launcher first: torchrun may run under MPI, and MPI under Slurm. */
static const struct {
    const char *rank;
    const char *sizes[2];
    bool (*applies)(const struct rank *rank);
} sources[] = {
    {"RANK", {"WORLD_SIZE"}, NULL},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}, NULL},
    {"MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE"}, NULL},
    {"PMI_RANK", {"PMI_SIZE"}, NULL},
    {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, is_slurm_rank},
    {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS"}, is_slurm_rank},
};

struct rank rank_read(void)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct rank rank = {.variable = sources[i].rank};
        if (!read_number(sources[i].sizes[0], &rank.world_size))
            read_number(sources[i].sizes[1], &rank.world_size);
        if (read_number(rank.variable, &rank.number) &&
            (!sources[i].applies || sources[i].applies(&rank)))
            return rank;
    }
    return (struct rank){0};
}

static bool is_named(const char *name, const char *candidate)
{
    return candidate && strcmp(name, candidate) == 0;
}

bool rank_is_variable(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (is_named(name, sources[i].rank) || is_named(name, sources[i].sizes[0]) ||
            is_named(name, sources[i].sizes[1]))
            return true;
    }
    return is_named(name, "LOCAL_RANK") || is_named(name, "LOCAL_WORLD_SIZE");
}

/* A step of one task is often a shell, from which many jobs are run. */
static const char *slurm_id(struct arena *arena)
{
    uint32_t tasks = 0;
    if (!read_number("SLURM_STEP_NUM_TASKS", &tasks))
        read_number("SLURM_NTASKS", &tasks);
    if (!getenv("SLURM_JOB_ID") || !in_slurm_step() || tasks <= 1)
        return NULL;
    return words_format(arena, "slurm-%s.%s-%s", text_or("SLURM_JOB_ID", ""),
                        text_or("SLURM_STEP_ID", ""), text_or("SLURM_RESTART_COUNT", "0"));
}

const char *rank_launcher_id(struct arena *arena)
{
    const char *run = text_or("TORCHELASTIC_RUN_ID", "none");
    if (strcmp(run, "none") != 0)
        return words_format(arena, "torchrun-%s", run);
    const char *namespace =
        text_or("PMIX_NAMESPACE", text_or("OMPI_MCA_ess_base_jobid", text_or("PMI_JOBID", NULL)));
    if (namespace && rank_read().variable)
        return words_format(arena, "mpi-%s", namespace);
    return slurm_id(arena);
}

const char *rank_group_id(struct arena *arena, const struct rank *rank)
{
    return words_format(arena, "%u-ranks-%s:%s-%s", rank->world_size, text_or("MASTER_ADDR", ""),
                        text_or("MASTER_PORT", ""), text_or("SLURM_JOB_ID", ""));
}

bool rank_spans_hosts(const struct rank *rank)
{
    uint32_t local_size;
    return read_number("LOCAL_WORLD_SIZE", &local_size) && local_size < rank->world_size;
}

uint32_t rank_restarts(void)
{
    uint32_t restarts = 0;
    read_number("TORCHELASTIC_RESTART_COUNT", &restarts);
    return restarts;
}
