/*
 * A report as a tree of blocks, which the text and the page both draw.
 *
 * A block is a line or a paragraph, perhaps empty, with other blocks below it. Those who build the
 * tree say how much each block matters and never count lines: the text drops blocks by priority
 * until it fits a screen. A block that is dropped takes its children with it.
 */
#ifndef GTRACE_REPORT_BLOCKS_BLOCK_H
#define GTRACE_REPORT_BLOCKS_BLOCK_H

#include "report/common/style.h"
#include "support/array.h"
#include "support/words.h"
#include "trace/model.h"

enum block_kind {
    BLOCK_GROUP,
    BLOCK_SECTION, /* set off by an empty line */
    BLOCK_LIST,    /* says how many items it leaves out */
    BLOCK_TABLE,   /* a list of rows */
    BLOCK_HEADLINE,
    BLOCK_HEADING,
    BLOCK_TEXT,
    BLOCK_ROW,     /* each phrase with a width is a cell, and the rest are the last cell */
    BLOCK_COMMAND, /* never wrapped or cut, since it would then do something else */
    BLOCK_STACK,   /* every frame of a site */
};

/* The last go first, and among equals the lowest on the screen. */
enum priority {
    PRIORITY_ESSENTIAL,
    PRIORITY_USEFUL,
    PRIORITY_BACKGROUND,
    PRIORITY_LONG_LIST, /* the later items of a list */
    PRIORITY_UNLIKELY,  /* suspects behind a likely one */
    PRIORITY_DETAIL,    /* it only adds to another line */
};

/* Raw text, which whoever draws it must escape. */
struct phrase {
    const char *text;
    enum style style;
    int width; /* to pad it to: on the left, or on the right if negative */
};

/* What the blocks of one tree share. */
struct outline {
    struct arena *arena;
    bool full; /* fold and leave out nothing */
};

struct block {
    enum block_kind kind;
    enum priority priority;
    const struct outline *outline;
    ARRAY(struct phrase) phrases;
    size_t indent;  /* of its children, beyond its own */
    size_t hanging; /* of its later lines */
    struct block *first, *last, *next;
    struct block *brief; /* stands in for it when it is dropped, or NULL */
    const char *name;    /* on the page: a section's id, or else a class */
    size_t count;        /* how many things a list is about, or an item stands for */
    const struct trace_dictionary *dictionary; /* and site: of a stack */
    uint32_t site;

    /* For fitting. */
    bool is_dropped;
    size_t height; /* the most lines that it gets, without its children; 0 for any number */
};

#define block_for_each(child, parent)                                                              \
    for (__typeof__(&*(parent)) child = (parent)->first; child; child = child->next)

/* An empty tree. It lives as long as the outline and its arena. */
#define BLOCK_ROOT(...) (&(struct block){.outline = &(struct outline){__VA_ARGS__}})

/* None of these returns NULL. When the arena refuses, the parent serves for the new block. */
struct block *block_add(struct block *parent, enum block_kind kind, enum priority priority);
struct block *block_section(struct block *parent, const char *name);
struct block *block_indented(struct block *parent, size_t indent);
struct block *block_text(struct block *parent, enum priority priority, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A block of this text, unless that is NULL. */
void block_sentence(struct block *parent, enum priority priority, const char *name,
                    const char *text);

/* Gives the block a shorter form, which is empty so far. */
struct block *block_brief(struct block *block, enum block_kind kind, enum priority priority);

/* Each continues the block's own line. */
void block_append(struct block *block, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void block_cell(struct block *row, int width, const char *text);

/* How many of a list's things to add: all of them to a full report, and otherwise at most `most`.
 */
size_t block_room(const struct block *list, size_t most);

/* The priority of an item of a list, of which the first always stays. */
enum priority item_priority(size_t index);

#endif
