/*
 * libunwind steps a frame of an address space of our own, in which registers hold symbols rather
 * than numbers and each load from the stack gives a new symbol. What comes out says how the
 * caller's registers follow from the frame's, for any stack.
 *
 * This also keeps clear of libunwind's local address space, which takes the loader's lock and
 * checks addresses by writing to a pipe whose descriptors the application may have reused.
 */
#include "record/stack/native/rule.h"

#include "record/host/notice.h"

#if defined(__x86_64__)

#include "record/stack/safe_read.h"
#include "symbols/imports.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The wheel bundles libunwind under a name that no other copy in the process can have. */
#ifndef UNWIND_NAME
#define UNWIND_NAME "libunwind"
#endif

/* A symbolic value has its symbol in the top byte, which no real address uses, plus an offset. */
enum symbol {
    SYMBOL_NONE,
    SYMBOL_SP,
    SYMBOL_FP,
    SYMBOL_OTHER_REGISTER,
    SYMBOL_FIRST_LOAD,
};

enum {
    SYMBOL_SHIFT = 56,
    MAX_LOADS = 64,
    WORD = sizeof(unw_word_t),
};

struct symbolic_frame {
    const struct module *module;
    uintptr_t address;
    bool has_tables;
    unw_word_t loads[MAX_LOADS]; /* the symbolic address of each */
    unsigned load_count;
    struct safe_reader reader;
};

/* The start of .eh_frame_hdr, as every linker writes it. */
struct unwind_index {
    uint8_t version;
    uint8_t encodings[3];
    int32_t frames_offset;
    uint32_t entry_count;
};

static struct {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                        void *);
    unw_addr_space_t space;
} unwind;

static unw_word_t value_of(unsigned symbol)
{
    return (unw_word_t)symbol << SYMBOL_SHIFT | (unw_word_t)1 << (SYMBOL_SHIFT - 1);
}

static unsigned symbol_of(unw_word_t value)
{
    return (unsigned)(value >> SYMBOL_SHIFT);
}

static int64_t offset_of(unw_word_t value)
{
    return (int64_t)(value - value_of(symbol_of(value)));
}

/* The symbolic address from which this value was loaded, or 0. */
static unw_word_t source_of(const struct symbolic_frame *trial, unw_word_t value)
{
    unsigned load = symbol_of(value) - SYMBOL_FIRST_LOAD;
    return load < trial->load_count && offset_of(value) == 0 ? trial->loads[load] : 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int needs_unwind_info, void *argument)
{
    static const uint8_t usual_encodings[] = {0x1b, 0x03, 0x3b};
    struct symbolic_frame *trial = argument;
    const struct module *module = trial->module;
    struct unwind_index index;
    if (!module->unwind_segment.end)
        return -UNW_EINVAL;
    memcpy(&index, (const void *)module->unwind_index, sizeof(index));
    if (memcmp(index.encodings, usual_encodings, sizeof(usual_encodings)) != 0)
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = module->extent.start,
        .end_ip = module->extent.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = module->unwind_index,
        .u.rti.table_data = module->unwind_index + sizeof(index),
        .u.rti.table_len = index.entry_count, /* in words, and an entry is one */
    };
    int result = unwind.search_table(space, address, &table, procedure, needs_unwind_info, trial);
    trial->has_tables |= result >= 0;
    return result;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument)
{
    (void)space, (void)procedure, (void)argument;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

/* Tables are read in whole words, which may reach into a sanitizer's padding. */
__attribute__((no_sanitize("address", "alignment"))) static int
access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
              void *argument)
{
    (void)space;
    struct symbolic_frame *trial = argument;
    struct address_range tables = trial->module->unwind_segment;
    if (write || trial->load_count == MAX_LOADS)
        return -UNW_EINVAL;
    if (symbol_of(address) != SYMBOL_NONE) {
        trial->loads[trial->load_count] = address;
        *value = value_of(SYMBOL_FIRST_LOAD + trial->load_count++);
    } else if (range_holds(tables, address) && range_holds(tables, address + WORD - 1)) {
        *value = *(const unw_word_t *)address;
    } else if (!safe_copy(&trial->reader, address, value, WORD)) {
        return -UNW_EINVAL;
    }
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space;
    const struct symbolic_frame *trial = argument;
    if (write)
        return -UNW_EREADONLYREG;
    if (number == UNW_X86_64_RIP)
        *value = trial->address;
    else if (number == UNW_X86_64_RSP)
        *value = value_of(SYMBOL_SP);
    else
        *value = value_of(number == UNW_X86_64_RBP ? SYMBOL_FP : SYMBOL_OTHER_REGISTER);
    return 0;
}

