/* Memory: a refused allocation, the holders by line, and one address's history. */
#include "report/blocks/parts.h"

#include "report/words/memory.h"
#include "report/words/names.h"
#include "report/words/things.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    MAX_HOLDERS = 5,
    MAX_ALLOCATIONS = 8,
};

static void add_pool_caveat(struct block *parent, const struct memory_holder *holders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!holders[i].pool || holders[i].is_cache)
            continue;
        block_text(parent, PRIORITY_USEFUL,
                   "gtrace sees %s's pools and not the arrays inside them, so it names no line.",
                   pool_owner(holders[i].pool));
        return;
    }
}

static void append_holder(struct block *row, const struct summary *summary,
                          const struct memory_holder *holder)
{
    struct arena *arena = row->outline->arena;
    block_cell(row, -11,
               holder->on_device
                   ? words_format(arena, "cuda:%u%s", holder->device,
                                  holder->memory == GTRACE_MEMORY_MANAGED ? " managed" : "")
                   : memory_name(holder->memory));
    if (summary->tensors.peak_bytes && holder->on_device && !holder->of_tensors && !holder->pool)
        block_append(row, STYLE_DIM, "(not tensors) ");
    if (holder->pool)
        block_append(row, STYLE_PLAIN, "%s", pool_title(holder, arena));
    else
        append_place(row, &summary->dictionary, holder->site);
}

void add_refusal(struct block *root, const struct summary *summary)
{
    struct arena *arena = root->outline->arena;
    const struct memory_refusal *refusal = &summary->refusal;
    if (!refusal->signature)
        return;
    add_stack(block_text(block_section(root, "refusal"), PRIORITY_ESSENTIAL,
                         "The allocation that failed:"),
              &summary->dictionary,
              trace_signature(&summary->dictionary, refusal->signature)->site);

    struct block *section = block_section(root, "holders");
    block_text(section, PRIORITY_ESSENTIAL, "This process held %s of GPU memory then%s",
               format_bytes(refusal->device_bytes).text,
               refusal->holders.count ? ", by line:" : ".");
    struct block *table = block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL);
    table->count = refusal->holders.count;
    size_t shown = block_room(table, MAX_HOLDERS);
    for (size_t i = 0; i < shown; i++) {
        const struct memory_holder *holder = &refusal->holders.items[i];
        struct block *row = block_add(table, BLOCK_ROW, item_priority(i));
        block_cell(row, 9, words_bytes(arena, holder->bytes));
        block_cell(row, -14,
                   words_format(arena, "in %s",
                                holder->of_tensors
                                    ? format_quantity(holder->count, "tensor", "tensors").text
                                    : format_quantity(holder->count, "block", "blocks").text));
        append_holder(row, summary, holder);
    }
    add_pool_caveat(section, refusal->holders.items, shown);
}

static void add_growth(struct block *section, const struct summary *summary)
{
    uint64_t tensors = summary->tensors.growth_per_second;
    struct block *line = block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL);
    if (tensors || summary->growth_per_second)
        block_append(line, STYLE_WARNING, "%s grew steadily, by %s a second.",
                     tensors ? "Tensors" : "GPU memory",
                     format_bytes(tensors ? tensors : summary->growth_per_second).text);
    else
        block_append(line, STYLE_PLAIN, "GPU memory shows no steady growth.");
    array_for_each(holder, &summary->holders) {
        if (!holder->growth_per_second)
            continue;
        struct block *row = block_add(line, BLOCK_ROW, PRIORITY_ESSENTIAL);
        block_cell(row, -13,
                   words_format(row->outline->arena, "+%9s/s",
                                format_bytes(holder->growth_per_second).text));
        append_holder(row, summary, holder);
    }
}

static void add_holders(struct block *section, const struct summary *summary, size_t shown)
{
    struct arena *arena = section->outline->arena;
    block_append(block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_BOLD,
                 "%10s %10s %8s %-11s %s", "live", "at peak", "blocks", "memory", "allocated at");
    for (size_t i = 0; i < shown; i++) {
        const struct memory_holder *holder = &summary->holders.items[i];
        struct block *row = block_add(section, BLOCK_ROW, PRIORITY_ESSENTIAL);
        block_cell(row, 10, words_bytes(arena, holder->bytes));
        block_cell(row, 10, holder->is_cache ? "-" : words_bytes(arena, holder->bytes_at_peak));
        block_cell(row, 8, words_count(arena, holder->count));
        append_holder(row, summary, holder);
        if (section->outline->full && !holder->pool)
            add_stack(block_indented(row, 2), &summary->dictionary, holder->site);
    }
    if (shown < summary->holders.count)
        block_append(block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_DIM,
                     "(%s more; --limit=0 lists all)",
                     format_count(summary->holders.count - shown).text);
}

