/*
 * Machine learning uses "token" and "key" for harmless things, so the end of a name decides:
 * --hf-token is a secret, and --tokenizer, --max-tokens and --token-file are not. Where a name
 * could be either, as --key or --pad-token, its value is a secret only if it looks like a generated
 * one.
 */
#include "support/secrets.h"

#include "support/buffer.h"
#include "support/words.h"

#include <string.h>
#include <strings.h>

#define REDACTED "REDACTED"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS DIGITS "_-."
#define SPACES " \t\r\n"
#define QUOTES "\"'"

enum {
    LONGEST_ENDING = 24,
    SHORTEST_GENERATED = 12,
    LONGEST_JUDGED = 256, /* of a value, so that any text takes linear time */
    LONGEST_COUNT = 3,    /* in digits */
};

enum secrecy {
    SECRECY_NONE,
    SECRECY_DOUBTFUL,
    SECRECY_CERTAIN
};

/* A name is compared in lower case and with no punctuation. The first row that has its end counts.
 */
static const struct {
    enum secrecy secrecy;
    const char *endings;
} names[] = {
    {SECRECY_DOUBTFUL, "padtoken eostoken bostoken unktoken septoken clstoken masktoken eodtoken "
                       "eottoken starttoken endtoken stoptoken nexttoken firsttoken lasttoken "
                       "pertoken specialtoken imagetoken classtoken placeholdertoken "
                       "initializertoken wardpass bypass onepass twopass singlepass multipass "
                       "lowpass highpass noauth"},
    {SECRECY_CERTAIN, "token password passwd passphrase pass pwd secret credential credentials "
                      "auth authorization cookie connectionstring apikey apikeys accesskey "
                      "secretkey privatekey licensekey accountkey authkey masterkey "
                      "encryptionkey subscriptionkey wandbkey hfkey openaikey"},
    {SECRECY_DOUBTFUL, "key keys pat sig signature secrets"},
};

/* With the fewest characters that follow the prefix in a real token. */
static const struct {
    const char *prefixes;
    size_t length;
    bool has_punctuation;
} issued_tokens[] = {
    {"hf_ api_org_ ghp_ gho_ ghu_ ghs_ ghr_ gsk_ r8_ npm_ sk- xai- dapi", 20, false},
    {"AKIA ASIA", 16, false},
    {"sk-proj- sk-ant- sk-or- sk-svcacct- github_pat_ glpat- xoxb- xoxp- xapp- nvapi- wandb_v1_ "
     "pypi-Ag AIza ya29. eyJ",
     20, true},
};

struct text_part {
    const char *start;
    size_t length;
};

/* Steps through a list that has spaces between its entries. Start with a length of 0. */
static bool next_entry(struct text_part *entry)
{
    entry->start += entry->length;
    entry->start += *entry->start == ' ';
    entry->length = strcspn(entry->start, " ");
    return entry->length;
}

static bool is_listed(struct text_part word, const char *list)
{
    for (struct text_part entry = {list, 0}; next_entry(&entry);) {
        if (entry.length == word.length && strncasecmp(entry.start, word.start, word.length) == 0)
            return true;
    }
    return false;
}

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static enum secrecy secrecy_of(struct text_part name)
{
    char letters[LONGEST_ENDING], *end = letters + sizeof(letters), *first = end;
    for (size_t i = name.length; i-- > 0 && first > letters;) {
        if (is_one_of(name.start[i], LETTERS))
            *--first = name.start[i];
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (struct text_part ending = {names[i].endings, 0}; next_entry(&ending);) {
            if (ending.length <= (size_t)(end - first) &&
                strncasecmp(end - ending.length, ending.start, ending.length) == 0)
                return names[i].secrecy;
        }
    }
    return SECRECY_NONE;
}

/* Words that people write seldom mix letters and digits for so long. */
static bool looks_generated(struct text_part value)
{
    size_t letters = 0, digits = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (is_one_of(value.start[i], LETTERS))
            letters++;
        else if (is_one_of(value.start[i], DIGITS))
            digits++;
        else
            letters = digits = 0;
        if (letters && digits && letters + digits >= SHORTEST_GENERATED)
            return true;
    }
    return false;
}

static bool is_secret(enum secrecy secrecy, struct text_part value)
{
    if (secrecy != SECRECY_CERTAIN || !value.length)
        return secrecy == SECRECY_DOUBTFUL && looks_generated(value);
    bool is_count = value.length <= LONGEST_COUNT && strspn(value.start, DIGITS) >= value.length;
    return !is_count && !is_listed(value, "true false none null yes no on off");
}

static bool is_issued_token(struct text_part word)
{
    for (size_t i = 0; i < COUNT_OF(issued_tokens); i++) {
        const char *set = issued_tokens[i].has_punctuation ? NAME_CHARACTERS : LETTERS DIGITS;
        for (struct text_part prefix = {issued_tokens[i].prefixes, 0}; next_entry(&prefix);) {
            if (strncmp(word.start, prefix.start, prefix.length) == 0 &&
                strspn(word.start + prefix.length, set) >= issued_tokens[i].length)
                return true;
        }
    }
    return false;
}

