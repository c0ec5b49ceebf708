#include "symbols/resolver.h"

#include "symbols/dwarf_frames.h"
#include "symbols/elf_file.h"
#include "symbols/source.h"
#include "trace/lookup.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK_TICK_NS (10 * NS_PER_MS)

struct known_module {
    struct elf_file file;
    struct map addresses; /* to a frame_list, whose last frame is the one that is not inlined */
};

struct resolution {
    struct symbols *symbols;
    uint64_t traced_unix_ns;
    uint64_t born_unix_ns;
    const struct trace_dictionary *dictionary;
    frame_filter *quotes;
};

void symbols_deinit(struct symbols *symbols)
{
    map_for_each(entry, &symbols->modules) {
        struct known_module *module = entry->pointer;
        elf_file_deinit(&module->file);
        map_deinit(&module->addresses);
    }
    map_deinit(&symbols->modules);
    arena_deinit(&symbols->arena);
}

static struct known_module *find_module(const struct resolution *work, uint32_t id)
{
    struct symbols *symbols = work->symbols;
    const struct trace_module *module = trace_module(work->dictionary, id);
    if (!module->path)
        return NULL;
    /* Without a build id, whether the file can be trusted depends on when the run began. */
    uint64_t key = hash_bytes(module->build_id.count ? 0 : work->traced_unix_ns, module->path,
                              strlen(module->path));
    if (module->build_id.count)
        key = hash_bytes(key, module->build_id.items, module->build_id.count);
    struct known_module *known = map_get_pointer(&symbols->modules, key);
    if (known)
        return known;
    known = arena_alloc(&symbols->arena, 1, sizeof(*known));
    if (!known || !map_put_pointer(&symbols->modules, key, known))
        return NULL;
    elf_file_init(&known->file, module, work->traced_unix_ns, &symbols->arena);
    return known;
}

static void look_up(const struct resolution *work, const struct elf_file *file,
                    const struct trace_frame *stored, frame_list *found)
{
    struct arena *arena = &work->symbols->arena;
    uint64_t call = stored->address - 1; /* a return address may belong to the next line */
    dwarf_frames_find(file->dwarf, call, found, arena);
    const char *symbol = elf_file_function(file, call);
    if (symbol && (found->count || array_push(arena, found)))
        found->items[found->count - 1].function = symbol;
    array_for_each(frame, found) {
        frame->module = stored->module;
        if (frame->file && work->quotes(work->dictionary, frame))
            frame->source = source_line_of(frame->file, frame->line, work->traced_unix_ns, arena);
    }
}

/* NULL when nothing is known. */
static const frame_list *find_frames(const struct resolution *work,
                                     const struct trace_frame *stored)
{
    struct known_module *module = find_module(work, stored->module);
    if (!module)
        return NULL;
    frame_list *found = map_get_pointer(&module->addresses, stored->address);
    if (!found) {
        found = arena_alloc(&work->symbols->arena, 1, sizeof(*found));
        if (!found || !map_put_pointer(&module->addresses, stored->address, found))
            return NULL;
        look_up(work, &module->file, stored, found);
    }
    return found->count ? found : NULL;
}

static struct trace_frame merge(struct trace_frame stored, const struct trace_frame *found)
{
    bool same_line = stored.line == found->line;
    if (found->function)
        stored.function = found->function;
    if (found->file) {
        stored.file = found->file;
        stored.line = found->line;
        stored.source = same_line && stored.source ? stored.source : found->source;
    }
    return stored;
}

static bool add_frame(const struct resolution *work, struct named_dictionary *named,
                      const struct trace_frame *stored, struct arena *arena)
{
    const frame_list *found = stored->module ? find_frames(work, stored) : NULL;
    struct trace_frame inlined = {.module = stored->module, .address = stored->address};
    for (size_t i = 0; found && i + 1 < found->count; i++)
        (void)array_append(arena, &named->dictionary.frames, merge(inlined, &found->items[i]));
    struct trace_frame outer = found ? merge(*stored, &found->items[found->count - 1]) : *stored;
    if (!outer.module && !outer.source && outer.file && fnmatch("/*.py", outer.file, 0) == 0 &&
        work->quotes(work->dictionary, &outer))
        outer.source = source_line_of(outer.file, outer.line, work->born_unix_ns, arena);
    return array_append(arena, &named->dictionary.frames, outer) &&
           array_append(arena, &named->last_frames, (uint32_t)named->dictionary.frames.count);
}

static trace_ids renumber(const struct named_dictionary *named, const trace_ids *originals,
                          struct arena *arena)
{
    const trace_ids *last = &named->last_frames;
    trace_ids ids = {.items = arena_alloc(arena, originals->count, sizeof(uint32_t))};
    ids.capacity = ids.items ? originals->count : 0;
    array_for_each(original, originals) {
        if (!*original || *original > last->count)
            continue;
        uint32_t first = *original > 1 ? last->items[*original - 2] + 1 : 1;
        for (uint32_t id = first; id <= last->items[*original - 1]; id++)
            (void)array_append(arena, &ids, id);
    }
    return ids;
}

void symbols_extend(struct symbols *symbols, const struct trace_process *process,
                    struct named_dictionary *named, const struct trace_dictionary *original,
                    frame_filter *quotes, struct arena *arena)
{
    /* Python reads a file some time after its process starts, which is known only to a tick. */
    uint64_t born_ns =
        process->started_unix_ns - process->age_ns + (process->age_ns ? CLOCK_TICK_NS : 0);
    const struct resolution work = {symbols, process->started_unix_ns, born_ns, original, quotes};
    struct trace_dictionary *copy = &named->dictionary, before = *copy;
    *copy = *original;
    copy->frames = before.frames;
    copy->sites = before.sites;

    for (size_t i = named->last_frames.count; i < original->frames.count; i++) {
        if (!add_frame(&work, named, &original->frames.items[i], arena))
            return;
    }
    for (size_t i = copy->sites.count; i < original->sites.count; i++) {
        struct trace_site site = original->sites.items[i];
        site.python = renumber(named, &site.python, arena);
        site.native = renumber(named, &site.native, arena);
        if (!array_append(arena, &copy->sites, site))
            return;
    }
}

void symbols_resolve(struct symbols *symbols, const struct trace_process *process,
                     struct trace_dictionary *dictionary, frame_filter *quotes, struct arena *arena)
{
    struct named_dictionary named = {0};
    symbols_extend(symbols, process, &named, dictionary, quotes, arena);
    *dictionary = named.dictionary;
}
