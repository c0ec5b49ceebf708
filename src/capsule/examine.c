#include "capsule/examine.h"

#include "analyze/blame/blame.h"
#include "analyze/blame/reruns.h"
#include "analyze/values/buffers.h"
#include "capsule/core_dump.h"
#include "support/file.h"
#include "support/words.h"
#include "symbols/device_code.h"
#include "symbols/source.h"
#include "trace/errors.h"
#include "trace/lookup.h"
#include "trace/schema.h"

#include <stdlib.h>

#define ALSO_RAN_LIMIT_NS NS_PER_SECOND

enum {
    SUSPECTS_WITH_VALUES = 3,
    /* Bytes to summarise, which takes about a second for the first suspect. */
    FIRST_VALUES_BUDGET = 128 << 20,
    OTHER_VALUES_BUDGET = 16 << 20,
};

typedef ARRAY(struct sequence) sequence_list;

void examination_deinit(struct examination *examination)
{
    trial_deinit(&examination->trial);
    arena_deinit(&examination->arena);
}

static size_t index_of(const struct examination *examination, const struct plan_step *step)
{
    return (size_t)(step - examination->plan.steps.items);
}

static void tell(const struct examination *examination)
{
    if (examination->on_progress)
        examination->on_progress(examination);
}

static void read_values(struct examination *examination, const struct plan_step *step,
                        uint64_t budget)
{
    struct trace_rerun *rerun = examination->reruns[index_of(examination, step)];
    rerun->values.count = 0;
    if (step->work.signature->kind == GTRACE_KIND_LAUNCH)
        buffers_summarize(rerun, &step->work, &examination->memory, budget, &examination->arena);
}

bool examination_begin(struct examination *examination)
{
    struct capsule *capsule = examination->capsule;
    struct trace_postmortem *postmortem = &capsule->incident.postmortem;
    struct arena *arena = &examination->arena;
    struct plan *plan = &examination->plan;
    *postmortem = (struct trace_postmortem){.policy = postmortem->policy};
    if (!plan_build(plan, &capsule->incident, capsule->markers, arena))
        return false;
    examination->trial = (struct trial){.capsule = capsule,
                                        .plan = plan,
                                        .memory = &examination->chosen,
                                        .driver = examination->driver,
                                        .deadline_ns = examination->deadline_ns,
                                        .core_dump = -1};
    examination->rewind = (struct rewind){.capsule = capsule,
                                          .plan = plan,
                                          .memory = &examination->memory,
                                          .driver = examination->driver,
                                          .deadline_ns = examination->deadline_ns,
                                          .fetch_code = examination->fetch_code,
                                          .context = examination->context};
    examination->reruns = arena_alloc(arena, plan->steps.count, sizeof(*examination->reruns));
    struct trace_rerun *reruns = arena_alloc(arena, plan->suspects.count, sizeof(*reruns));
    if (arena->failed || !trial_init(&examination->trial))
        return false;
    any_array_store(&postmortem->reruns, reruns, plan->suspects.count);
    for (size_t i = 0; i < plan->suspects.count; i++) {
        const struct plan_step *step = plan->suspects.items[i];
        reruns[i] = (struct trace_rerun){.operation = step->work.operation->id, .node = step->node};
        examination->reruns[index_of(examination, step)] = &reruns[i];
        if (i < SUSPECTS_WITH_VALUES)
            read_values(examination, step, i ? OTHER_VALUES_BUDGET : FIRST_VALUES_BUDGET);
    }
    return true;
}

static void add_sources(struct trace_instruction *instruction, uint64_t since_unix_ns,
                        struct arena *arena)
{
    array_for_each(frame, &instruction->frames)
        frame->source = source_line_of(frame->file, frame->line, since_unix_ns, arena);
}

static void locate_jobs_instruction(struct examination *examination)
{
    struct capsule *capsule = examination->capsule;
    const struct trace_fault *fault = &capsule->incident.fault;
    const struct trace_kernel *kernel = trace_kernel(&capsule->incident.dictionary, fault->kernel);
    /* Kernels with the same code can come from different lines. */
    array_for_each(suspect, &examination->plan.suspects) {
        if ((*suspect)->work.kernel->match == GTRACE_MATCH_SAME) {
            kernel = (*suspect)->work.kernel;
            break;
        }
    }
    const struct capsule_code *code = capsule_code(capsule, kernel->code);
    if (!code)
        return;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    struct cubin cubin = cubin_open(capsule_unpack(code, &scratch), code->size);
    struct trace_instruction *instruction = &capsule->incident.postmortem.instruction;
    if (device_code_locate_in(&cubin, kernel->name, fault->offset, instruction,
                              &examination->arena))
        add_sources(instruction, capsule->saved_unix_ns, &examination->arena);
}

