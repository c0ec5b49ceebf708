#include "record/host/export_policy.h"

#include "support/compiler.h"
#include "support/parse.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_ORDINARY_USER = 500, /* 1000 on most systems, and this on old ones */
    NOBODY = 65534,
    LINE_SIZE = 4096,
};

const char *const postmortem_modes[] = {"auto", "on", "off", NULL};

bool postmortem_mode_parse(const char *text, enum postmortem_mode *mode)
{
    bool is_on = false, is_auto = strcasecmp(text, postmortem_modes[POSTMORTEM_AUTO]) == 0;
    if (!is_auto && !parse_switch(text, &is_on))
        return false;
    *mode = is_auto ? POSTMORTEM_AUTO : is_on ? POSTMORTEM_ON : POSTMORTEM_OFF;
    return true;
}

static void close_file(FILE **file)
{
    if (*file)
        (void)fclose(*file);
}

static FILE *open_under(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s%s", root, name);
    return fopen(path, "re");
}

static bool is_local_source(const char *word)
{
    return *word == '[' || strchr(word, '=') || strcmp(word, "files") == 0 ||
           strcmp(word, "systemd") == 0 || strcmp(word, "compat") == 0;
}

/* With no such file, libc reads only /etc/passwd. */
static bool has_directory_service(const char *root)
{
    CLEANUP(close_file) FILE *file = open_under(root, "/etc/nsswitch.conf");
    char line[LINE_SIZE], *rest;
    while (file && fgets(line, sizeof(line), file)) {
        *strchrnul(line, '#') = '\0';
        const char *word = strtok_r(line, " \t\n:", &rest);
        bool is_passwd = word && strcmp(word, "passwd") == 0;
        while (is_passwd && (word = strtok_r(NULL, " \t\n:", &rest))) {
            if (!is_local_source(word))
                return true;
        }
    }
    return false;
}

static bool can_log_in(const struct passwd *account)
{
    const char *shell = account->pw_shell ? basename(account->pw_shell) : "";
    return strcmp(shell, "nologin") != 0 && strcmp(shell, "false") != 0;
}

/* Why others may be able to log in, or NULL. */
static const char *sign_of_others(const char *root, uid_t user)
{
    CLEANUP(close_file) FILE *container = open_under(root, "/.singularity.d");
    CLEANUP(close_file) FILE *file = open_under(root, "/etc/passwd");
    if (container)
        return "this container hides its host's accounts";
    if (has_directory_service(root))
        return "accounts come from a directory service";
    if (!file)
        return "the accounts cannot be listed";
    struct passwd entry, *account;
    char line[LINE_SIZE];
    unsigned ordinary = 0;
    bool has_user = false;
    while (fgetpwent_r(file, &entry, line, sizeof(line), &account) == 0) {
        if (*account->pw_name == '+')
            return "accounts come from a directory service";
        has_user |= account->pw_uid == user;
        ordinary += account->pw_uid >= FIRST_ORDINARY_USER && account->pw_uid != NOBODY &&
                    can_log_in(account);
    }
    if (ordinary > 1)
        return "several accounts can log in here";
    return has_user && feof(file) ? NULL : "this user is not among the listed accounts";
}

struct export_policy export_policy_choose(enum postmortem_mode mode, const char *root, uid_t user)
{
    const char *others = mode == POSTMORTEM_AUTO ? sign_of_others(root, user) : NULL;
    struct export_policy policy = {.exports_ahead = mode != POSTMORTEM_OFF && !others};
    const char *effect = "";
    if (mode == POSTMORTEM_ON)
        effect = ", so GPU memory is exported";
    else if (mode == POSTMORTEM_AUTO && !others)
        effect = " and nobody else can log in here, so GPU memory is exported";
    else if (mode == POSTMORTEM_AUTO)
        effect = ", which does not export GPU memory because ";
    snprintf(policy.words, sizeof(policy.words), "GTRACE_POSTMORTEM is %s%s%s",
             postmortem_modes[mode], effect, others ? others : "");
    return policy;
}
