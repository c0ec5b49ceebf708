/*
 * The driver serves one copy of CUPTI in a process, and refuses any other for good. That copy takes
 * one subscriber. So every other client's calls are sent to gtrace's copy, whichever it asked for,
 * and gtrace answers those that would disturb its own subscription.
 *
 * A client imports the functions or looks them up, and may be loaded at any time. So gtrace takes
 * every module's dlsym(): that shows the lookups, and follows nearly every dlopen().
 */
#include "record/cupti/guest/intercept.h"

#include "record/cupti/guest/callbacks.h"
#include "record/cupti/guest/real.h"
#include "record/cupti/guest/records.h"
#include "record/cupti/subscriber.h"
#include "record/host/libraries.h"
#include "record/host/own_thread.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"

#include <dlfcn.h>
#include <string.h>

static struct dl_phdr_info own_cupti;
static void *real_dlsym;

/* A profiler comes this far only if its subscription did not fail. */
static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                    CUpti_BuffersCallbackCompleteFunc complete)
{
    Dl_info owner;
    bool has_owner = dladdr((void *)request, &owner);
    for (struct profiler *const *profiler = guest_profilers; has_owner && *profiler; profiler++) {
        if (library_is_named(owner.dli_fname, (*profiler)->library))
            (*profiler)->has_started = true;
    }
    return guest_register_buffers(request, complete);
}

/* XLA takes this for an older CUPTI, and falls back on the calls that gtrace can answer. */
static CUptiResult refuse_subscribe_v2(void)
{
    return CUPTI_ERROR_NOT_SUPPORTED;
}

/* CUPTI's own would end gtrace's callbacks too. */
static CUptiResult finalize(void)
{
    guest_end_records();
    guest_end_callbacks();
    return subscriber_is_open() ? CUPTI_SUCCESS : real.cuptiFinalize();
}

static const struct answer {
    const char *name;
    void *function;
} answers[] = {
/* The conditional has the compiler compare the two types. */
#define ANSWER(function, answer) {#function, 1 ? (answer) : (__typeof__(function) *)NULL},
    GUEST_FUNCTIONS(ANSWER)
#undef ANSWER
        {"cuptiSubscribe_v2", subscriber_admit_v2},
};

static bool is_cuptis(const char *name)
{
    return name[0] == 'c' && strncmp(name, "cupti", 5) == 0;
}

/* NULL if gtrace's CUPTI has no such function. */
static void *replacement_for(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (strcmp(name, answers[i].name) == 0)
            return answers[i].function;
    }
    return (void *)elf_image_symbol(&own_cupti, name).start;
}

#ifdef __x86_64__
/* What dlsym() finds depends on who calls it, so it is reached by a jump. */
__attribute__((visibility("hidden"))) void guest_dlsym(void);

__asm__(".pushsection .text\n"
        ".globl guest_dlsym\n" /* or link-time optimisation parts it from its user */
        ".hidden guest_dlsym\n"
        ".type guest_dlsym, @function\n"
        "guest_dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    mov 24(%rsp), %rdx\n"
        "    call guest_find_answer\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    test %rax, %rax\n"
        "    jz dlsym@PLT\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size guest_dlsym, . - guest_dlsym\n"
        ".popsection");
#define CAN_INTERCEPT true
#else
#define guest_dlsym NULL
#define CAN_INTERCEPT false
#endif

/* A slot that has not been used yet points into its own module. Any other value is a tool's hook.
 */
static bool leads_to_dlsym(const struct dl_phdr_info *module, uintptr_t slot)
{
    void *target = __atomic_load_n((void **)slot, __ATOMIC_RELAXED);
    return target == real_dlsym || range_holds(elf_image_extent(module), (uintptr_t)target);
}

static void replace_import(const char *name, uintptr_t slot, void *module)
{
    void *replacement = NULL;
    if (is_cuptis(name))
        replacement = replacement_for(name);
    else if (strcmp(name, "dlsym") == 0 && leads_to_dlsym(module, slot))
        replacement = guest_dlsym;
    /* A weak import that found nothing tells its module that there is no CUPTI. */
    if (replacement && __atomic_load_n((void **)slot, __ATOMIC_RELAXED))
        import_write_slot(module, slot, replacement);
}

static void intercept(const struct dl_phdr_info *module)
{
    bool is_gtrace = range_holds(elf_image_extent(module), (uintptr_t)intercept);
    if (!is_gtrace && !elf_image_symbol(module, "dlsym").start &&
        !elf_image_symbol(module, "cuptiSubscribe").start)
        elf_image_visit_imports(module, replace_import, (void *)module);
}

static struct library_visitor interceptor = {.visit = intercept};

/* The loader's list has a lock that dlsym() does not take, and that a forked child may never get.
 */
static void intercept_if_new(void *library)
{
    static void *_Atomic seen[256];
    void *_Atomic *place = &seen[hash_mix(0, (uintptr_t)library) % COUNT_OF(seen)];
    if (!library || *place == library || !tracing_is_active || this_thread.inside_gtrace)
        return;
    this_thread.inside_gtrace = true;
    libraries_visit_new(&interceptor);
    this_thread.inside_gtrace = false;
    *place = library;
}

static bool is_known_profiler(const void *code)
{
    Dl_info module;
    for (struct profiler *const *profiler = guest_profilers; *profiler; profiler++) {
        if (dladdr(code, &module) && library_is_named(module.dli_fname, (*profiler)->library))
            return true;
    }
    return false;
}

/* NULL to leave the question to dlsym(). */
__attribute__((used, visibility("hidden"))) void *guest_find_answer(void *library, const char *name,
                                                                    const void *caller);

void *guest_find_answer(void *library, const char *name, const void *caller)
{
    KEEP_ERRNO();
    /* Such lookups come from wrappers of the C library, which may hold the allocator's locks. */
    if (library == RTLD_NEXT)
        return NULL;
    intercept_if_new(library);
    if (!is_cuptis(name) || !dlsym(library, "cuptiSubscribe") || !dlsym(library, name))
        return NULL;
    if (strcmp(name, "cuptiSubscribe_v2") == 0 && is_known_profiler(caller))
        return refuse_subscribe_v2;
    return replacement_for(name);
}

static int find_own_cupti(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    own_cupti = *module;
    return range_holds(elf_image_extent(module), (uintptr_t)real.cuptiSubscribe);
}

void intercept_start(void)
{
    if (!CAN_INTERCEPT || subscriber_is_one_of_many() || !real_load() ||
        !dl_iterate_phdr(find_own_cupti, NULL))
        return;
    /* Taking its address would make the linker send guest_dlsym's jump through that. */
    real_dlsym = dlsym(RTLD_DEFAULT, "dlsym");
    libraries_visit_new(&interceptor);
    for (struct profiler *const *profiler = guest_profilers; *profiler; profiler++)
        (*profiler)->is_intercepted = true;
}
