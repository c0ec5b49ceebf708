/* Interning, modules, export and annotation, alone and among threads, forks and unloads. */
#include "../stack/capture.h"
#include "support/clock.h"
#include "support/suite.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH = 60,
    THREADS = 64,
};

START_TEST(one_stack_is_one_site)
{
    capture_start();
    struct site *sites[4];
    for (volatile size_t i = 0; i < COUNT_OF(sites); i++)
        sites[i] = call_by_path(i % 2, DEPTH, capture_here);
    ck_assert(sites[0] == sites[2] && sites[1] == sites[3]);
    ck_assert_uint_ne(site_id(sites[0]), site_id(sites[1]));

    CLEANUP(exported_deinit) struct exported exported = {0};
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        ck_assert_uint_eq(exported_add(&exported, sites[i]), i % 2 + 1);
    ck_assert_uint_lt(exported.dictionary.frames.count, DEPTH / 2);
}
END_TEST

START_TEST(null_is_no_site)
{
    CLEANUP(exported_deinit) struct exported exported = {0};
    site_release(site_retain(NULL));
    ck_assert_uint_eq(site_id(NULL), 0);
    ck_assert_uint_eq(site_export(&exported.exporter, NULL, &exported.dictionary, &exported.arena),
                      0);
}
END_TEST

START_TEST(export_can_be_tried_again_after_memory_ran_out)
{
    capture_start();
    struct site *site = capture_here();
    CLEANUP(exported_deinit) struct exported exported = {.arena.limit = 1};
    ck_assert_uint_eq(site_export(&exported.exporter, site, &exported.dictionary, &exported.arena),
                      0);
    exported.arena.limit = 0;
    ck_assert_uint_eq(exported_add(&exported, site), 1);
}
END_TEST

/* Sanitizers replace malloc(), and then this stays 0. */
static size_t heap_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

START_TEST(idle_sites_are_freed_and_held_ones_kept)
{
    capture_start();
    struct site *held = NULL;
    uint64_t first_ids[2] = {0};
    size_t before = heap_in_use();
    const uint64_t count = before ? 30000 : 12000; /* fewer where only sweeps can be tested */
    for (volatile uint64_t i = 0; i < 2 * (count + 2); i++) {
        uint64_t path = i / 2 % count; /* each twice, so that it looks worth keeping */
        struct site *site = call_by_path(path, 2 * DEPTH, capture_here);
        if (i == 0)
            held = site_retain(site);
        if (path < 2 && i < count)
            first_ids[path] = site_id(site);
        else if (path < 2)
            ck_assert_int_eq(site_id(site) == first_ids[path], path == 0);
        site_release(site);
    }
    ck_assert_uint_lt(heap_in_use() - before, 14 << 20);
    site_release(held);
}
END_TEST

START_TEST(a_reused_address_gets_the_new_library)
{
    static const char *const names[] = {"one", "two"};
    capture_start();
    CLEANUP(exported_deinit) struct exported exported = {0};
    void *previous = NULL;
    bool reused = false;
    for (volatile size_t i = 0; i < 8; i++) {
        void *code;
        const char *path = plugin_path(names[i % 2]);
        uint32_t site = exported_add(&exported, call_through(path, capture_here, &code));
        exported_annotate(&exported);
        ck_assert_uint_eq(site, i % 2 + 1);
        ck_assert_str_eq(exported_module(&exported, site, 1)->path, path);
        ck_assert_uint_gt(exported_module(&exported, site, 1)->build_id.count, 0);
        ck_assert_str_eq(exported_frame(&exported, site, 1)->function + strlen("plugin_"),
                         names[i % 2]);
        ck_assert_str_eq(exported_frame(&exported, site, 2)->function, "call_through");
        reused |= code == previous;
        previous = code;
    }
    ck_assert_msg(reused, "no address was reused, so nothing was tested");
}
END_TEST

static void *leave_folder_and_capture(void)
{
    ck_assert_int_eq(chdir("/"), 0);
    return capture_here();
}

START_TEST(a_relative_library_gets_its_full_path)
{
    capture_start();
    enter_scratch_folder();
    copy_file(plugin_path("one"), "a b.so");
    char *expected = realpath("a b.so", NULL);
    CLEANUP(exported_deinit) struct exported exported = {0};
    void *code;
    exported_add(&exported, call_through("./a b.so", leave_folder_and_capture, &code));
    bool found = false;
    array_for_each(module, &exported.dictionary.modules)
        found |= strcmp(module->path, expected) == 0;
    ck_assert(found);
    free(expected);
}
END_TEST

START_TEST(only_the_innermost_frames_of_the_driver_are_dropped)
{
    static const char *const libraries[] = {"./libcuda.so.1", "./libcupti.so.13", "./libcudart.so"};
    capture_start();
    enter_scratch_folder();
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        copy_file(plugin_path("one"), libraries[i]);
        CLEANUP(exported_deinit) struct exported exported = {0};
        void *code;
        exported_add(&exported, call_through(libraries[i], (capture_function)site_capture, &code));
        exported_add(&exported, call_through(libraries[i], capture_here, &code));
        exported_annotate(&exported);
        ck_assert_str_eq(exported_frame(&exported, 1, 0)->function,
                         i < 2 ? "call_through" : "plugin_one");
        ck_assert_str_eq(exported_frame(&exported, 2, 1)->function, "plugin_one");
    }
}
END_TEST

