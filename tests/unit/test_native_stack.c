/* Native stacks of unusual shapes, compared with libunwind's own walk where it has one. */
#include "../stack/capture.h"
#include "record/stack/native/unwind.h"
#include "support/suite.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    SPARE_STACK_SIZE = 256 * 1024,
    BYTES_A_LEVEL = 64,
};

/* These handlers run only where the tests raise them, so they can call anything. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "report_signal_unsafe=0:atexit_sleep_ms=0";
}

/* Some versions of LeakSanitizer crash on libunwind's thread-local data. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

static uint64_t file_address(void *address)
{
    Dl_info info;
    struct link_map *module;
    ck_assert(dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP));
    return (uintptr_t)address - module->l_addr;
}

static int comparisons;

/* An interrupted instruction is recorded one past its start, like a return address. */
OWN_FRAME static void *compare_with_libunwind(void)
{
    int (*backtrace)(void **, int) = dlsym(dlopen("libunwind.so.8", RTLD_NOW), "unw_backtrace");
    void *expected[MAX_NATIVE_DEPTH];
    size_t depth = (size_t)backtrace(expected, MAX_NATIVE_DEPTH);
    CLEANUP(exported_deinit) struct exported exported = {0};
    uint32_t site = exported_add(&exported, site_capture());
    ck_assert_uint_eq(exported_depth(&exported, site), depth);
    for (size_t i = 1; i < depth; i++)
        ck_assert_uint_le(exported_frame(&exported, site, i)->address - file_address(expected[i]),
                          1);
    comparisons++;
    return NULL;
}

OWN_FRAME static void *plain(size_t size)
{
    return call_by_path(size, 30, compare_with_libunwind);
}

OWN_FRAME static void *with_alloca(size_t size)
{
    volatile char *bytes = alloca(size);
    bytes[0] = 0;
    return size > BYTES_A_LEVEL ? with_alloca(size - BYTES_A_LEVEL) : plain(size);
}

OWN_FRAME static void use(volatile char *bytes)
{
    bytes[0] = 0;
}

OWN_FRAME static void *with_realigned_frame(size_t size)
{
    __attribute__((aligned(256))) volatile char aligned[256];
    use(aligned);
    use(alloca(size));
    return with_alloca(size);
}

OWN_FRAME static void *with_huge_frame(size_t size)
{
    volatile char bytes[1 << 20];
    use(bytes);
    return plain(size);
}

OWN_FRAME static void *too_deep(size_t size)
{
    return call_by_path(size, 4 * MAX_NATIVE_DEPTH, compare_with_libunwind);
}

static int compare_in_sort(const void *left, const void *right)
{
    (void)left, (void)right;
    return plain(1) != NULL;
}

static void *through_libc(size_t size)
{
    size_t items[] = {size, size};
    qsort(items, COUNT_OF(items), sizeof(*items), compare_in_sort);
    return NULL;
}

static void compare_in_handler(int number)
{
    with_alloca((size_t)number);
}

OWN_FRAME static void *in_handler(size_t size)
{
    use(alloca(size));
    struct sigaction action = {.sa_handler = compare_in_handler, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    return NULL;
}

static void *in_handler_on_its_own_stack(size_t size)
{
    static char stack[SPARE_STACK_SIZE];
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, &before);
    in_handler(size);
    sigaltstack(&before, NULL);
    return NULL;
}

static sem_t compared;

/* It never ends, since libunwind's clean-up of a thread crashes under TSan. */
static void *thread_body(void *size)
{
    with_alloca(*(size_t *)size);
    sem_post(&compared);
    for (;;)
        pause();
    return NULL;
}

static void *on_a_thread(size_t size)
{
    pthread_t thread;
    sem_init(&compared, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, thread_body, &size), 0);
    sem_wait(&compared);
    return NULL;
}

static void *(*const shapes[])(size_t) = {
    plain,        with_alloca, with_realigned_frame,        with_huge_frame, too_deep,
    through_libc, in_handler,  in_handler_on_its_own_stack, on_a_thread,
};

/* Each size after the first follows rules that were learned on another stack. */
START_TEST(matches_libunwind)
{
    capture_start();
    comparisons = 0;
    for (size_t size = 1; size < 500; size += 100)
        shapes[_i](size);
    ck_assert_int_ge(comparisons, 5);
}
END_TEST

static char *fixed_stack_top;

/* Leaves what earlier calls wrote, and calls on from the same address wherever it was called. */
OWN_FRAME static void *up_to_fixed_top(void)
{
    char *here = __builtin_frame_address(0);
    char *volatile gap = alloca((size_t)(here - fixed_stack_top));
    (void)gap;
    return capture_here();
}

OWN_FRAME static void *one_frame_deeper(void)
{
    volatile char padding[256];
    padding[0] = 0;
    void *site = up_to_fixed_top();
    (void)padding[0];
    return site;
}

START_TEST(stale_return_addresses_do_not_confirm_a_stack)
{
    static void *(*const volatile paths[])(void) = {one_frame_deeper, up_to_fixed_top};
    capture_start();
    fixed_stack_top = (char *)__builtin_frame_address(0) - 65536;
    struct site *sites[4];
    for (volatile size_t i = 0; i < COUNT_OF(sites); i++)
        sites[i] = paths[i / 2]();
    ck_assert_ptr_eq(sites[0], sites[1]);
    ck_assert_ptr_eq(sites[2], sites[3]);
    ck_assert_uint_eq(sites[0]->depth, sites[2]->depth + 1);
}
END_TEST

