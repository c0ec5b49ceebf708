#include "capture.h"

#include "support/clock.h"

#include <check.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

void exported_deinit(struct exported *exported)
{
    arena_deinit(&exported->arena);
    site_exporter_deinit(&exported->exporter);
}

uint32_t exported_add(struct exported *exported, struct site *site)
{
    uint32_t id = site_export(&exported->exporter, site, &exported->dictionary, &exported->arena);
    site_release(site);
    if (!id || !array_append(&exported->arena, &exported->sites, id))
        abort();
    return id;
}

void exported_annotate(struct exported *exported)
{
    site_annotate(&exported->sites, &exported->dictionary, &exported->arena, UINT64_MAX);
}

size_t exported_depth(const struct exported *exported, uint32_t site)
{
    return exported->dictionary.sites.items[site - 1].native.count;
}

const struct trace_frame *exported_frame(const struct exported *exported, uint32_t site, size_t at)
{
    ck_assert_uint_lt(at, exported_depth(exported, site));
    uint32_t frame = exported->dictionary.sites.items[site - 1].native.items[at];
    return &exported->dictionary.frames.items[frame - 1];
}

const struct trace_module *exported_module(const struct exported *exported, uint32_t site,
                                           size_t at)
{
    return &exported->dictionary.modules.items[exported_frame(exported, site, at)->module - 1];
}

static void start(void)
{
    clock_start();
    site_start();
}

void capture_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

OWN_FRAME void *capture_here(void)
{
    return site_capture();
}

OWN_FRAME static void *turn_left(uint64_t path, int depth, capture_function function)
{
    return call_by_path(path, depth, function);
}

OWN_FRAME static void *turn_right(uint64_t path, int depth, capture_function function)
{
    return call_by_path(path, depth, function);
}

OWN_FRAME void *call_by_path(uint64_t path, int depth, capture_function function)
{
    if (depth < 2)
        return function();
    return (path & 1 ? turn_left : turn_right)(path >> 1, depth - 2, function);
}

#ifndef PLUGIN_FOLDER
#define PLUGIN_FOLDER "tests/stack/.libs"
#endif

const char *plugin_path(const char *name)
{
    static __thread char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/plugin_%s.so", PLUGIN_FOLDER, name);
    return path;
}

void *call_through(const char *library, capture_function function, void **code)
{
    void *handle = dlopen(library, RTLD_NOW);
    *code = handle ? dlsym(handle, "plugin_one") : NULL;
    if (handle && !*code)
        *code = dlsym(handle, "plugin_two");
    if (!*code)
        abort();
    void *result = ((void *(*)(capture_function)) * code)(function);
    dlclose(handle);
    return result;
}

void copy_file(const char *from, const char *to)
{
    FILE *in = fopen(from, "rb");
    FILE *out = fopen(to, "wb");
    ck_assert(in && out);
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof(block), in));)
        ck_assert_uint_eq(fwrite(block, 1, size, out), size);
    fclose(in);
    fclose(out);
}