START_TEST(names_come_only_from_the_build_that_ran)
{
    capture_start();
    enter_scratch_folder();
    copy_file(plugin_path("one"), "plugin.so");
    CLEANUP(exported_deinit) struct exported exported = {0};
    void *code;
    uint32_t site = exported_add(&exported, call_through("./plugin.so", capture_here, &code));

    site_annotate(&exported.sites, &exported.dictionary, &exported.arena, clock_now());
    ck_assert_ptr_null(exported_frame(&exported, site, 0)->function);

    copy_file(plugin_path("two"), "plugin.so");
    exported_annotate(&exported);
    for (off_t size = 8192; size > 0; size /= 2) {
        copy_file(plugin_path("one"), "plugin.so");
        ck_assert_int_eq(truncate("plugin.so", size), 0);
        exported_annotate(&exported);
    }
    unlink("plugin.so");
    ck_assert_int_eq(mkfifo("plugin.so", 0600), 0);
    exported_annotate(&exported);
    ck_assert_str_eq(exported_frame(&exported, site, 0)->function, "capture_here");
    ck_assert_ptr_null(exported_frame(&exported, site, 1)->function);

    unlink("plugin.so");
    copy_file(plugin_path("one"), "plugin.so");
    exported_annotate(&exported);
    ck_assert_str_eq(exported_frame(&exported, site, 1)->function, "plugin_one");
}
END_TEST

static atomic_bool is_done;
static atomic_uint_fast64_t next_path;

/* New sites, which cause sweeps, mixed with a few that all threads share. */
static void *capture_many(void *unused)
{
    for (volatile int i = 0; i < 100; i++) {
        int depth = DEPTH + 2 * (i % 4);
        uint64_t path = i % 3 ? next_path++ : 0;
        CLEANUP(exported_deinit) struct exported exported = {0};
        uint32_t site = exported_add(&exported, call_by_path(path, depth, capture_here));
        uint32_t base = exported_add(&exported, call_by_path(0, 0, capture_here));
        if (exported_depth(&exported, site) != exported_depth(&exported, base) + (size_t)depth)
            abort();
    }
    return unused;
}

static void *load_and_unload(void *name)
{
    while (!is_done) {
        void *code;
        CLEANUP(exported_deinit) struct exported exported = {0};
        exported_add(&exported, call_through(plugin_path(name), capture_here, &code));
        if (strcmp(exported.dictionary.modules.items[1].path, plugin_path(name)) != 0)
            abort();
        usleep(1000);
    }
    return NULL;
}

START_TEST(threads_come_and_go_while_libraries_do)
{
    capture_start();
    is_done = false;
    pthread_t loaders[2], threads[THREADS];
    ck_assert_int_eq(pthread_create(&loaders[0], NULL, load_and_unload, "one"), 0);
    ck_assert_int_eq(pthread_create(&loaders[1], NULL, load_and_unload, "two"), 0);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < THREADS; i++)
            ck_assert_int_eq(pthread_create(&threads[i], NULL, capture_many, NULL), 0);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    is_done = true;
    pthread_join(loaders[0], NULL);
    pthread_join(loaders[1], NULL);
}
END_TEST

static atomic_bool is_listing;
static __thread bool lists_slowly;

static int dawdle(struct dl_phdr_info *image, size_t size, void *unused)
{
    (void)image, (void)size, (void)unused;
    if (lists_slowly) {
        is_listing = true;
        usleep(100 * 1000);
    }
    lists_slowly = false;
    return 1;
}

int __real_dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data);
int __wrap_dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data);

/* The linker sends our calls here, so that a thread can be kept inside the loader's lock. */
int __wrap_dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __real_dl_iterate_phdr(dawdle, NULL);
    return __real_dl_iterate_phdr(callback, data);
}

static void *capture_slowly(void *unused)
{
    lists_slowly = true;
    site_release(capture_here());
    while (!is_done)
        usleep(1000);
    return unused;
}

START_TEST(a_child_forked_during_a_cold_unwind_can_use_the_loader)
{
    capture_start();
    is_done = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, capture_slowly, NULL), 0);
    while (!is_listing)
        usleep(100);
    pid_t child = fork();
    if (child == 0) {
        __real_dl_iterate_phdr(dawdle, NULL);
        _exit(capture_here() ? 0 : 1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    is_done = true;
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(a_known_stack_does_not_ask_the_loader)
{
    capture_start();
    is_listing = false;
    for (volatile int i = 0; i < 2; i++) {
        lists_slowly = i == 1;
        site_release(capture_here());
    }
    ck_assert(!is_listing);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("site", one_stack_is_one_site, null_is_no_site,
                    export_can_be_tried_again_after_memory_ran_out,
                    idle_sites_are_freed_and_held_ones_kept, a_reused_address_gets_the_new_library,
                    a_relative_library_gets_its_full_path,
                    only_the_innermost_frames_of_the_driver_are_dropped,
                    names_come_only_from_the_build_that_ran, threads_come_and_go_while_libraries_do,
                    a_child_forked_during_a_cold_unwind_can_use_the_loader,
                    a_known_stack_does_not_ask_the_loader);
}
