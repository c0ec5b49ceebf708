#include "report/html/markup.h"

#include "support/text.h"
#include "support/words.h"

#include <string.h>

void html_deinit(struct html *html)
{
    buffer_deinit(&html->out);
    arena_deinit(&html->arena);
}

void html_allow(struct html *html, size_t bytes)
{
    html->limit = html->out.size + bytes;
}

bool html_has_room(const struct html *html)
{
    return html->out.size < html->limit;
}

void html_text(struct html *html, const char *text, size_t most)
{
    static const char *const entities[128] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&#34;", ['\''] = "&#39;",
    };
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    const char *next = buffer_text(&printable);
    for (size_t count = 0; *next && count < most; count++) {
        uint32_t character;
        size_t length = text_decode_utf8(next, &character);
        if (character < COUNT_OF(entities) && entities[character])
            buffer_append(&html->out, entities[character], strlen(entities[character]));
        else
            buffer_append(&html->out, next, length);
        next += length;
    }
    if (*next)
        html_markup(html, "&hellip;");
}

void html_element(struct html *html, const char *tag, const char *class_name, const char *text)
{
    if (!text)
        return;
    if (class_name)
        html_markup(html, "<%s class=\"%s\">", tag, class_name);
    else
        html_markup(html, "<%s>", tag);
    html_text(html, text, HTML_PROSE_LENGTH);
    html_markup(html, "</%s>", tag);
}

void html_omission(struct html *html, size_t count, const char *one, const char *many)
{
    if (count)
        html_markup(html, "<p class=\"quiet\">%s not shown.</p>\n",
                    words_counted(&html->arena, count, one, many));
}
