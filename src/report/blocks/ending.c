/* The exception that a process died of, and where its Python threads stood. */
#include "report/blocks/parts.h"

#include "analyze/common/frames.h"
#include "report/words/ending.h"
#include "report/words/things.h"

enum {
    MAX_OTHER_THREADS = 5
};

void add_exception(struct block *root, const struct diagnosis *diagnosis)
{
    const struct ending *ending = &diagnosis->ending;
    if (!ending->exception)
        return;
    bool leads = diagnosis->verdict == VERDICT_FAILED || ending->is_interrupt;
    struct block *line = block_text(
        block_section(root, "exception"), leads ? PRIORITY_ESSENTIAL : PRIORITY_BACKGROUND, "%s%s",
        leads ? "" : "Python died of ", exception_words(ending->exception, root->outline->arena));
    line->height = root->outline->full ? 0 : 3;
    add_stack(line, &ending->incident->dictionary, ending->exception->site);
}

static struct block *add_thread(struct block *parent, enum priority priority,
                                const struct trace_incident *incident,
                                const struct trace_stack *stack, size_t alike)
{
    struct arena *arena = parent->outline->arena;
    const char *thread = words_thread(arena, &incident->dictionary, stack->thread);
    const char *more = alike > 1 ? words_format(arena, " and %zu more", alike - 1) : "";
    /* The driver spins while it waits. */
    bool is_in_cuda = stack->leads && !incident->quiet_since_ns;
    return block_text(parent, priority, "%s%s %s %s at", words_capital(arena, thread), more,
                      alike > 1 ? "were" : "was",
                      is_in_cuda ? "in a CUDA call" : wait_words(stack->wait));
}

/* How many stacks from this one on are like it, or 0 if an earlier one is. */
static size_t count_alike(const struct trace_incident *incident, const struct trace_stack *stack)
{
    size_t count = 0;
    array_for_each(other, &incident->stacks) {
        bool is_alike = !other->leads && other->site == stack->site && other->wait == stack->wait;
        if (is_alike && other < stack)
            return 0;
        count += is_alike;
    }
    return stack->leads ? 0 : count;
}

/* Threads that are in the user's code come first. The others are mostly libraries' helpers. */
static void add_others(struct block *list, const struct trace_incident *incident, bool users)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    bool full = list->outline->full;
    array_for_each(stack, &incident->stacks) {
        size_t alike = count_alike(incident, stack);
        const struct trace_frame *frame = site_user_frame(dictionary, stack->site);
        if (!alike || (frame && frame_is_users(dictionary, frame)) != users ||
            (++list->count > MAX_OTHER_THREADS && !full))
            continue;
        struct block *line =
            add_thread(list, users ? PRIORITY_USEFUL : PRIORITY_LONG_LIST, incident, stack, alike);
        if (full)
            add_stack(line, dictionary, stack->site);
        else
            append_place(block_add(line, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary, stack->site);
    }
}

void add_stacks(struct block *root, const struct ending *ending)
{
    const struct trace_incident *incident = ending->incident;
    struct block *section = block_section(root, "stacks");
    if (ending->lead)
        add_stack(add_thread(section, ending->quiet_ns ? PRIORITY_ESSENTIAL : PRIORITY_USEFUL,
                             incident, ending->lead, 1),
                  &incident->dictionary, ending->lead->site);
    if (!ending->quiet_ns && !root->outline->full)
        return;
    struct block *list = block_add(section, BLOCK_LIST, PRIORITY_USEFUL);
    list->indent = list->count = 0;
    add_others(list, incident, true);
    add_others(list, incident, false);
}
