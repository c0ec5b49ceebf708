/* The NaNs that the program read back, and the origin that the watch found. */
#include "report/blocks/parts.h"

#include "report/words/nans.h"
#include "trace/lookup.h"

void add_nans(struct block *root, const struct diagnosis *diagnosis)
{
    struct arena *arena = root->outline->arena;
    const struct trace_nans *nans = diagnosis_nans(diagnosis);
    bool full = root->outline->full;
    /* A fault's own bad value has been followed to its end, with better proof. */
    if (!diagnosis->facts.summary ||
        (!full && diagnosis->origin && diagnosis->origin->kind && !diagnosis->origin->limit))
        return;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    struct block *section = block_section(root, "nans");
    enum priority priority = nan_is_headline(diagnosis) ? PRIORITY_ESSENTIAL : PRIORITY_BACKGROUND;
    for (size_t i = 0; i < nans->reads.count && (full || !i); i++) {
        const struct trace_nan_read *line = &nans->reads.items[i];
        add_stack(add_claim(section, priority, nan_read_words(line, arena), true), dictionary,
                  trace_signature(dictionary, line->signature)->site);
    }
    const char *origin = nan_origin_words(diagnosis, arena);
    if (origin)
        add_defining_line(
            add_claim(block_section(root, "nan-origin"), PRIORITY_ESSENTIAL, origin, true),
            dictionary, trace_signature(dictionary, nans->origin.signature)->site);
}