/* The password in what follows ://, or a token that stands there in place of a user's name. */
static struct text_part url_secret(const char *authority)
{
    const char *at = memrchr(authority, '@', strcspn(authority, "/" SPACES QUOTES));
    if (!at)
        return (struct text_part){0};
    struct text_part user = {authority, (size_t)(at - authority)};
    const char *colon = memchr(user.start, ':', user.length);
    if (looks_generated((struct text_part){authority, (size_t)((colon ? colon : at) - authority)}))
        return user;
    return colon ? (struct text_part){colon + 1, (size_t)(at - colon - 1)} : (struct text_part){0};
}

/* A text that is cut off may lack the closing quote. */
static struct text_part quoted_value(const char *quote, size_t most)
{
    size_t length = 0;
    for (const char *text = quote + 1; length < most && text[length] && text[length] != *quote;)
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return (struct text_part){quote + 1, length};
}

static struct text_part first_word(const char *start, size_t most)
{
    size_t length = 0;
    while (length < most && start[length] && !is_one_of(start[length], SPACES QUOTES "&"))
        length++;
    return (struct text_part){start, length};
}

/* In a header, the word before the credentials only says what kind they are. */
static struct text_part bare_value(const char *start, size_t most)
{
    struct text_part value = first_word(start, most);
    bool names_kind = start[value.length] == ' ' && is_listed(value, "Bearer Basic Token");
    return names_kind ? first_word(start + value.length + 1, most) : value;
}

/* What a name in the text is given, as in name=x, "name": "x", ["name"] = "x" and --name x. */
static struct text_part value_of(const char *text, struct text_part name, bool is_source,
                                 size_t most)
{
    const char *after = name.start + name.length;
    if (!is_source && name.start == text && *after == '=')
        return (struct text_part){after + 1, strnlen(after + 1, most)};
    bool is_option = *name.start == '-' && (!is_source || name.start[1] == '-');
    const char *sign = after + strspn(after, "\\] " QUOTES);
    bool is_assigned = (*sign == '=' && sign[1] != '=') || (*sign == ':' && sign[1] != '/');
    if (!is_assigned && !(is_option && *after == ' '))
        return (struct text_part){0};
    const char *start = is_assigned ? sign + 1 : after;
    start += strspn(start, " \\");
    if (is_one_of(*start, QUOTES)) {
        bool ends_label = is_source && is_one_of(start[1], " ,)+%"); /* print("token:", token) */
        return ends_label ? (struct text_part){0} : quoted_value(start, most);
    }
    bool in_query = name.start > text && is_one_of(name.start[-1], "?&");
    bool in_header = *after == ':' && is_listed(name, "Authorization");
    bool is_code = is_source || (*sign == '=' && sign > after);
    if ((is_code && !is_option && !in_query && !in_header) || (!is_assigned && *start == '-'))
        return (struct text_part){0};
    return bare_value(start, most);
}

/* The secret that this run of name characters is, or that it introduces. Its length is 0 if none.
 */
static struct text_part secret_at(const char *text, struct text_part name, bool is_source)
{
    const char *after = name.start + name.length;
    if (is_issued_token(name))
        return name;
    if (strncmp(after, "://", strlen("://")) == 0)
        return url_secret(after + strlen("://"));
    if (is_listed(name, "Bearer") && *after == ' ') {
        struct text_part value = bare_value(name.start, SIZE_MAX);
        return looks_generated(value) ? value : (struct text_part){0};
    }
    if (is_listed(name, "-----BEGIN"))
        return (struct text_part){name.start, strlen(name.start)};
    enum secrecy secrecy = secrecy_of(name);
    if (!secrecy || !is_secret(secrecy, value_of(text, name, is_source, LONGEST_JUDGED)))
        return (struct text_part){0};
    return value_of(text, name, is_source, SIZE_MAX);
}

static const char *redact(const char *text, bool is_source, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    const char *copied = text;
    for (const char *at = text; at && *(at += strcspn(at, NAME_CHARACTERS));) {
        struct text_part name = {at, strspn(at, NAME_CHARACTERS)};
        struct text_part secret = secret_at(text, name, is_source);
        at += name.length;
        if (!secret.length)
            continue;
        buffer_printf(&out, "%.*s" REDACTED, (int)(secret.start - copied), copied);
        at = copied = secret.start + secret.length;
    }
    if (copied == text)
        return text;
    const char *result = out.failed ? "" : words_format(arena, "%s%s", buffer_text(&out), copied);
    return *result ? result : REDACTED;
}

const char *redact_word(const char *word, struct arena *arena)
{
    return redact(word, false, arena);
}

const char *redact_source(const char *line, struct arena *arena)
{
    return redact(line, true, arena);
}

void redact_command(const char **words, size_t count, struct arena *arena)
{
    enum secrecy expected = SECRECY_NONE;
    for (size_t i = 0; i < count; i++) {
        const char *text = words[i] ? words[i] : "";
        struct text_part word = {text, strlen(text)};
        /* A generated value may start with a dash too. */
        bool is_option = *text == '-' && (text[1] == '-' || !expected || !looks_generated(word));
        bool hides = !is_option && is_secret(expected, word);
        words[i] = hides ? REDACTED : redact_word(words[i], arena);
        if (is_option && strspn(text, NAME_CHARACTERS) == word.length)
            expected = secrecy_of(word);
        else /* an option may take several */
            expected = hides ? SECRECY_DOUBTFUL : SECRECY_NONE;
    }
}
