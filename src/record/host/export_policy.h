/*
 * Whether to export GPU memory before a fault, so that the post-mortem can read it. Any user of the
 * machine who has an exported allocation's handle can open it.
 */
#ifndef GTRACE_RECORD_HOST_EXPORT_POLICY_H
#define GTRACE_RECORD_HOST_EXPORT_POLICY_H

#include <stdbool.h>
#include <sys/types.h>

enum postmortem_mode {
    POSTMORTEM_AUTO,
    POSTMORTEM_ON,
    POSTMORTEM_OFF,
};

/* Their names. Ends with NULL. */
extern const char *const postmortem_modes[];

/* Takes a name, or another word for on or off. False, and stores nothing, for other text. */
bool postmortem_mode_parse(const char *text, enum postmortem_mode *mode);

struct export_policy {
    bool exports_ahead;
    char words[200]; /* which mode applies, and why */
};

/* `root` goes before the system's paths, and is "" outside tests. */
struct export_policy export_policy_choose(enum postmortem_mode mode, const char *root, uid_t user);

#endif
