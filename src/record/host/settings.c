#include "record/host/settings.h"

#include "record/host/notice.h"
#include "support/parse.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct settings settings = {
    .max_size = 1ULL << 30,
    .hang_ns = 60 * NS_PER_SECOND,
    .postmortem_ns = 10 * NS_PER_SECOND,
    .capsule_size = DEFAULT_CAPSULE_SIZE,
};

/* The word's place in the list, or -1. */
static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return i;
    }
    return -1;
}

static bool read_text(const char *text, void *setting)
{
    *(const char **)setting = strdup(text);
    return true;
}

static bool read_count(const char *text, void *setting)
{
    return parse_number(text, setting);
}

static bool read_size(const char *text, void *setting)
{
    return parse_size(text, setting);
}

static bool read_seconds(const char *text, void *setting)
{
    return parse_seconds(text, setting);
}

static bool read_switch(const char *text, void *setting)
{
    return parse_switch(text, setting);
}

static bool read_markers(const char *text, void *setting)
{
    int index = find_word(text, (const char *[]){"events", "memory", "off", NULL});
    if (index >= 0)
        *(enum gtrace_markers *)setting = (enum gtrace_markers)index;
    return index >= 0;
}

static bool read_tier(const char *text, void *setting)
{
    int index = find_word(text, (const char *[]){"sampled", "timing", "counters", NULL});
    if (index >= 0)
        *(enum gtrace_tier *)setting = (enum gtrace_tier)index;
    return index >= 0;
}

static bool read_postmortem(const char *text, void *setting)
{
    return postmortem_mode_parse(text, setting);
}

static bool read_profile_start(const char *text, void *setting)
{
    int index = find_word(text, (const char *[]){"start", "api", NULL});
    *(bool *)setting = index == 1;
    return index >= 0;
}

static const struct setting {
    const char *name;
    bool (*read)(const char *text, void *setting);
    void *setting;
    const char *expected;
} variables[] = {
    {"GTRACE_OUTPUT", read_text, &settings.output, NULL},
    {"GTRACE_JOB", read_text, &settings.job, NULL},
    {"GTRACE_CUPTI", read_text, &settings.cupti, NULL},
    {"GTRACE_MAX_SIZE", read_size, &settings.max_size, "a size such as 500M, or 0"},
    {"GTRACE_MARKERS", read_markers, &settings.markers, "events, memory or off"},
    {"GTRACE_GRAPH_STRIDE", read_count, &settings.graph_stride, "a whole number"},
    {"GTRACE_HANG_SECONDS", read_seconds, &settings.hang_ns, "a number of seconds"},
    {"GTRACE_POSTMORTEM", read_postmortem, &settings.postmortem, "auto, on or off"},
    {"GTRACE_POSTMORTEM_SECONDS", read_seconds, &settings.postmortem_ns, "a number of seconds"},
    {"GTRACE_CAPSULE_SIZE", read_size, &settings.capsule_size, "a size such as 500M, or 0"},
    {"GTRACE_AUDIT", read_switch, &settings.audit, "0 or 1"},
    {"GTRACE_HANDOVER", read_switch, &settings.hand_over, "0 or 1"},
    {"GTRACE_PROFILE", read_tier, &settings.tier, "sampled, timing or counters"},
    {"GTRACE_PROFILE_FROM", read_profile_start, &settings.profile_on_request, "start or api"},
    {"GTRACE_PROFILE_DELAY", read_seconds, &settings.profile_delay_ns, "a number of seconds"},
    {"GTRACE_PROFILE_DURATION", read_seconds, &settings.profile_length_ns, "a number of seconds"},
    {"GTRACE_COUNTERS_KERNEL", read_text, &settings.counters_kernel, NULL},
    {"GTRACE_COUNTERS_LIMIT", read_count, &settings.counters_limit, "a whole number"},
};

static void read_variable(const char *name, const char *text)
{
    const char *names[COUNT_OF(variables)];
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const struct setting *variable = &variables[i];
        names[i] = variable->name;
        if (strcmp(name, variable->name) != 0)
            continue;
        if (*text && !variable->read(text, variable->setting))
            notice(GTRACE_NOTE_GENERAL, "ignoring %s=%.80s: expected %s", name, text,
                   variable->expected);
        return;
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
    settings.export = export_policy_choose(settings.postmortem, "", geteuid());
}
