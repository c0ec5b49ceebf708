#include "symbols/dwarf_frames.h"

#include "support/words.h"

#include <dwarf.h>

enum {
    DEEPEST_SCOPE = 128
};

/* The functions that hold an address, outermost first. */
struct call_chain {
    Dwarf_Die functions[DEEPEST_SCOPE];
    size_t count;
    bool thorough; /* look inside other functions too, where lambdas are described; slow */
};

static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    /* Clang leaves out the index that dwarf_addrdie needs. */
    Dwarf_CU *next = NULL;
    while (dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0) {
        if (dwarf_haspc(unit, address) == 1)
            return true;
    }
    return false;
}

static bool is_worth_entering(int tag, const struct call_chain *chain)
{
    bool may_hold_lambda =
        tag == DW_TAG_subprogram || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
    return tag == DW_TAG_namespace || tag == DW_TAG_lexical_block ||
           (may_hold_lambda && chain->thorough && !chain->count);
}

static bool find_chain(Dwarf_Die *parent, uint64_t address, size_t depth, struct call_chain *chain)
{
    Dwarf_Die child;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dwarf_haspc(&child, address) == 1) {
            chain->functions[chain->count++] = child;
            find_chain(&child, address, depth + 1, chain);
            return true;
        }
        if (is_worth_entering(tag, chain) && find_chain(&child, address, depth + 1, chain))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *function_name(Dwarf_Die *function)
{
    const char *name = text_attribute(function, DW_AT_linkage_name);
    return name ? name : text_attribute(function, DW_AT_name);
}

static const char *full_path(Dwarf_Die *unit, const char *file, struct arena *arena)
{
    const char *folder = text_attribute(unit, DW_AT_comp_dir);
    if (!file || *file == '/' || !folder || *folder != '/')
        return file;
    return words_format(arena, "%s/%s", folder, file);
}

static struct trace_frame call_place(Dwarf_Die *unit, Dwarf_Die *inlined, struct arena *arena)
{
    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), NULL, NULL);
    return (struct trace_frame){
        .file = full_path(unit, file, arena),
        .line = (uint32_t)number_attribute(inlined, DW_AT_call_line),
    };
}

void dwarf_frames_find(Dwarf *dwarf, uint64_t address, frame_list *frames, struct arena *arena)
{
    Dwarf_Die unit;
    if (!dwarf || !find_unit(dwarf, address, &unit))
        return;
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    int number;
    if (!line || dwarf_lineno(line, &number) != 0)
        return;
    struct trace_frame frame = {
        .file = full_path(&unit, dwarf_linesrc(line, NULL, NULL), arena),
        .line = (uint32_t)number,
    };
    struct call_chain chain = {.count = 0};
    if (!find_chain(&unit, address, 0, &chain)) {
        chain.thorough = true;
        find_chain(&unit, address, 0, &chain);
    }
    while (chain.count) {
        Dwarf_Die *function = &chain.functions[--chain.count];
        frame.function = function_name(function);
        if (!chain.count)
            break;
        (void)array_append(arena, frames, frame);
        frame = call_place(&unit, function, arena);
    }
    (void)array_append(arena, frames, frame);
}