static void assert_starts_with(struct site *site, const char *first, const char *second)
{
    CLEANUP(exported_deinit) struct exported exported = {0};
    uint32_t id = exported_add(&exported, site);
    exported_annotate(&exported);
    ck_assert_str_eq(exported_frame(&exported, id, 0)->function, first);
    ck_assert_str_eq(exported_frame(&exported, id, 1)->function, second);
}

static struct site *fiber_site;

OWN_FRAME static void fiber_body(void)
{
    fiber_site = capture_here();
}

START_TEST(walks_a_stack_that_is_not_the_threads)
{
    static char stack[SPARE_STACK_SIZE];
    capture_start();
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_body, 0);
    swapcontext(&home, &fiber);
    assert_starts_with(fiber_site, "capture_here", "fiber_body");
}
END_TEST

typedef void *(*generated_function)(capture_function, uintptr_t);

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret. The second moves %rsi instead. */
static const char with_frame_pointer[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
static const char with_given_frame_pointer[] = "\x55\x48\x89\xf5\xff\xd7\x5d\xc3";

static generated_function generate(const char *code)
{
    size_t size = strlen(code);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(page != MAP_FAILED);
    memcpy(page, code, size);
    ck_assert_int_eq(mprotect(page, size, PROT_READ | PROT_EXEC), 0);
    return (generated_function)page;
}

START_TEST(crosses_generated_code_by_its_frame_pointer)
{
    capture_start();
    CLEANUP(exported_deinit) struct exported exported = {0};
    uint32_t direct = exported_add(&exported, capture_here());
    uint32_t site = exported_add(&exported, generate(with_frame_pointer)(capture_here, 0));
    ck_assert_str_eq(exported_module(&exported, site, 1)->path, "[generated code]");
    ck_assert_uint_eq(exported_depth(&exported, site), exported_depth(&exported, direct) + 1);
}
END_TEST

START_TEST(survives_generated_code_with_any_frame_pointer)
{
    capture_start();
    generated_function function = generate(with_given_frame_pointer);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t wild[] = {0, 1, UINTPTR_MAX - 20, (uintptr_t)1 << 47, here + (64 << 20)};
    CLEANUP(exported_deinit) struct exported exported = {0};
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        uint32_t site = exported_add(&exported, function(capture_here, wild[i]));
        ck_assert_uint_eq(exported_depth(&exported, site), 2);
    }
    for (uintptr_t near = here - 512; near < here + 8192; near += 4)
        exported_add(&exported, function(capture_here, near));
}
END_TEST

static sigjmp_buf after_crash;
static struct site *crash_site;

static void *read_crash(void *stack)
{
    return site_from_signal(stack);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct signal_stack stack;
    site_capture_signal(&stack, context);
    pthread_t reader;
    if (pthread_create(&reader, NULL, read_crash, &stack) == 0)
        pthread_join(reader, (void **)&crash_site);
    siglongjmp(after_crash, 1);
}

OWN_FRAME static void store_badly(char *address)
{
    *(volatile char *)address = 0;
}

OWN_FRAME static void call_badly(char *address)
{
    ((void (*)(void))address)();
}

OWN_FRAME static void crash_in(void (*function)(char *), char *address)
{
    if (!sigsetjmp(after_crash, 1))
        function(address);
}

START_TEST(a_crash_starts_at_the_faulting_function)
{
    capture_start();
    char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO}, NULL);
    crash_in(store_badly, forbidden);
    assert_starts_with(crash_site, "store_badly", "crash_in");
    crash_in(call_badly, forbidden);
    assert_starts_with(crash_site, "call_badly", "crash_in");
}
END_TEST

START_TEST(descriptors_that_the_application_reuses_are_left_alone)
{
    capture_start();
    site_release(capture_here());
    enter_scratch_folder();
    int file = open("own", O_RDWR | O_CREAT, 0600);
    ck_assert_int_eq(write(file, "own", 3), 3);
    lseek(file, 1, SEEK_SET);
    for (int descriptor = 3; descriptor < 64; descriptor++) {
        struct stat status;
        if (fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode))
            dup2(file, descriptor);
    }
    site_release(call_by_path(5, 10, capture_here));
    site_release(generate(with_given_frame_pointer)(capture_here, (uintptr_t)1 << 47));
    ck_assert_int_eq(lseek(file, 0, SEEK_CUR), 1);
    ck_assert_int_eq(lseek(file, 0, SEEK_END), 3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "native stack", walks_a_stack_that_is_not_the_threads,
        stale_return_addresses_do_not_confirm_a_stack, crosses_generated_code_by_its_frame_pointer,
        survives_generated_code_with_any_frame_pointer, a_crash_starts_at_the_faulting_function,
        descriptors_that_the_application_reuses_are_left_alone);
    suite_add_loop(suite, matches_libunwind, COUNT_OF(shapes));
    return suite;
}
