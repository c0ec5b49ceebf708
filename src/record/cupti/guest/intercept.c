#include "record/cupti/guest/intercept.h"

#include "record/cupti/guest/callbacks.h"
#include "record/cupti/guest/real.h"
#include "record/cupti/guest/records.h"
#include "record/cupti/subscriber.h"
#include "record/host/libraries.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"

#include <dlfcn.h>
#include <string.h>

static atomic_bool can_host;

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
static CUptiResult subscribe_v2(void)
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
        {"cuptiSubscribe_v2", subscribe_v2},
};

static int find_other_copy(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    uintptr_t found = elf_image_symbol(module, "cuptiSubscribe").start;
    return found && found != (uintptr_t)real.cuptiSubscribe;
}

/* With a second copy of CUPTI loaded, the calls that are left alone might go to that one. */
static bool replace_imports(const struct dl_phdr_info *module)
{
    uintptr_t slots[MAX_IMPORT_SLOTS];
    if (!elf_image_import_slots(module, "cuptiSubscribe", slots) ||
        dl_iterate_phdr(find_other_copy, NULL))
        return false;
    /* cuptiSubscribe is last, so that a subscriber's other calls all come here. */
    for (size_t i = COUNT_OF(answers); i-- > 0;)
        import_replace_in(module, answers[i].name, answers[i].function);
    return true;
}

/* NULL to leave the question to dlsym(). */
__attribute__((used, visibility("hidden"))) void *guest_find_answer(void *library,
                                                                    const char *name);

void *guest_find_answer(void *library, const char *name)
{
    if (library == RTLD_DEFAULT || library == RTLD_NEXT || strncmp(name, "cupti", 5) != 0)
        return NULL;
    if (dlsym(library, "cuptiSubscribe") != real.cuptiSubscribe) {
        for (struct profiler *const *profiler = guest_profilers; *profiler; profiler++) {
            if ((*profiler)->uses_dlsym && strcmp(name, "cuptiSubscribe") == 0)
                profiler_conflict_tell(*profiler);
        }
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (strcmp(name, answers[i].name) == 0)
            return answers[i].function;
    }
    return NULL;
}

#ifdef __x86_64__
/* What dlsym() finds depends on who calls it, so it is reached by a jump. */
__attribute__((visibility("hidden"))) void guest_dlsym(void);

__asm__(".pushsection .text\n"
        ".type guest_dlsym, @function\n"
        "guest_dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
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
#else
#define guest_dlsym NULL /* no import is replaced on other machines */
#endif

static void intercept(const struct dl_phdr_info *module, void *argument)
{
    struct profiler *profiler = argument;
    if (!profiler->is_intercepted)
        profiler->is_intercepted = profiler->uses_dlsym
                                       ? import_replace_in(module, "dlsym", guest_dlsym)
                                       : replace_imports(module);
}

static void start(void)
{
    can_host = !subscriber_is_one_of_many() && real_load();
    for (struct profiler *const *profiler = guest_profilers; can_host && *profiler; profiler++)
        libraries_visit((*profiler)->library, intercept, *profiler);
}

static void module_runs(const struct dl_phdr_info *module)
{
    for (struct profiler *const *profiler = guest_profilers; can_host && *profiler; profiler++) {
        if (library_is_named(module->dlpi_name, (*profiler)->library))
            intercept(module, *profiler);
    }
}

const struct adapter guest_adapter = {.start = start, .module_runs = module_runs};