static void choose_memory(struct examination *examination, uint64_t budget, const char *left_out)
{
    struct plan *plan = &examination->plan;
    struct arena *arena = &examination->arena;
    examination->chosen = plan_choose_memory(plan, &examination->memory, budget, arena);
    plan_check(plan, examination->capsule, &examination->memory, &examination->chosen, left_out,
               arena);
    array_for_each(step, &plan->suspects)
        examination->reruns[index_of(examination, *step)]->obstacle = (*step)->obstacle;
}

void examination_prepare(struct examination *examination, uint64_t budget)
{
    locate_jobs_instruction(examination);
    plan_find_needs(&examination->plan, examination->capsule, &examination->memory,
                    &examination->arena);
    choose_memory(examination, budget, "was too much to copy while the job was held");
    rewind_prepare(&examination->rewind, &examination->arena);
}

static bool can_run_alone(const struct plan_step *step)
{
    return step->is_suspect && step->can_run && step->work.signature->kind == GTRACE_KIND_LAUNCH;
}

bool examination_can_run(const struct examination *examination)
{
    array_for_each(step, &examination->plan.suspects) {
        if (can_run_alone(*step))
            return true;
    }
    return false;
}

bool examination_has_material(const struct examination *examination)
{
    array_for_each(rerun, &examination->capsule->incident.postmortem.reruns) {
        if (rerun->values.count)
            return true;
    }
    return examination_can_run(examination);
}

/* The steps of this one's stream. */
static struct sequence stream_of(const struct plan *plan, size_t index)
{
    const struct plan_step *steps = plan->steps.items;
    size_t first = index, end = index;
    while (first && steps[first - 1].stream == steps[index].stream)
        first--;
    while (end < plan->steps.count && steps[end].stream == steps[index].stream)
        end++;
    return (struct sequence){first, end - first, end - first == 1};
}

/* Those with a suspect that can run, the best suspect's first. */
static sequence_list streams_of(struct examination *examination, size_t shortest)
{
    const struct plan *plan = &examination->plan;
    sequence_list streams = {0};
    bool *listed = arena_alloc(&examination->arena, plan->steps.count, sizeof(*listed));
    array_for_each(suspect, &plan->suspects) {
        if (!listed || listed[index_of(examination, *suspect)] || !can_run_alone(*suspect))
            continue;
        struct sequence stream = stream_of(plan, index_of(examination, *suspect));
        for (size_t i = 0; i < stream.count; i++)
            listed[stream.first + i] = true;
        if (stream.count >= shortest)
            (void)array_append(&examination->arena, &streams, stream);
    }
    return streams;
}

static void copy_results(struct examination *examination)
{
    const struct trial_log *log = examination->trial.log;
    const struct plan_step *steps = examination->plan.steps.items;
    for (size_t i = 0, count = examination->plan.steps.count; i < count; i++) {
        struct trace_rerun *rerun = examination->reruns[i];
        if (!rerun)
            continue;
        bool has_company = (i && steps[i - 1].stream == steps[i].stream) ||
                           (i + 1 < count && steps[i + 1].stream == steps[i].stream);
        rerun->alone = log->results[i].alone;
        rerun->in_order = has_company ? log->results[i].in_order : rerun->alone;
        if (log->results[i].unread && !rerun->obstacle)
            rerun->obstacle = "some of its memory could not be read";
        if (log->results[i].refusal && !rerun->obstacle)
            rerun->obstacle = words_format(&examination->arena, "the driver refused it here (%s)",
                                           error_info(log->results[i].refusal)->words);
    }
    if (*log->trouble)
        examination->capsule->incident.postmortem.trouble = log->trouble;
    examination->capsule->incident.postmortem.lacked_room |= log->lacked_room;
}

static struct trace_assertion copy_assertion(struct trace_assertion message, struct arena *arena)
{
    message.condition = arena_strdup(arena, message.condition);
    message.file = arena_strdup(arena, message.file);
    message.function = arena_strdup(arena, message.function);
    return message;
}

/* Where the GPU has room for a context but not for all the buffers, the smaller ones are tried. */
static bool make_do_with_less(struct examination *examination)
{
    struct trial_log *log = examination->trial.log;
    struct trace_postmortem *postmortem = &examination->capsule->incident.postmortem;
    if (!log->lacked_room || !log->free_bytes || postmortem->lacked_room)
        return false;
    postmortem->lacked_room = true;
    *log->trouble = '\0';
    choose_memory(examination, log->free_bytes / 2, "did not fit in the GPU's free memory");
    return true;
}

/* Gives how many were dealt with. */
static size_t run_until_fault(struct examination *examination, const struct sequence *sequences,
                              size_t count)
{
    CLEANUP(assertion_reader_deinit) struct assertion_reader printed = {0};
    size_t done = trial_run(&examination->trial, sequences, count, &printed);
    if (make_do_with_less(examination))
        done = trial_run(&examination->trial, sequences, count, &printed);
    const struct sequence *last = &sequences[done - 1];
    if (last->is_alone && printed.first.condition)
        examination->reruns[last->first]->assertion =
            copy_assertion(printed.first, &examination->arena);
    copy_results(examination);
    tell(examination);
    return done;
}

