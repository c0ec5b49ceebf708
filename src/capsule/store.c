/*
 * The first half of a capsule's id stands for its failure, so a folder's listing shows which
 * capsules only repeat an earlier one. Those go first, and a job that restarts for ever keeps its
 * first capsule and its latest.
 */
#include "capsule/store.h"

#include "capsule/capsule.h"
#include "support/clock.h"
#include "support/disk.h"
#include "support/file.h"
#include "support/map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HEX "[0-9a-f]"
#define OWN_NAME "*." HEX HEX HEX HEX HEX HEX HEX HEX CAPSULE_SUFFIX
#define PARTIAL ".part"
#define RECENT_NS (30 * NS_PER_SECOND)
#define WEEK_NS (NS_PER_SECOND * 7 * 24 * 60 * 60)

enum {
    MAX_CAPSULES = 64,
    HALF_ID_DIGITS = 4,
    SPARE_DISK = 64 << 20, /* for the trace, and the job's own last words */
};

struct listed_capsule {
    const char *name;
    uint64_t size;
    uint64_t modified_ns;
    bool is_own; /* this user's, and still under the name that gtrace gave it */
    bool is_partial;
    bool is_doomed; /* it is to be removed */
};

typedef ARRAY(struct listed_capsule) capsule_list;

static int compare_ages(const void *left, const void *right)
{
    const struct listed_capsule *a = left, *b = right;
    return (a->modified_ns > b->modified_ns) - (a->modified_ns < b->modified_ns);
}

/* Oldest first. */
static capsule_list list_capsules(const char *folder, struct arena *arena)
{
    capsule_list list = {0};
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        bool is_partial = fnmatch(OWN_NAME PARTIAL, name, 0) == 0;
        struct stat status;
        if ((!is_partial && fnmatch("*" CAPSULE_SUFFIX, name, 0) != 0) ||
            fstatat(dirfd(entries), name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct listed_capsule capsule = {
            .name = arena_strdup(arena, name),
            .size = (uint64_t)status.st_size,
            .modified_ns = timespec_to_ns(status.st_mtim),
            .is_own = status.st_uid == geteuid() && (is_partial || fnmatch(OWN_NAME, name, 0) == 0),
            .is_partial = is_partial,
        };
        if (capsule.name)
            (void)array_append(arena, &list, capsule);
    }
    if (entries)
        closedir(entries);
    if (list.count)
        qsort(list.items, list.count, sizeof(*list.items), compare_ages);
    return list;
}

bool capsule_newest(const char *folder, char path[PATH_MAX])
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    capsule_list list = list_capsules(folder, &arena);
    for (size_t i = list.count; i-- > 0;) {
        if (!list.items[i].is_partial)
            return snprintf(path, PATH_MAX, "%s/%s", folder, list.items[i].name) < PATH_MAX;
    }
    return false;
}

/* The capsules that share a folder's room with a new one, which is among them at its full size. */
struct capsule_share {
    capsule_list capsules;
    uint64_t size, count; /* of those that are not doomed */
    uint64_t room;
    uint64_t now_ns;
};

static bool is_older_than(const struct capsule_share *share, const struct listed_capsule *capsule,
                          uint64_t age_ns)
{
    return capsule->modified_ns + age_ns <= share->now_ns;
}

static bool dwarfs(const struct listed_capsule *capsule, uint64_t size)
{
    return capsule->size / 2 > size;
}

/* One that a run with a higher limit made is not this run's to count or to remove. */
static struct capsule_share find_share(const char *folder, uint64_t new_size, uint64_t limit,
                                       struct arena *arena)
{
    struct capsule_share share = {.room = 2 * limit, .now_ns = clock_read(CLOCK_REALTIME)};
    capsule_list all = list_capsules(folder, arena);
    array_for_each(capsule, &all) {
        capsule->is_doomed = capsule->is_partial && is_older_than(&share, capsule, RECENT_NS);
        bool had_higher_limit = capsule->size > limit && dwarfs(capsule, new_size);
        if (!capsule->is_own || (had_higher_limit && !capsule->is_doomed))
            continue;
        (void)array_append(arena, &share.capsules, *capsule);
        share.size += capsule->is_doomed ? 0 : capsule->size;
        share.count += !capsule->is_doomed;
    }
    return share;
}

static bool has_room(const struct capsule_share *share)
{
    return share->size <= share->room && share->count <= MAX_CAPSULES;
}

/* A recent one is probably another rank's, of the failure that is being reported now. */
static void doom_if_needed(struct capsule_share *share, struct listed_capsule *capsule)
{
    if (has_room(share) || capsule->is_doomed || !is_older_than(share, capsule, RECENT_NS))
        return;
    capsule->is_doomed = true;
    share->size -= capsule->size;
    share->count--;
}

