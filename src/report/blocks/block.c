#include "report/blocks/block.h"

#include <stdarg.h>

static struct block *new_block(struct block *relative, enum block_kind kind, enum priority priority)
{
    struct block *block = arena_alloc(relative->outline->arena, 1, sizeof(*block));
    if (!block)
        return NULL;
    *block = (struct block){
        .kind = kind,
        .priority = priority,
        .outline = relative->outline,
        .indent = kind == BLOCK_GROUP || kind == BLOCK_SECTION ? 0 : 2,
        .hanging = 2,
        .count = 1,
    };
    return block;
}

struct block *block_add(struct block *parent, enum block_kind kind, enum priority priority)
{
    struct block *block = new_block(parent, kind, priority);
    if (!block)
        return parent;
    *(parent->last ? &parent->last->next : &parent->first) = block;
    parent->last = block;
    return block;
}

struct block *block_brief(struct block *block, enum block_kind kind, enum priority priority)
{
    block->brief = new_block(block, kind, priority);
    return block->brief ? block->brief : block;
}

struct block *block_section(struct block *parent, const char *name)
{
    struct block *section = block_add(parent, BLOCK_SECTION, PRIORITY_ESSENTIAL);
    section->name = name;
    return section;
}

struct block *block_indented(struct block *parent, size_t indent)
{
    struct block *group = block_add(parent, BLOCK_GROUP, PRIORITY_ESSENTIAL);
    group->indent = indent;
    return group;
}

static void add_phrase(struct block *block, struct phrase phrase)
{
    if (phrase.text)
        (void)array_append(block->outline->arena, &block->phrases, phrase);
}

void block_append(struct block *block, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_phrase(block,
               (struct phrase){arena_vprintf(block->outline->arena, format, arguments), style, 0});
    va_end(arguments);
}

void block_cell(struct block *row, int width, const char *text)
{
    add_phrase(row, (struct phrase){.text = text, .width = width});
}

struct block *block_text(struct block *parent, enum priority priority, const char *format, ...)
{
    struct block *block = block_add(parent, BLOCK_TEXT, priority);
    va_list arguments;
    va_start(arguments, format);
    add_phrase(block,
               (struct phrase){.text = arena_vprintf(block->outline->arena, format, arguments)});
    va_end(arguments);
    return block;
}

void block_sentence(struct block *parent, enum priority priority, const char *name,
                    const char *text)
{
    if (text)
        block_text(parent, priority, "%s", text)->name = name;
}

size_t block_room(const struct block *list, size_t most)
{
    return list->outline->full || list->count < most ? list->count : most;
}

enum priority item_priority(size_t index)
{
    return !index ? PRIORITY_ESSENTIAL : index < 3 ? PRIORITY_BACKGROUND : PRIORITY_LONG_LIST;
}