/*
 * Before 1.7, libunwind starts with a call of mincore, for which systemd's usual system-call filter
 * kills the process. It only wants to know whether pages are mapped, and msync tells that too.
 */
static int check_mapped(void *address, size_t size, unsigned char *pages)
{
    size_t page_size = (size_t)getpagesize();
    memset(pages, 1, (size + page_size - 1) / page_size);
    return msync(address, size, MS_ASYNC);
}

static bool load_libunwind(void)
{
    static unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    /* The second needs the first, but would not look for it along our run path. */
    void *base = dlopen(UNWIND_NAME ".so.8", RTLD_NOW | RTLD_LOCAL);
    void *library = base ? dlopen(UNWIND_NAME "-x86_64.so.8", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (library)
        import_replace(library, "mincore", check_mapped);
    return library && (unwind.create_addr_space = dlsym(library, "_Ux86_64_create_addr_space")) &&
           (unwind.init_remote = dlsym(library, "_Ux86_64_init_remote")) &&
           (unwind.step = dlsym(library, "_Ux86_64_step")) &&
           (unwind.get_reg = dlsym(library, "_Ux86_64_get_reg")) &&
           (unwind.search_table = dlsym(library, "_Ux86_64_dwarf_search_unwind_table")) &&
           (unwind.space = unwind.create_addr_space(&accessors, 0));
}

bool rule_start(void)
{
    if (load_libunwind())
        return true;
    const char *reason = dlerror();
    notice(GTRACE_NOTE_GENERAL, "no native stacks: install libunwind (%s)",
           reason ? reason : "it refused to start");
    return false;
}

/* Reduces the caller's symbolic registers to a rule. Any other way of finding them is an end. */
static struct unwind_rule reduce(const struct symbolic_frame *trial, unw_word_t sp, unw_word_t ip,
                                 unw_word_t fp)
{
    unw_word_t sp_source = source_of(trial, sp);
    if (sp_source == value_of(SYMBOL_SP) + offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]))
        return (struct unwind_rule){.kind = RULE_SIGNAL};

    struct unwind_rule rule = {.kind = RULE_END};
    if (symbol_of(sp) == SYMBOL_SP)
        rule.kind = RULE_FROM_SP;
    else if (symbol_of(sp) == SYMBOL_FP)
        rule.kind = RULE_FROM_FP;
    else if (symbol_of(sp_source) == SYMBOL_FP)
        rule.kind = RULE_REALIGNED;
    int64_t sp_offset = offset_of(sp_source ? sp_source : sp);
    rule.sp_offset = (int32_t)sp_offset;
    if (rule.sp_offset != sp_offset || source_of(trial, ip) != sp - WORD)
        return (struct unwind_rule){.kind = RULE_END};

    unw_word_t fp_base = rule.kind == RULE_REALIGNED ? value_of(SYMBOL_FP) : sp;
    int64_t fp_offset = (int64_t)(source_of(trial, fp) - fp_base);
    if (fp_offset == (int16_t)fp_offset) {
        rule.fp_offset = (int16_t)fp_offset;
        rule.saves_fp = true;
    }
    return rule;
}

struct unwind_rule rule_learn(const struct module *module, uintptr_t address)
{
    static const struct unwind_rule by_frame_pointer = {
        .kind = RULE_FROM_FP, .sp_offset = 2 * WORD, .fp_offset = -2 * WORD, .saves_fp = true};
    struct symbolic_frame trial = {.module = module, .address = address};
    unw_cursor_t cursor;
    unw_word_t sp, ip, fp;
    bool stepped = unwind.init_remote(&cursor, unwind.space, &trial) == 0 &&
                   unwind.step(&cursor) > 0 && unwind.get_reg(&cursor, UNW_X86_64_RSP, &sp) == 0 &&
                   unwind.get_reg(&cursor, UNW_X86_64_RIP, &ip) == 0 &&
                   unwind.get_reg(&cursor, UNW_X86_64_RBP, &fp) == 0;
    safe_reader_deinit(&trial.reader);
    if (!trial.has_tables)
        return by_frame_pointer;
    return stepped ? reduce(&trial, sp, ip, fp) : (struct unwind_rule){.kind = RULE_END};
}

#else

bool rule_start(void)
{
    notice(GTRACE_NOTE_GENERAL, "no native stacks: they are recorded on x86-64 only");
    return false;
}

struct unwind_rule rule_learn(const struct module *module, uintptr_t address)
{
    (void)module, (void)address;
    return (struct unwind_rule){.kind = RULE_END};
}

#endif