static const char *id_of(const struct listed_capsule *capsule)
{
    return strchr(capsule->name, '\0') - strlen(CAPSULE_SUFFIX) - 2 * (size_t)HALF_ID_DIGITS;
}

static bool is_repeat(const struct capsule_share *share, const struct listed_capsule *capsule)
{
    for (const struct listed_capsule *older = share->capsules.items; older < capsule; older++) {
        if (!older->is_partial && !capsule->is_partial &&
            strncmp(id_of(older), id_of(capsule), HALF_ID_DIGITS) == 0)
            return true;
    }
    return false;
}

static bool make_room(const char *folder, int held_folder, uint64_t new_size, uint64_t limit)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct capsule_share share = find_share(folder, new_size, limit, &arena);
    array_for_each(capsule, &share.capsules) {
        if (is_repeat(&share, capsule))
            doom_if_needed(&share, capsule);
    }
    array_for_each(capsule, &share.capsules) {
        if (is_older_than(&share, capsule, WEEK_NS) && !dwarfs(capsule, new_size))
            doom_if_needed(&share, capsule);
    }
    array_for_each(capsule, &share.capsules) {
        if (capsule->is_doomed && has_room(&share))
            unlinkat(held_folder, capsule->name, 0);
    }
    return has_room(&share);
}

static bool disk_can_take(int file, uint64_t size)
{
    struct statvfs disk;
    bool is_known = fstatvfs(file, &disk) == 0 && disk.f_blocks;
    return !is_known || ((uint64_t)disk.f_bavail * disk.f_frsize >= size + SPARE_DISK &&
                         size <= disk_allowance(file, 0, 1));
}

/* Gives the folder of a path, open. Where there are no locks, ranks may all give way at once. */
static int lock_folder(const char *path, char folder[PATH_MAX])
{
    char copy[PATH_MAX];
    snprintf(folder, PATH_MAX, "%s", dirname(memcpy(copy, path, strlen(path) + 1)));
    int held = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(held, LOCK_EX);
    return held;
}

/* Another rank that was listing the folder meanwhile could miss both names. */
static bool rename_whole(const struct stored_capsule *stored)
{
    char folder[PATH_MAX];
    CLEANUP(descriptor_close) int held = lock_folder(stored->path, folder);
    return rename(stored->partial, stored->path) == 0;
}

/* Gives why not, or NULL. The file takes its size at once, so that other ranks count it. */
static const char *claim_room(const char *path, uint64_t size, uint64_t limit, int *file)
{
    char folder[PATH_MAX];
    CLEANUP(descriptor_close) int held = lock_folder(path, folder);
    *file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*file < 0)
        return strerror(errno);
    const char *refusal = NULL;
    if (!disk_can_take(*file, size))
        refusal = "the disk is nearly full";
    else if (ftruncate(*file, (off_t)size) != 0)
        refusal = strerror(errno);
    else if (!make_room(folder, held, size, limit))
        refusal = "those of other ranks or earlier failures fill the folder's share; remove or "
                  "rename some";
    if (refusal)
        unlink(path);
    return refusal;
}

static bool choose_name(struct stored_capsule *stored, const char *stem)
{
    uint16_t failure = (uint16_t)hash_mix(0, stored->failure);
    uint16_t serial = (uint16_t)hash_mix(clock_read(CLOCK_REALTIME), (uint64_t)getpid());
    for (unsigned tries = 0; tries <= UINT16_MAX; tries++, serial++) {
        if (snprintf(stored->path, PATH_MAX, "%s.%04x%04x" CAPSULE_SUFFIX, stem, failure, serial) >=
            PATH_MAX)
            return false;
        if (access(stored->path, F_OK) != 0)
            return snprintf(stored->partial, PATH_MAX, "%s" PARTIAL, stored->path) < PATH_MAX;
    }
    return false;
}

void capsule_store(struct stored_capsule *stored, const char *stem, const void *bytes,
                   uint64_t size, uint64_t limit)
{
    CLEANUP(descriptor_close) int file = -1;
    const char *refusal = strerror(ENAMETOOLONG);
    if (choose_name(stored, stem))
        refusal = claim_room(stored->partial, size, limit, &file);
    if (!refusal && (!write_all(file, bytes, size) || !rename_whole(stored))) {
        refusal = strerror(errno);
        unlink(stored->partial);
    }
    snprintf(stored->refusal, sizeof(stored->refusal), "%s", refusal ? refusal : "");
    stored->is_whole = !refusal;
}
