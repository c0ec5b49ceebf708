/* A flame graph as nested boxes. page.css zooms in on the box that has the focus. */
#include "report/html/sections.h"
#include "support/units.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_BOXES = 3000,
    BOX_MARKUP_BYTES = 160,
};

/* The page may run only the script with this hash, so change the two together. */
const char html_script_hash[] = "sha256-5AUVuLQf1eJvdISUEV74KEPMwMnGUPhIpq3ht/7KLss=";
static const char search_script[] =
    "const search = document.getElementById(\"search\");\n"
    "search.oninput = () => {\n"
    "  const text = search.value.toLowerCase();\n"
    "  let share = 0;\n"
    "  const mark = (box, part, isInside) => {\n"
    "    const label = box.firstElementChild;\n"
    "    const isFound = text !== \"\" && label.textContent.toLowerCase().includes(text);\n"
    "    label.classList.toggle(\"found\", isFound);\n"
    "    share += isFound && !isInside ? part : 0;\n"
    "    for (const child of box.querySelectorAll(\":scope > div\"))\n"
    "      mark(child, part * parseFloat(child.style.width) / 100, isInside || isFound);\n"
    "  };\n"
    "  mark(document.querySelector(\".flame > div\"), 100, false);\n"
    "  search.nextElementSibling.textContent = text && `${share.toFixed(1)}% of GPU time`;\n"
    "};\n";

struct box {
    const struct profile_row *row; /* NULL for the root, and in an unused entry */
    uint64_t ns;                   /* its own time and its children's */
    const char *label;             /* as markup, like the next */
    const char *source;
    struct box *first_child, *last_child, *next;
};

/* Boxes are kept by their row's number. */
struct flame {
    struct box *boxes;
    struct box **by_width;
    size_t count;
    struct box root;
};

static void add_leaf(struct flame *flame, const struct profile_row *leaf)
{
    uint64_t ns = profile_row_ns(leaf);
    flame->root.ns += ns;
    for (const struct profile_row *row = leaf; row && ns; row = row->key.parent) {
        struct box *box = &flame->boxes[row->number];
        if (!box->row)
            flame->by_width[flame->count++] = box;
        box->row = row;
        box->ns += ns;
    }
}

/* A parent is as wide as its child or wider, and has the lower number, so it comes first. */
static int compare_widths(const void *left, const void *right)
{
    const struct box *a = *(struct box *const *)left;
    const struct box *b = *(struct box *const *)right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a > b) - (a < b);
}

static const char *markup_of(const char *text, struct arena *arena)
{
    CLEANUP(html_deinit) struct html markup = {0};
    html_text(&markup, text ? text : "", HTML_NAME_LENGTH);
    return arena_strdup(arena, buffer_text(&markup.out));
}

/* Links the widest boxes that fit in the allowance into a tree, and gives their number. */
static size_t choose_boxes(struct html *html, struct flame *flame)
{
    qsort(flame->by_width, flame->count, sizeof(*flame->by_width), compare_widths);
    size_t size = html->out.size;
    size_t chosen = 0;
    for (; chosen < flame->count && chosen < MAX_BOXES && size < html->limit; chosen++) {
        struct box *box = flame->by_width[chosen];
        const struct profile_row *caller = box->row->key.parent;
        struct box *parent = caller ? &flame->boxes[caller->number] : &flame->root;
        box->label = markup_of(profile_row_label(box->row, &html->arena), &html->arena);
        box->source = markup_of(box->row->key.source, &html->arena);
        if (!box->label || !box->source)
            break;
        size += 2 * (strlen(box->label) + strlen(box->source)) + BOX_MARKUP_BYTES;
        *(parent->last_child ? &parent->last_child->next : &parent->first_child) = box;
        parent->last_child = box;
    }
    return chosen;
}

static const char *box_class(const struct box *box)
{
    static const char *const classes[] = {
        [PROFILE_KERNEL] = "kernel",     [PROFILE_WORK] = "work",  [PROFILE_FRAME] = "line",
        [PROFILE_OPERATOR] = "operator", [PROFILE_RANGE] = "line", [PROFILE_UNKNOWN] = "work",
    };
    return box->row ? classes[box->row->key.role] : "work";
}

static void write_box(struct html *html, const struct box *box, uint64_t parent_ns, uint64_t all_ns)
{
    bool quotes = *box->source;
    html_markup(html,
                "<div tabindex=\"-1\" style=\"width:%.3f%%\"><span class=\"%s\" "
                "title=\"%s&#10;%s%s%s, %.1f%%\">%s",
                100 * (double)box->ns / (double)parent_ns, box_class(box), box->label, box->source,
                quotes ? "&#10;" : "", format_duration(box->ns).text,
                100 * (double)box->ns / (double)all_ns, box->label);
    if (quotes)
        html_markup(html, "<i>%s</i>", box->source);
    html_markup(html, "</span>\n");
    for (const struct box *child = box->first_child; child; child = child->next)
        write_box(html, child, box->ns, all_ns);
    html_markup(html, "</div>");
}

void html_flame_graph(struct html *html, const struct profile *stacks)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    size_t most = stacks->work.by_key.count + 1;
    struct flame flame = {
        .boxes = arena_alloc(&arena, most, sizeof(*flame.boxes)),
        .by_width = arena_alloc(&arena, most, sizeof(*flame.by_width)),
        .root = {.label = "all GPU time", .source = ""},
    };
    if (!flame.boxes || !flame.by_width)
        return;
    for (size_t i = 0; i < stacks->work.count; i++)
        add_leaf(&flame, stacks->work.rows[i]);
    if (!flame.root.ns)
        return;
    size_t chosen = choose_boxes(html, &flame);
    html_markup(html, "<p class=\"quiet\">From <span class=\"key line\">your lines</span> through "
                      "<span class=\"key operator\">operators</span> down to "
                      "<span class=\"key kernel\">kernels</span>. Click a box to zoom in, and one "
                      "above it to zoom out.</p>\n<p><input id=\"search\" type=\"search\" "
                      "placeholder=\"Search lines, operators and "
                      "kernels\"><output></output></p>\n<div class=\"flame\">");
    write_box(html, &flame.root, flame.root.ns, flame.root.ns);
    html_markup(html, "</div>\n<script>%s</script>\n", search_script);
    html_omission(html, flame.count - chosen, "narrow box is", "narrow boxes are");
}
