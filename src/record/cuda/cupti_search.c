#include "record/cuda/cupti_search.h"

#include "support/compiler.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    OLDEST_MAJOR = 12,
    NEWEST_MAJOR = 13,
    LOAD_FLAGS = RTLD_LAZY | RTLD_LOCAL,
};

/* Folders below a prefix, as patterns. Wheels come first: a framework will load its own later. */
static const char *const folders[] = {
    "lib*/python3*/*-packages/nvidia/*/lib", "lib", "lib64", "extras/CUPTI/lib64", "targets/*/lib",
};

static int copy_cupti_path(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    const char *slash = strrchr(module->dlpi_name, '/');
    const char *name = slash ? slash + 1 : module->dlpi_name;
    /* Some wheels put a hash after the name: libcupti-1a2b3c.so.12. */
    if (strncmp(name, "libcupti.", 9) != 0 && strncmp(name, "libcupti-", 9) != 0)
        return 0;
    return snprintf(path, PATH_MAX, "%s", module->dlpi_name) < PATH_MAX;
}

static void *open_mapped(void)
{
    char path[PATH_MAX];
    return dl_iterate_phdr(copy_cupti_path, path) ? dlopen(path, LOAD_FLAGS | RTLD_NOLOAD) : NULL;
}

static void *open_first_match(const char *pattern)
{
    glob_t matches;
    if (glob(pattern, 0, NULL, &matches) != 0)
        return NULL;
    void *handle = NULL;
    for (size_t i = 0; i < matches.gl_pathc && !handle; i++)
        handle = dlopen(matches.gl_pathv[i], LOAD_FLAGS);
    globfree(&matches);
    return handle;
}

static void *open_below(const char *prefix, const char *soname)
{
    void *handle = NULL;
    for (size_t i = 0; prefix && *prefix && i < COUNT_OF(folders) && !handle; i++) {
        char pattern[PATH_MAX];
        if (snprintf(pattern, sizeof(pattern), "%s/%s/%s", prefix, folders[i], soname) < PATH_MAX)
            handle = open_first_match(pattern);
    }
    return handle;
}

/* For a file in PREFIX/bin or PREFIX/lib. */
static void *open_below_prefix_of(const char *file, const char *soname)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (!slash || slash - file < 3 ||
        (strncmp(slash - 3, "bin", 3) != 0 && strncmp(slash - 3, "lib", 3) != 0))
        return NULL;
    char prefix[PATH_MAX];
    (void)snprintf(prefix, sizeof(prefix), "%.*s/..", (int)(slash - file), file);
    return open_below(prefix, soname);
}

static const char *own_file(void)
{
    Dl_info module;
    return dladdr(folders, &module) ? module.dli_fname : NULL;
}

static void *open_version(int major)
{
    char soname[32];
    (void)snprintf(soname, sizeof(soname), "libcupti.so.%d", major);
    /* The path as it was executed: a virtual environment's python is a link out of it. */
    const char *program = (const char *)getauxval(AT_EXECFN);
    void *handle = open_below_prefix_of(program, soname);
    if (!handle)
        handle = dlopen(soname, LOAD_FLAGS);
    if (!handle)
        handle = open_below_prefix_of(own_file(), soname);
    const char *prefixes[] = {
        getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"), getenv("CUDA_HOME"),
        getenv("CUDA_PATH"),   "/usr/local/cuda*",     "/opt/cuda",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes) && !handle; i++)
        handle = open_below(prefixes[i], soname);
    return handle;
}

void *cupti_search(const char *named, int driver_version)
{
    void *handle = open_mapped();
    if (handle || named)
        return handle ? handle : dlopen(named, LOAD_FLAGS);
    int newest = driver_version > 0 ? driver_version / 1000 : NEWEST_MAJOR;
    for (int major = newest; major >= OLDEST_MAJOR && !handle; major--)
        handle = open_version(major);
    return handle;
}

const char *library_path(void *handle)
{
    struct link_map *module;
    return dlinfo(handle, RTLD_DI_LINKMAP, &module) == 0 ? module->l_name : "libcupti";
}
