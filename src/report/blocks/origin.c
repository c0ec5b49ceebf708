/* Where the failed kernel's bad value came from. */
#include "report/blocks/parts.h"

#include "analyze/common/operators.h"
#include "report/words/origin.h"

static void add_line(struct block *parent, const struct trace_dictionary *dictionary, uint32_t site)
{
    uint32_t source = site_source(dictionary, site);
    if (parent->outline->full)
        add_stack(parent, dictionary, site);
    else if (site_compiled_from(dictionary, site).count)
        add_compiled_lines(parent, dictionary, site);
    else
        append_place(
            block_text(parent, PRIORITY_ESSENTIAL, "%s", source == site ? "" : "the backward of "),
            dictionary, source);
}

void add_origin(struct block *root, const struct diagnosis *diagnosis)
{
    struct arena *arena = root->outline->arena;
    const char *claim = origin_words(diagnosis, arena);
    if (!diagnosis->origin)
        return;
    struct block *section = block_section(root, "origin");
    if (claim) {
        uint32_t site = origin_site(diagnosis);
        struct block *text =
            block_text(section, PRIORITY_ESSENTIAL, "%s%s", claim, site ? ":" : ".");
        text->name = "finding";
        text->hanging = 0;
        if (site)
            add_line(text, &diagnosis->incident->dictionary, site);
    }
    block_sentence(section, PRIORITY_BACKGROUND, NULL, origin_lead_up_sentence(diagnosis, arena));
    block_sentence(section, claim ? PRIORITY_USEFUL : PRIORITY_BACKGROUND, NULL,
                   origin_proof_sentence(diagnosis, arena));
}
