#include "record/writer/claim.h"

#include "record/writer/earlier.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 100,
    MAX_OLD_TRACES = 100000,
    GUARD_STALE_SECONDS = 60
};

/* In order: the first two leave a name free. */
enum occupant {
    OCCUPANT_NONE,
    OCCUPANT_EMPTY,
    OCCUPANT_FOREIGN, /* not a trace, or not one that can be read */
    OCCUPANT_CURRENT, /* a trace that is being written, or is of this run */
    OCCUPANT_OLD,
};

static bool same_text(const char *one, const char *other)
{
    return one && other && strcmp(one, other) == 0;
}

/* Under a launcher's id, a rank that starts anew is a rerun. */
static bool same_run(const struct trace_process *one, const struct trace_process *other)
{
    bool rerun =
        one->job_reusable && one->rank == other->rank && !same_text(one->lineage, other->lineage);
    return same_text(one->job, other->job) && !rerun;
}

static enum occupant find_occupant(const char *path, const struct trace_process *self)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? OCCUPANT_NONE : OCCUPANT_FOREIGN;
    if (!S_ISREG(status.st_mode))
        return OCCUPANT_FOREIGN;
    if (!status.st_size)
        return OCCUPANT_EMPTY;
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = trace_reader_open(path, &refusal);
    if (!reader)
        return OCCUPANT_FOREIGN;
    bool is_live = trace_reader_condition(reader)->live;
    return is_live || same_run(self, trace_reader_process(reader)) ? OCCUPANT_CURRENT
                                                                   : OCCUPANT_OLD;
}

/* Renames a file to the first OLD.N that is free, and gives that name. */
static bool move_aside(const char *path, const struct path *old, struct path *numbered)
{
    for (unsigned number = 1; number <= MAX_OLD_TRACES; number++) {
        struct stat status;
        if (!path_format(numbered, "%s.%u", old->text, number))
            return false;
        if (lstat(numbered->text, &status) != 0)
            return errno == ENOENT && rename(path, numbered->text) == 0;
    }
    return false;
}

static bool retire(struct claim *claim, const struct trace_process *self)
{
    const char *path = claim->path.text;
    struct path old, numbered;
    if (!path_format(&old, "%s.old", path))
        return false;
    enum occupant occupant = find_occupant(old.text, self);
    if (occupant != OCCUPANT_NONE && occupant != OCCUPANT_OLD)
        return move_aside(path, &old, &numbered);
    if (occupant == OCCUPANT_OLD && earlier_may_hold_failure(old.text)) {
        if (!move_aside(old.text, &old, &numbered))
            return false;
        claim->kept_failure = numbered;
    }
    return rename(path, old.text) == 0;
}

/* Only one process at a time may look at a name's occupant and move it. This needs no locks. */
static bool take_guard(const struct path *guard)
{
    struct stat status;
    if (lstat(guard->text, &status) == 0 && time(NULL) - status.st_mtime > GUARD_STALE_SECONDS)
        rmdir(guard->text);
    return mkdir(guard->text, S_IRWXU) == 0;
}

/* Moves an earlier run's trace out of the way, and says what has the name afterwards. */
static enum occupant vacate(struct claim *claim, const struct trace_process *self)
{
    const char *path = claim->path.text;
    enum occupant occupant = find_occupant(path, self);
    struct path guard;
    if (occupant != OCCUPANT_OLD || !path_format(&guard, "%s.claim", path) || !take_guard(&guard))
        return occupant;
    occupant = find_occupant(path, self);
    if (occupant == OCCUPANT_OLD && retire(claim, self))
        occupant = OCCUPANT_NONE;
    rmdir(guard.text);
    return occupant;
}

/*
 * An empty file may be one that another process has just made, so the lock decides whose it is.
 * Where there are no locks, it is its creator's.
 */
static bool take_empty(struct claim *claim, bool create)
{
    if (!handle_open(&claim->handle, claim->path.text, create ? O_CREAT | O_EXCL : 0))
        return false;
    struct stat status;
    bool locked = handle_lock(&claim->handle) || (create && errno == ENOLCK);
    if (locked && handle_stat(&claim->handle, &status) && S_ISREG(status.st_mode) &&
        !status.st_size && (create || (status.st_uid == geteuid() && status.st_nlink == 1))) {
        fchmod(claim->handle.fd, S_IRUSR | S_IWUSR);
        return true;
    }
    handle_close(&claim->handle);
    errno = EEXIST;
    return false;
}

bool claim_name(struct claim *claim, const struct names *names, const struct trace_process *self)
{
    claim->displaced = false;
    *claim->kept_failure.text = '\0';
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (!names_candidate(names, attempt, &claim->path))
            return false;
        if (take_empty(claim, true))
            return true;
        if (errno != EEXIST)
            return false;
        enum occupant occupant = self ? vacate(claim, self) : OCCUPANT_CURRENT;
        if (occupant <= OCCUPANT_EMPTY && take_empty(claim, occupant == OCCUPANT_NONE))
            return true;
        claim->displaced |= attempt == 0 && occupant == OCCUPANT_FOREIGN;
    }
    errno = EEXIST;
    return false;
}
