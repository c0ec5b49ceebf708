#include "support/suite.h"

#include "report/common/style.h"
#include "report/json/json.h"
#include "support/shell.h"
#include "support/units.h"

#include <stdlib.h>
#include <string.h>

START_TEST(counts_have_separators)
{
    ck_assert_str_eq(format_count(999).text, "999");
    ck_assert_str_eq(format_count(18004).text, "18,004");
    ck_assert_str_eq(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    ck_assert_str_eq(format_quantity(1, "copy", "copies").text, "1 copy");
    ck_assert_str_eq(format_quantity(0, "copy", "copies").text, "0 copies");
}
END_TEST

START_TEST(sizes_and_times_round_into_the_next_unit)
{
    ck_assert_str_eq(format_bytes(1023).text, "1023 B");
    ck_assert_str_eq(format_bytes(1000 << 10).text, "1000 KiB");
    ck_assert_str_eq(format_bytes((1 << 20) - 1).text, "1 MiB");
    ck_assert_str_eq(format_bytes(3ULL << 29).text, "1.5 GiB");
    ck_assert_str_eq(format_bytes(UINT64_MAX).text, "16 EiB");
    ck_assert_str_eq(format_duration(0).text, "0 ns");
    ck_assert_str_eq(format_duration(999999).text, "1 ms");
    ck_assert_str_eq(format_duration(41230 * NS_PER_MS).text, "41.2 s");
    ck_assert_str_eq(format_duration(125 * NS_PER_SECOND).text, "2 min 5 s");
    ck_assert_str_eq(format_duration(7500 * NS_PER_SECOND).text, "2 h 5 min");
    ck_assert_str_eq(format_duration(NS_PER_SECOND * 3600 * 50).text, "2 d 2 h");
    ck_assert_str_eq(format_date(86399 * NS_PER_SECOND).text, "1970-01-01 23:59:59 UTC");
}
END_TEST

static const struct {
    const char *raw, *shell, *json;
} texts[] = {
    {"train.py", "train.py", "\"train.py\""},
    {"", "''", "\"\""},
    {"it's $(a) \"b\"", "'it'\\''s $(a) \"b\"'", "\"it's $(a) \\\"b\\\"\""},
    {"</b>&", "'</b>&'", "\"\\u003c/b\\u003e\\u0026\""},
    {"\xc3\xa9\xf0\x9f\x98\x80", "'\xc3\xa9\xf0\x9f\x98\x80'", "\"\\u00e9\\ud83d\\ude00\""},
    {"a\n'\xff", "$'a\\012\\047\\377'", "\"a\\u000a'\\\\xff\""},
};

START_TEST(text_is_quoted_for_shells_and_json)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    shell_append_word(&out, texts[_i].raw);
    ck_assert_str_eq(buffer_text(&out), texts[_i].shell);

    buffer_clear(&out);
    json_append_text(&out, texts[_i].raw);
    ck_assert_str_eq(buffer_text(&out), texts[_i].json);
    json_t *streamed = json_loads(buffer_text(&out), JSON_DECODE_ANY, NULL);
    json_t *built = json_text(texts[_i].raw);
    ck_assert(json_equal(streamed, built));
    json_decref(streamed);
    json_decref(built);
}
END_TEST

static char *printed;
static size_t printed_size;

static struct printer start_printing(bool colour)
{
    return (struct printer){
        .file = open_memstream(&printed, &printed_size), .colour = colour, .width = 100};
}

static void expect_printed(struct printer *out, const char *expected)
{
    fclose(out->file);
    ck_assert_str_eq(printed, expected);
    free(printed);
}

START_TEST(only_the_format_can_end_a_line_or_set_a_colour)
{
    struct printer out = start_printing(true);
    print_styled(&out, STYLE_BOLD, "\n%s\n", "\033[2J\n");
    expect_printed(&out, "\n\033[1m\\x1b[2J\\x0a\033[0m\n");
}
END_TEST

START_TEST(padding_counts_characters)
{
    struct printer out = start_printing(false);
    print_styled(&out, STYLE_BAD, "%s", "\xc3\xa9");
    print_padding(&out, 3);
    print(&out, "|");
    expect_printed(&out, "\xc3\xa9  |");
}
END_TEST

START_TEST(prose_breaks_at_spaces)
{
    char word[96] = {0}, expected[128];
    memset(word, 'x', sizeof(word) - 1);
    struct printer out = start_printing(false);
    print_wrapped(&out, 2, "%s fits not", word);
    snprintf(expected, sizeof(expected), "%s fits\n  not\n", word);
    expect_printed(&out, expected);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("formats", counts_have_separators, sizes_and_times_round_into_the_next_unit,
                 only_the_format_can_end_a_line_or_set_a_colour, padding_counts_characters,
                 prose_breaks_at_spaces);
    suite_add_loop(suite, text_is_quoted_for_shells_and_json, COUNT_OF(texts));
    return suite;
}
