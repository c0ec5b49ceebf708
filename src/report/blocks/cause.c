/* Why the kernel failed: its assertion, its access, its values and its rerun. */
#include "report/blocks/parts.h"

#include "analyze/blame/reruns.h"
#include "analyze/values/suspicion.h"
#include "report/words/fault.h"
#include "report/words/names.h"
#include "report/words/origin.h"
#include "report/words/postmortem.h"
#include "report/words/values.h"
#include "support/units.h"

enum {
    MAX_INLINED_CALLS = 4
};

/* The sentence leads into the instruction's frames. */
static void add_instruction(struct block *parent, enum priority priority, const char *sentence,
                            const struct trace_instruction *instruction)
{
    if (!sentence)
        return;
    struct block *text = block_text(parent, priority, "%s", sentence);
    size_t count = instruction->frames.count;
    for (size_t i = count; i-- > 0;) {
        const struct trace_frame *frame = &instruction->frames.items[i];
        bool is_between = i && i + 1 < count;
        if (!parent->outline->full && is_between && i >= MAX_INLINED_CALLS - 1)
            continue;
        struct block *line =
            block_add(text, BLOCK_TEXT, is_between ? PRIORITY_LONG_LIST : PRIORITY_ESSENTIAL);
        block_append(line, STYLE_PLACE, "%s", device_frame_title(frame, parent->outline->arena));
        if (frame->source)
            block_append(line, STYLE_SOURCE, "%s", frame->source);
    }
}

/* The reason for the verdict, or the post-mortem's remark, may tell how the rerun went. */
static bool rerun_is_said_elsewhere(const struct blame *blame)
{
    return reruns_all_passed(blame) || blame->lead.kind == LEAD_ONLY_IT_FAILED ||
           blame->lead.kind == LEAD_IT_FAILED_FIRST ||
           (blame->lead.kind == LEAD_STANDS_OUT && blame->lead.clue == CLUE_FAILS_ALONE);
}

void add_rerun(struct block *parent, const struct diagnosis *diagnosis,
               const struct suspect *suspect)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_rerun *rerun = suspect->rerun;
    struct arena *arena = parent->outline->arena;
    bool full = parent->outline->full;
    if (!rerun)
        return;
    uint32_t error = suspect_error(suspect, incident);
    const struct trace_values *guilty = values_most_guilty(rerun, error);
    bool is_flag = suspect == diagnosis->culprit && origin_has_checked_tensor(diagnosis);
    array_for_each(values, &rerun->values) {
        if (values == guilty)
            block_sentence(parent, PRIORITY_ESSENTIAL, "finding",
                           values_guilty_sentence(values, error, arena));
        else if (full || (!is_flag && values_are_telling(values, rerun, error)))
            block_sentence(parent, PRIORITY_USEFUL, NULL, values_sentence(values, arena));
    }
    if (suspect != diagnosis->blame.suspects.items || !rerun_is_said_elsewhere(&diagnosis->blame))
        block_sentence(parent, PRIORITY_USEFUL, NULL, rerun_sentence(rerun, incident, arena));
    add_instruction(parent, rerun->instruction.frames.count ? PRIORITY_USEFUL : PRIORITY_DETAIL,
                    instruction_sentence(&rerun->instruction, arena), &rerun->instruction);
}

void add_cause(struct block *section, const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_postmortem *postmortem = &incident->postmortem;
    const struct trace_assertion *message = diagnosis->assertion;
    struct arena *arena = section->outline->arena;
    bool full = section->outline->full;
    block_sentence(section, PRIORITY_ESSENTIAL, "finding", assertion_words(diagnosis, arena));
    if (full && message && message->file && message->function)
        block_append(block_add(block_indented(section, 2), BLOCK_TEXT, PRIORITY_DETAIL),
                     STYLE_PLACE, "%s:%u in %s", message->file, message->line, message->function);
    add_instruction(section, PRIORITY_ESSENTIAL, access_words(diagnosis, arena),
                    &postmortem->instruction);
    /* Memory is often given back through a helper, whose own line says little. */
    uint32_t freed_site = diagnosis->place.freed_site;
    if (shown_frames(&incident->dictionary, freed_site, arena).count > 1)
        add_stack(block_indented(section, 2), &incident->dictionary, freed_site);
    block_sentence(section, PRIORITY_ESSENTIAL, "finding",
                   origin_checked_sentence(diagnosis, arena));
    if (diagnosis->culprit)
        add_rerun(section, diagnosis, diagnosis->culprit);
    block_sentence(section, PRIORITY_USEFUL, NULL, postmortem_remark(diagnosis, arena));
    if (full && postmortem->capsule)
        block_text(section, PRIORITY_DETAIL, "Capsule: %s (%s)", postmortem->capsule,
                   format_bytes(postmortem->capsule_bytes).text);
    else if (full && postmortem->unkept)
        block_text(section, PRIORITY_DETAIL, "No capsule was kept: %s.", postmortem->unkept);
}