void add_memory(struct block *root, const struct summary *summary,
                const struct trace_status *status, size_t most)
{
    struct memory_point peak = memory_peak(summary, status);
    struct block *section = block_section(root, NULL);
    block_append(block_add(section, BLOCK_HEADLINE, PRIORITY_ESSENTIAL), STYLE_BOLD,
                 "Peak GPU memory: %s, %s into the run", format_bytes(peak.device_bytes).text,
                 format_duration(peak.time_ns).text);
    block_text(section, PRIORITY_ESSENTIAL,
               "Live at the end of the trace: %s on GPUs, %s pinned on the host (%s, %s)",
               format_bytes(summary->device_bytes).text, format_bytes(summary->host_bytes).text,
               format_quantity(status->counts.allocations, "allocation", "allocations").text,
               format_quantity(status->counts.frees, "free", "frees").text);
    const struct tensor_memory *tensors = &summary->tensors;
    if (tensors->peak_bytes)
        block_text(section, PRIORITY_ESSENTIAL,
                   "Of that, PyTorch's tensors take %s and its cache %s. Tensors peaked at %s, "
                   "%s into the run.",
                   format_bytes(tensors->bytes).text, format_bytes(tensors->cached_bytes).text,
                   format_bytes(tensors->peak_bytes).text, format_duration(tensors->peak_ns).text);
    add_growth(section, summary);
    if (summary->refusal.signature)
        block_text(section, PRIORITY_ESSENTIAL,
                   "An allocation failed for want of memory %s into the run: see 'gtrace show'.",
                   format_duration(summary->refusal.time_ns).text);
    if (!summary->holders.count)
        return;

    size_t shown = summary->holders.count < most ? summary->holders.count : most;
    section = block_section(root, NULL);
    add_holders(section, summary, shown);
    if (peak.device_bytes > summary->peak_bytes && !tensors->peak_bytes)
        block_text(section, PRIORITY_ESSENTIAL,
                   "\"at peak\" is at %s, the highest point whose detail is in the trace.",
                   format_bytes(summary->peak_bytes).text);
    add_pool_caveat(section, summary->holders.items, shown);
}

static void add_milestone(struct block *parent, const struct trace_dictionary *dictionary,
                          const char *verb, uint32_t signature_id, uint64_t time_ns)
{
    const struct trace_signature *call = trace_signature(dictionary, signature_id);
    add_stack(block_text(parent, PRIORITY_ESSENTIAL, "%s %s into the run by %s%s%s", verb,
                         format_duration(time_ns).text,
                         words_thread(parent->outline->arena, dictionary, call->thread),
                         call->call ? " in " : "", call->call ? call->call : ""),
              dictionary, call->site);
}

void add_address(struct block *root, const struct summary *summary)
{
    const struct trace_dictionary *dictionary = &summary->dictionary;
    struct block *section = block_section(root, NULL);
    block_sentence(section, PRIORITY_ESSENTIAL, NULL, address_words(summary, root->outline->arena));
    size_t count = summary->history.count;
    size_t first = root->outline->full || count < MAX_ALLOCATIONS ? 0 : count - MAX_ALLOCATIONS;
    if (first || summary->history_omitted)
        block_append(
            block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_DIM, "(%s held it earlier)",
            format_quantity(first + summary->history_omitted, "more allocation", "more allocations")
                .text);
    for (size_t i = first; i < count; i++) {
        const struct trace_allocation *memory = &summary->history.items[i];
        const struct trace_signature *call = trace_signature(dictionary, memory->signature);
        struct block *title =
            block_add(block_section(root, NULL), BLOCK_HEADING, PRIORITY_ESSENTIAL);
        block_append(title, STYLE_BOLD, "%s of %s memory at 0x%" PRIx64 ", cuda:%u",
                     format_bytes(memory->size).text, memory_name(call->memory), memory->address,
                     call->device);
        add_milestone(title, dictionary, "allocated", memory->signature, memory->time_ns);
        if (memory->freed_by)
            add_milestone(title, dictionary, "freed", memory->freed_by, memory->freed_ns);
    }
}
