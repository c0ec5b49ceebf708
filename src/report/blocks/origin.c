/* Where the failed kernel's bad value came from. */
#include "report/blocks/parts.h"

#include "report/words/origin.h"

struct block *add_claim(struct block *parent, enum priority priority, const char *claim,
                        bool leads_to_line)
{
    struct block *text = block_text(parent, priority, "%s%s", claim, leads_to_line ? ":" : ".");
    text->name = "finding";
    text->hanging = 0;
    return text;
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
        struct block *text = add_claim(section, PRIORITY_ESSENTIAL, claim, site);
        if (site)
            add_defining_line(text, &diagnosis->incident->dictionary, site);
    }
    block_sentence(section, PRIORITY_BACKGROUND, NULL, origin_lead_up_sentence(diagnosis, arena));
    block_sentence(section, claim ? PRIORITY_USEFUL : PRIORITY_BACKGROUND, NULL,
                   origin_proof_sentence(diagnosis, arena));
}
