#include "report/words/commands.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "support/shell.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_KERNELS = 4,
    LONGEST_EXACT_NAME = 60, /* a longer one is matched by its bare name */
};

static void append_word(struct buffer *command, const char *word)
{
    buffer_printf(command, " ");
    shell_append_word(command, word);
}

static bool append_filter(struct buffer *command, const char *kernel)
{
    CLEANUP(buffer_deinit) struct buffer filter = {0};
    if (strlen(kernel) <= LONGEST_EXACT_NAME)
        buffer_printf(&filter, "kne=%s", kernel);
    else
        buffer_printf(&filter, "kns=%s", name_bare(kernel).text);
    if (filter.failed || strchr(buffer_text(&filter), ',')) /* a comma starts another filter */
        return false;
    buffer_printf(command, " --kernel-name");
    append_word(command, buffer_text(&filter));
    return true;
}

static bool append_filters(struct buffer *command, const struct diagnosis *diagnosis)
{
    const struct blame *blame = &diagnosis->blame;
    size_t count = blame->confidence == CONFIDENCE_RANGE ? blame->suspects.count : 1;
    const char *listed[MAX_KERNELS];
    size_t listed_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = blame->suspects.items[i].signature->kernel;
        const char *kernel = trace_kernel(&diagnosis->incident->dictionary, id)->name;
        for (size_t j = 0; j < listed_count; j++)
            kernel = listed[j] == kernel ? NULL : kernel;
        if (!kernel)
            continue;
        if (listed_count == MAX_KERNELS || !append_filter(command, kernel))
            return false;
        listed[listed_count++] = kernel;
    }
    return listed_count > 0;
}

const char *command_to_replay(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (diagnosis->verdict != VERDICT_FAULT)
        return NULL;
    const struct suspect *first = diagnosis->blame.suspects.items;
    const char *capsule = diagnosis->incident->postmortem.capsule;
    if (!capsule || !diagnosis->blame.suspects.count ||
        !rerun_reproduces(first->rerun, diagnosis->incident) || first->rerun->exceeds_capsule)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer command = {0};
    buffer_printf(&command, "gtrace replay ");
    if (diagnosis->blame.suspects.count > 1)
        buffer_printf(&command, "--launch %" PRIu64 " ", first->launch);
    if (diagnosis->blame.suspects.count > 1 && first->node)
        buffer_printf(&command, "--node %" PRIu32 " ", first->node->number);
    buffer_printf(&command, "%s", *capsule == '-' ? "./" : "");
    shell_append_word(&command, capsule);
    return command.failed ? NULL : arena_strdup(arena, buffer_text(&command));
}

/*
 * It finds bad accesses, which is no news once a bad pointer or a trap is known. Nor is
 * the line of one worth running the whole program again.
 */
static bool would_help(const struct diagnosis *diagnosis, bool can_replay)
{
    const struct error_info *error = diagnosis->error;
    if (!error || error->outside || error->code == ERROR_TIMEOUT ||
        !diagnosis->blame.suspects.count)
        return false;
    const struct suspect *first = diagnosis->blame.suspects.items;
    if (suspect_error(first, diagnosis->incident) == ERROR_ASSERT ||
        diagnosis->incident->postmortem.instruction.frames.count)
        return false;
    const struct trace_instruction *instruction = first->rerun ? &first->rerun->instruction : NULL;
    if (instruction && (instruction->is_trap || (instruction->frames.count && !can_replay)))
        return false;
    array_for_each(finding, &first->findings) {
        if (finding_accuses(finding->kind) && !finding->guess)
            return false;
    }
    return true;
}

static bool can_be_rerun(const struct trace_process *process)
{
    if (!process || !process->command.count || name_starts_with(process->command.items[0], "-"))
        return false;
    array_for_each(word, &process->command) {
        if (name_starts_with_any(*word, "ipykernel|--multiprocessing-fork"))
            return false;
    }
    return true;
}

/* PyTorch's cache hides overruns within its pools, but graphs cannot be captured without it. */
static bool should_disable_cache(const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->counts.replays)
        return false;
    array_for_each(module, &incident->dictionary.modules) {
        if (name_starts_with(name_of_file(module->path), "libc10_cuda"))
            return true;
    }
    return false;
}

const char *command_to_sanitize(const struct diagnosis *diagnosis, struct arena *arena)
{
    const char *replay = command_to_replay(diagnosis, arena);
    if (diagnosis->counters_just_failed || !would_help(diagnosis, replay))
        return NULL;
    if (replay)
        return words_format(arena, "compute-sanitizer %s", replay);
    if (!can_be_rerun(diagnosis->facts.process))
        return NULL;
    CLEANUP(buffer_deinit) struct buffer command = {0};
    if (should_disable_cache(diagnosis))
        buffer_printf(&command, "PYTORCH_NO_CUDA_MEMORY_CACHING=1 ");
    buffer_printf(&command, "compute-sanitizer");
    if (!append_filters(&command, diagnosis))
        return NULL;
    array_for_each(word, &diagnosis->facts.process->command)
        append_word(&command, *word ? *word : "");
    return command.failed ? NULL : arena_strdup(arena, buffer_text(&command));
}
