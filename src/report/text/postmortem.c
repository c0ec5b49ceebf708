/* Why the kernel failed, as text: its assertion, its values and its rerun. */
#include "report/text/page.h"

#include "analyze/diagnosis/postmortem.h"
#include "analyze/values/describe.h"
#include "analyze/values/suspicion.h"
#include "report/common/wording.h"
#include "support/units.h"

enum {
    MAX_INLINED_CALLS = 4
};

static void print_sentence(const struct page *page, size_t indent, const char *text)
{
    if (!text)
        return;
    print_padding(page->out, indent);
    print_wrapped(page->out, indent + 2, "%s", text);
}

static void print_frames(const struct page *page, size_t indent,
                         const struct trace_instruction *instruction)
{
    size_t count = instruction->frames.count;
    for (size_t i = count; i-- > 0;) {
        const struct trace_frame *frame = &instruction->frames.items[i];
        if (!page->full && i + 1 < count && i >= page_room(page, MAX_INLINED_CALLS - 1))
            continue;
        print_padding(page->out, indent + 2);
        print_styled(page->out, STYLE_PLACE, "%s", device_frame_title(frame, page->arena));
        print(page->out, "%s%s\n", frame->source ? "   " : "", frame->source ? frame->source : "");
    }
}

void print_rerun(const struct page *page, size_t indent, const struct trace_incident *incident,
                 const struct trace_rerun *rerun)
{
    if (!rerun)
        return;
    const struct trace_values *guilty = values_most_guilty(rerun, incident->error);
    array_for_each(values, &rerun->values) {
        if (values == guilty)
            print_sentence(page, indent,
                           values_guilty_sentence(values, incident->error, page->arena));
        else if (page->full || values_are_telling(values, rerun, incident->error))
            print_sentence(page, indent, values_sentence(values, page->arena));
    }
    print_sentence(page, indent, rerun_sentence(rerun, incident, page->arena));
    if (page->brevity && !rerun->instruction.frames.count)
        return;
    print_sentence(page, indent, instruction_sentence(&rerun->instruction, page->arena));
    print_frames(page, indent, &rerun->instruction);
}

static void print_capsule(const struct page *page, const struct trace_postmortem *postmortem)
{
    if (postmortem->capsule)
        print(page->out, "Capsule: %s (%s)\n", postmortem->capsule,
              format_bytes(postmortem->capsule_bytes).text);
    else if (postmortem->unkept)
        print_wrapped(page->out, 2, "No capsule was kept: %s.", postmortem->unkept);
}

void print_cause(const struct page *page, const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_assertion *message = diagnosis->assertion;
    const struct blame *blame = &diagnosis->blame;
    const struct trace_rerun *rerun =
        blame->confidence >= CONFIDENCE_LIKELY ? blame->suspects.items->rerun : NULL;
    if (message || diagnosis->access || diagnosis->postmortem_remark ||
        (page->full && (incident->postmortem.capsule || incident->postmortem.unkept)) ||
        (rerun && rerun_sentence(rerun, incident, page->arena)))
        print(page->out, "\n");
    print_sentence(page, 0, assertion_words(diagnosis, page->arena));
    if (page->full && message && message->file && message->function)
        print(page->out, "  %s:%u in %s\n", message->file, message->line, message->function);
    print_sentence(page, 0, diagnosis->access);
    print_frames(page, 0, &incident->postmortem.instruction);
    /* Memory is often given back through a helper, whose own line says little. */
    uint32_t freed_site = diagnosis->place.freed_site;
    if (shown_frames(&incident->dictionary, freed_site, page->arena).count > 1)
        print_stack(page, 2, &incident->dictionary, freed_site);
    print_rerun(page, 0, incident, rerun);
    print_sentence(page, 0, diagnosis->postmortem_remark);
    if (page->full)
        print_capsule(page, &incident->postmortem);
}