static bool can_go_on(const struct examination *examination)
{
    return !*examination->trial.log->trouble;
}

/*
 * Once a step has failed first and also alone, the rest of its stream can tell nothing more, and
 * other streams are not worth a long wait.
 */
static void pass_over_stream(struct examination *examination, size_t index, bool *settled)
{
    if (!rerun_failed_both_ways(examination->reruns[index], examination->plan.incident))
        return;
    examination->trial.step_limit_ns = ALSO_RAN_LIMIT_NS;
    struct sequence stream = stream_of(&examination->plan, index);
    for (size_t i = 0; i < stream.count; i++)
        settled[stream.first + i] = true;
}

/* Those that failed in order go first, and those that never ended there not at all. */
static sequence_list next_alone(struct examination *examination, const bool *settled,
                                struct arena *arena)
{
    sequence_list list = {0};
    for (int failed_first = true; failed_first >= false; failed_first--) {
        array_for_each(suspect, &examination->plan.suspects) {
            size_t index = index_of(examination, *suspect);
            uint32_t in_order = examination->trial.log->results[index].in_order.outcome;
            if (can_run_alone(*suspect) && !settled[index] &&
                in_order != GTRACE_OUTCOME_TIMED_OUT &&
                (in_order == GTRACE_OUTCOME_FAILED) == failed_first)
                (void)array_append(arena, &list, (struct sequence){index, 1, true});
        }
    }
    return list;
}

static void run_each_alone(struct examination *examination)
{
    bool *settled = arena_alloc(&examination->arena, examination->plan.steps.count, sizeof(bool));
    while (settled && can_go_on(examination)) {
        CLEANUP(arena_deinit) struct arena scratch = {0};
        sequence_list list = next_alone(examination, settled, &scratch);
        if (!list.count)
            return;
        size_t done = run_until_fault(examination, list.items, list.count);
        for (size_t i = 0; i < done; i++)
            settled[list.items[i].first] = true;
        pass_over_stream(examination, list.items[done - 1].first, settled);
    }
}

/* With core dumps on, errors change and some are lost, so this run has a log of its own. */
static void find_instruction(struct examination *examination, size_t index)
{
    CLEANUP(descriptor_close) int file = memory_file(NULL, 0);
    CLEANUP(assertion_reader_deinit) struct assertion_reader printed = {0};
    CLEANUP(trial_deinit) struct trial trial = examination->trial;
    trial.core_dump = file;
    trial.step_limit_ns = 0;
    if (!trial_init(&trial) || file < 0)
        return;
    trial_run(&trial, &(struct sequence){index, 1, true}, 1, &printed);
    CLEANUP(mapped_file_close) struct mapped_file dump = mapped_file_open(file);
    struct trace_instruction *instruction = &examination->reruns[index]->instruction;
    if (core_dump_read((trace_bytes){.items = dump.bytes, .count = dump.size}, instruction,
                       &examination->arena))
        add_sources(instruction, examination->capsule->saved_unix_ns, &examination->arena);
    else if (*trial.log->trouble)
        examination->capsule->incident.postmortem.trouble =
            words_format(&examination->arena, "%s, in the search for the failed instruction",
                         trial.log->trouble);
}

static void examine_first(struct examination *examination)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const struct trace_incident *incident = examination->plan.incident;
    struct blame blame;
    blame_incident(&blame, incident, examination->capsule->markers, &scratch);
    const struct plan_step *first =
        blame.suspects.count ? plan_find(&examination->plan, blame.suspects.items) : NULL;
    const struct trace_rerun *rerun =
        first ? examination->reruns[index_of(examination, first)] : NULL;
    if (!rerun)
        return;
    /* Its rerun may have printed the bound that the job did not. */
    if (!rerun->values.count || (rerun->assertion.condition && !incident->assertion.condition))
        read_values(examination, first, FIRST_VALUES_BUDGET);
    tell(examination);
    if (rerun_matches(rerun, incident) && !rerun->assertion.condition && !incident->fault.kernel &&
        can_go_on(examination))
        find_instruction(examination, index_of(examination, first));
}

void examination_rerun(struct examination *examination)
{
    sequence_list streams = streams_of(examination, 2);
    for (size_t done = 0; done < streams.count && can_go_on(examination);)
        done += run_until_fault(examination, streams.items + done, streams.count - done);
    run_each_alone(examination);
    examine_first(examination);
    if (!can_go_on(examination))
        return;
    tell(examination);
    rewind_prepare(&examination->rewind, &examination->arena);
    rewind_run(&examination->rewind, &examination->arena);
}

void examination_rerun_here(struct examination *examination, const struct plan_step *step)
{
    struct sequence alone = {step ? index_of(examination, step) : 0, 1, true};
    sequence_list list = {.items = &alone, .count = 1};
    if (!step)
        list = streams_of(examination, 1);
    trial_run_here(&examination->trial, list.items, list.count);
    copy_results(examination);
}
