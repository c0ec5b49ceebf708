/* Draws a tree of blocks as part of the page. */
#include "report/html/sections.h"

#include <string.h>

enum {
    MAX_ITEMS = 12,
    SECTION_BYTES = 150 * 1000,
};

static void write_phrase(struct html *html, const struct phrase *phrase)
{
    static const struct {
        const char *tag, *class_name;
    } elements[] = {
        [STYLE_PLAIN] = {"span", NULL},  [STYLE_BOLD] = {"b", NULL},
        [STYLE_DIM] = {"span", "quiet"}, [STYLE_BAD] = {"b", NULL},
        [STYLE_WARNING] = {"b", NULL},   [STYLE_GOOD] = {"b", NULL},
        [STYLE_NAME] = {"b", "name"},    [STYLE_PLACE] = {"span", "place"},
        [STYLE_SOURCE] = {"code", NULL},
    };
    html_element(html, elements[phrase->style].tag, elements[phrase->style].class_name,
                 phrase->text);
}

static void open_element(struct html *html, const char *tag, const char *attribute,
                         const char *name)
{
    if (name)
        html_markup(html, "<%s %s=\"%s\">", tag, attribute, name);
    else
        html_markup(html, "<%s>", tag);
}

static void write_line(struct html *html, const char *tag, const char *class_name,
                       const struct block *block)
{
    if (!block->phrases.count)
        return;
    open_element(html, tag, "class", class_name);
    array_for_each(phrase, &block->phrases)
        write_phrase(html, phrase);
    html_markup(html, "</%s>\n", tag);
}

static void write_children(struct html *html, const struct block *block)
{
    bool is_list = block->kind == BLOCK_LIST || block->kind == BLOCK_TABLE;
    size_t shown = 0, count = 0;
    if (block->kind == BLOCK_TABLE)
        open_element(html, "table", "class", block->name);
    block_for_each(child, block)
    {
        count++;
        if (child->kind == BLOCK_SECTION ||
            (html_has_room(html) && (!is_list || shown < MAX_ITEMS))) {
            html_blocks(html, child);
            shown++;
        }
    }
    if (block->kind == BLOCK_TABLE)
        html_markup(html, "</table>\n");
    html_omission(html, count - shown, "more is", "more are");
}

static void write_indented(struct html *html, const struct block *block)
{
    if (!block->first)
        return;
    html_markup(html, "<div class=\"below\">");
    write_children(html, block);
    html_markup(html, "</div>\n");
}

static void write_row(struct html *html, const struct block *row)
{
    open_element(html, "tr", "class", row->name);
    size_t i = 0;
    for (; i < row->phrases.count && row->phrases.items[i].width; i++)
        html_element(html, "td", NULL, row->phrases.items[i].text);
    html_markup(html, "<td>");
    for (; i < row->phrases.count; i++)
        write_phrase(html, &row->phrases.items[i]);
    write_children(html, row);
    html_markup(html, "</td></tr>\n");
}

static void write_command(struct html *html, const struct block *block)
{
    const char *text = block->phrases.count ? block->phrases.items->text : NULL;
    if (text && strlen(text) >= HTML_PROSE_LENGTH)
        html_element(html, "p", "quiet",
                     "This is too long for the page: gtrace show --full has it.");
    else
        html_element(html, "pre", NULL, text);
}

void html_blocks(struct html *html, const struct block *block)
{
    switch (block->kind) {
    case BLOCK_SECTION:
        html_allow(html, SECTION_BYTES);
        open_element(html, "section", "id", block->name);
        write_children(html, block);
        html_markup(html, "</section>\n");
        break;
    case BLOCK_GROUP:
        open_element(html, "div", "class", block->name);
        write_children(html, block);
        html_markup(html, "</div>");
        break;
    case BLOCK_LIST:
    case BLOCK_TABLE:
        if (block->first) {
            write_line(html, "h2", NULL, block);
            write_children(html, block);
        }
        break;
    case BLOCK_HEADLINE:
        html_markup(html, "<span class=\"badge %s\">%s</span>", block->name, block->name);
        write_line(html, "h1", NULL, block);
        break;
    case BLOCK_HEADING:
        write_line(html, "h2", NULL, block);
        write_children(html, block);
        break;
    case BLOCK_TEXT:
        write_line(html, "p", block->name, block);
        write_indented(html, block);
        break;
    case BLOCK_ROW:
        write_row(html, block);
        break;
    case BLOCK_COMMAND:
        write_command(html, block);
        break;
    case BLOCK_STACK:
        html_stack(html, block->dictionary, block->site);
        break;
    }
}
