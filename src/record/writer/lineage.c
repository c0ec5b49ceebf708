#include "record/writer/lineage.h"

#include "support/parse.h"
#include "trace/liveness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_ANCESTORS = 64,
    READ_SIZE = 16 * 1024,
    PROC_PATH_SIZE = 64
};

void lineage_read(uint32_t pid, const char *name, struct buffer *out)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (uint8_t *room; (room = buffer_reserve(out, READ_SIZE));) {
        ssize_t got = read(fd, room, READ_SIZE);
        if (got <= 0)
            break;
        out->size += (size_t)got;
    }
    close(fd);
}

bool lineage_started_with(uint32_t pid, const char *variable)
{
    CLEANUP(buffer_deinit) struct buffer environment = {0};
    lineage_read(pid, "environ", &environment);
    const char *entries = buffer_text(&environment);
    size_t length = strlen(variable);
    for (size_t at = 0; !environment.failed && at < environment.size;
         at += strlen(entries + at) + 1) {
        if (strncmp(entries + at, variable, length) == 0 && entries[at + length] == '=')
            return true;
    }
    return false;
}

static bool has_library_mapped(uint32_t pid)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    lineage_read(pid, "maps", &maps);
    return strstr(buffer_text(&maps), "/libgtrace.so") != NULL;
}

static bool stat_executable(uint32_t pid, struct stat *status)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%u/exe", pid);
    return stat(path, status) == 0;
}

static bool same_executable(uint32_t pid, uint32_t other_pid)
{
    struct stat one, other;
    return stat_executable(pid, &one) && stat_executable(other_pid, &other) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* A notebook server outlives its kernels, and each of those is a run of its own. */
static bool is_notebook_server(uint32_t pid)
{
    const char *text = getenv("JPY_PARENT_PID");
    uint64_t server;
    return text && parse_number(text, &server) && server == pid;
}

uint32_t lineage_root(void)
{
    uint32_t root = (uint32_t)getpid();
    uint32_t pid = (uint32_t)getppid();
    struct process_identity identity;
    for (int i = 0; i < MAX_ANCESTORS && pid && !is_notebook_server(pid); i++) {
        if (!process_identify(pid, &identity))
            break;
        if ((same_executable(pid, root) && lineage_started_with(pid, "CUDA_INJECTION64_PATH")) ||
            has_library_mapped(pid))
            root = pid;
        pid = identity.parent_pid;
    }
    return root;
}
