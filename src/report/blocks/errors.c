/* The errors that left CUDA usable. */
#include "report/blocks/parts.h"

#include "report/words/rejection.h"
#include "report/words/things.h"
#include "support/demangle.h"
#include "support/units.h"
#include "trace/lookup.h"

enum {
    MAX_ERRORS = 5
};

void add_rejection(struct block *root, const struct diagnosis *diagnosis)
{
    const struct trace_error_detail *detail = &diagnosis->rejection.detail;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    struct rejection_words words = rejection_words_of(diagnosis, root->outline->arena);
    struct block *section = block_section(root, "rejection");
    if (!rejection_is_headline(diagnosis))
        block_append(block_add(section, BLOCK_HEADING, PRIORITY_ESSENTIAL), STYLE_BOLD, "%s",
                     words.headline);
    add_stack(block_text(section, PRIORITY_ESSENTIAL, "%s", words.call), dictionary,
              trace_signature(dictionary, detail->signature)->site);
    if (detail->capture) {
        const struct trace_signature *capture = trace_signature(dictionary, detail->capture);
        add_stack(block_text(section, PRIORITY_ESSENTIAL, "The capture began in %s",
                             words_thread(root->outline->arena, dictionary, capture->thread)),
                  dictionary, capture->site);
    }
    section = block_section(root, NULL);
    if (words.explanation)
        block_text(section, PRIORITY_USEFUL, "The driver says: %s", words.explanation)->name =
            "finding";
    block_sentence(section, PRIORITY_ESSENTIAL, "finding", words.cause);
}

static void add_error(struct block *line, const struct trace_dictionary *dictionary,
                      const struct trace_error_total *error)
{
    const struct trace_signature *call = trace_signature(dictionary, error->signature);
    block_append(line, STYLE_PLAIN, "%s (CUDA error %u) from %s", error_info(error->code)->words,
                 error->code, call->call ? call->call : "a driver call");
    if (call->kernel)
        block_append(
            line, STYLE_PLAIN, " of %s",
            name_short_kernel(line->outline->arena, trace_kernel(dictionary, call->kernel)->name));
    if (call->kernel && (call->grid[0] || call->block[0]))
        block_append(line, STYLE_PLAIN, ", grid %s, block %s", format_shape(call->grid).text,
                     format_shape(call->block).text);
    if (error->bytes)
        block_append(line, STYLE_PLAIN, ", for %s", format_bytes(error->bytes).text);
    if (error->count > 1)
        block_append(line, STYLE_PLAIN, ", %s times", format_count(error->count).text);
    if (line->outline->full)
        add_stack(line, dictionary, call->site);
    else if (call->site)
        append_place(block_add(line, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary, call->site);
}

static bool is_listed(bool full, const struct diagnosis *diagnosis,
                      const struct trace_error_total *error)
{
    return !error_info(error->code)->sticky &&
           (full || error_is_other_news(diagnosis->facts.summary, &diagnosis->rejection, error));
}

void add_errors(struct block *root, const struct diagnosis *diagnosis)
{
    const struct summary *summary = diagnosis->facts.summary;
    bool full = root->outline->full;
    struct block *list = block_add(block_section(root, "errors"), BLOCK_LIST, PRIORITY_USEFUL);
    block_append(list, STYLE_PLAIN, "Other errors, which left CUDA usable:");
    list->count = 0;
    /* The last errors are the likeliest to be why the program stopped. */
    for (size_t i = summary->errors.count; i-- > 0;) {
        const struct trace_error_total *error = &summary->errors.items[i];
        if (is_listed(full, diagnosis, error) && (++list->count <= MAX_ERRORS || full))
            add_error(block_add(list, BLOCK_TEXT, item_priority(list->count - 1)),
                      &summary->dictionary, error);
    }
}
