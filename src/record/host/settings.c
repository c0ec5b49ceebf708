#include "record/host/settings.h"

#include "record/host/notice.h"
#include "support/parse.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings settings = {
    .max_size = 1ULL << 30,
    .hang_ns = 60 * NS_PER_SECOND,
    .postmortem = true,
    .postmortem_ns = 10 * NS_PER_SECOND,
    .capsule_size = DEFAULT_CAPSULE_SIZE,
};

/* Each type's kind of field, its parser if it is a number, and how a notice describes it. */
#define TYPE_TEXT FIELD_TEXT, NULL, NULL
#define TYPE_CHOICE FIELD_CHOICE, NULL, NULL
#define TYPE_SWITCH FIELD_SWITCH, NULL, "on or off"
#define TYPE_COUNT FIELD_NUMBER, parse_number, "a whole number"
#define TYPE_NUMBER_OR_OFF FIELD_NUMBER, parse_number_or_off, "a whole number, or off"
#define TYPE_SIZE_OR_OFF FIELD_NUMBER, parse_size_or_off, "a size such as 500M, or off"
#define TYPE_SECONDS FIELD_NUMBER, parse_seconds, A_TIME
#define TYPE_SECONDS_OR_OFF FIELD_NUMBER, parse_seconds_or_off, A_TIME ", or off"
#define A_TIME "a number of seconds or a time such as 5min"

enum field_kind {
    FIELD_TEXT,
    FIELD_CHOICE, /* an enum, or a bool that only the first choice leaves false */
    FIELD_SWITCH,
    FIELD_NUMBER,
};

#define VARIABLE(id, field, type, choices, ...)                                                    \
    {"GTRACE_" #id, &settings.field, sizeof(settings.field), choices, TYPE_##type},

static const struct setting {
    const char *name;
    void *field;
    size_t size;
    const char *const *choices;
    enum field_kind kind;
    bool (*parse)(const char *text, uint64_t *number);
    const char *expected;
} variables[] = {SETTINGS(VARIABLE)};

static bool store(const struct setting *variable, const char *text)
{
    uint64_t index;
    if (variable->kind == FIELD_NUMBER)
        return variable->parse(text, variable->field);
    if (variable->kind == FIELD_SWITCH)
        return parse_switch(text, variable->field);
    if (variable->kind == FIELD_TEXT)
        *(const char **)variable->field = strdup(text);
    else if (!parse_choice(text, variable->choices, &index))
        return false;
    else if (variable->size == sizeof(bool))
        *(bool *)variable->field = index;
    else
        *(unsigned *)variable->field = (unsigned)index;
    return true;
}

static void read_value(const struct setting *variable, const char *text)
{
    if (variable->kind == FIELD_TEXT ? !*text : parse_is_blank(text))
        return;
    if (store(variable, text)) {
        settings.max_size_given |= variable->field == &settings.max_size;
        return;
    }
    CLEANUP(buffer_deinit) struct buffer choices = {0};
    for (const char *const *choice = variable->choices; choice && *choice; choice++)
        buffer_printf(&choices, "%s%s", !choices.size ? "" : choice[1] ? ", " : " or ", *choice);
    notice(GTRACE_NOTE_GENERAL, "ignoring %s=%.80s: expected %s", variable->name, text,
           variable->expected ? variable->expected : buffer_text(&choices));
}

static void read_variable(const char *name, const char *text)
{
    const char *names[COUNT_OF(variables)];
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        names[i] = variables[i].name;
        if (strcmp(name, names[i]) == 0) {
            read_value(&variables[i], text);
            return;
        }
    }
    const char *meant = text_closest(name, names, COUNT_OF(names));
    if (meant)
        notice(GTRACE_NOTE_GENERAL, "ignoring %s: did you mean %s?", name, meant);
    else
        notice(GTRACE_NOTE_GENERAL, "ignoring %s: libgtrace(7) lists the settings", name);
}

void settings_read(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strncmp(*entry, "GTRACE_", strlen("GTRACE_")) != 0)
            continue;
        char *name = strndup(*entry, (size_t)(equals - *entry));
        if (name)
            read_variable(name, equals + 1);
        free(name);
    }
}
