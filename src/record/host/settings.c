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

static bool read_text(const char *text, void *setting)
{
    *(const char **)setting = strdup(text);
    return true;
}

static bool read_count(const char *text, void *setting)
{
    return parse_number(text, setting);
}

static bool read_count_or_off(const char *text, void *setting)
{
    return parse_number_or_off(text, setting);
}

static bool read_size_or_off(const char *text, void *setting)
{
    return parse_size_or_off(text, setting);
}

static bool read_max_size(const char *text, void *setting)
{
    return settings.max_size_given = parse_size_or_off(text, setting);
}

static bool read_seconds(const char *text, void *setting)
{
    return parse_seconds(text, setting);
}

static bool read_seconds_or_off(const char *text, void *setting)
{
    return parse_seconds_or_off(text, setting);
}

static bool read_switch(const char *text, void *setting)
{
    return parse_switch(text, setting);
}

static bool read_markers(const char *text, void *setting)
{
    uint64_t index;
    if (!parse_choice(text, (const char *[]){"events", "memory", "off", NULL}, &index))
        return false;
    *(enum gtrace_markers *)setting = (enum gtrace_markers)index;
    return true;
}

static bool read_tier(const char *text, void *setting)
{
    uint64_t index;
    if (!parse_choice(text, (const char *[]){"sampled", "timing", "counters", NULL}, &index))
        return false;
    *(enum gtrace_tier *)setting = (enum gtrace_tier)index;
    return true;
}

static bool read_postmortem(const char *text, void *setting)
{
    uint64_t index;
    if (!parse_choice(text, (const char *[]){"off", "on", "auto", NULL}, &index))
        return false;
    *(bool *)setting = index != 0;
    return true;
}

static bool read_profile_start(const char *text, void *setting)
{
    uint64_t index;
    if (!parse_choice(text, (const char *[]){"start", "api", NULL}, &index))
        return false;
    *(bool *)setting = index == 1;
    return true;
}

#define A_SIZE "a size such as 500M"
#define A_TIME "a number of seconds or a time such as 5min"

static const struct setting {
    const char *name;
    bool (*read)(const char *text, void *setting);
    void *setting;
    const char *expected;
} variables[] = {
    {"GTRACE_OUTPUT", read_text, &settings.output, NULL},
    {"GTRACE_JOB", read_text, &settings.job, NULL},
    {"GTRACE_CUPTI", read_text, &settings.cupti, NULL},
    {"GTRACE_MAX_SIZE", read_max_size, &settings.max_size, A_SIZE ", or off"},
    {"GTRACE_MARKERS", read_markers, &settings.markers, "events, memory or off"},
    {"GTRACE_GRAPH_STRIDE", read_count_or_off, &settings.graph_stride, "a whole number, or off"},
    {"GTRACE_HANG_SECONDS", read_seconds_or_off, &settings.hang_ns, A_TIME ", or off"},
    {"GTRACE_POSTMORTEM", read_postmortem, &settings.postmortem, "auto, on or off"},
    {"GTRACE_POSTMORTEM_SECONDS", read_seconds, &settings.postmortem_ns, A_TIME},
    {"GTRACE_CAPSULE_SIZE", read_size_or_off, &settings.capsule_size, A_SIZE ", or off"},
    {"GTRACE_AUDIT", read_switch, &settings.audit, "on or off"},
    {"GTRACE_HANDOVER", read_switch, &settings.hand_over, "on or off"},
    {"GTRACE_PROFILE", read_tier, &settings.tier, "sampled, timing or counters"},
    {"GTRACE_PROFILE_FROM", read_profile_start, &settings.profile_on_request, "start or api"},
    {"GTRACE_PROFILE_DELAY", read_seconds_or_off, &settings.profile_delay_ns, A_TIME ", or off"},
    {"GTRACE_PROFILE_DURATION", read_seconds_or_off, &settings.profile_length_ns,
     A_TIME ", or off"},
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
        bool is_unset = variable->read == read_text ? !*text : parse_is_blank(text);
        if (!is_unset && !variable->read(text, variable->setting))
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
}
