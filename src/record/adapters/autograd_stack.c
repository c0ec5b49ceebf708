#include "record/adapters/autograd_stack.h"

#include "record/stack/lock.h"
#include "record/stack/python/object.h"

#include "record/host/own_thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define AUTOGRAD_LOOP "_ZN5torch8autograd6Engine11thread_mainERKSt10shared_ptrINS0_9GraphTaskEE"
#define AUTOGRAD_TASK "_ZN5torch8autograd25get_current_graph_task_idEv"

enum {
    MAX_PASSES = 8, /* that one thread can work on by turns without looking again */
    MAX_THREADS = 4096,
    ATTEMPTS = 4,     /* to read a thread that is running */
    MAX_SEARCHES = 3, /* in one pass, while some thread cannot be read */
    MAX_TID_OFFSET = 2048,
    WORD = sizeof(uintptr_t),
};

/* The functions that call into the engine. PyTorch has had the first since 2.3. */
static const struct {
    const char *function;
    const char *file;
} entry_points[] = {
    {"_engine_run_backward", "torch/autograd/graph.py"},
    {"backward", "torch/autograd/__init__.py"},
    {"grad", "torch/autograd/__init__.py"},
};

struct waiter_search {
    const struct python_layout *layout;
    struct python_stack *stack;
    struct safe_reader reader;
    uintptr_t only_code; /* if not 0, no other code object is searched */
    struct frame_list frames;
    struct site_lender lender;
    bool is_complete; /* every thread could be read */
};

/* The first entry point's code object, once seen. It saves reading the name of every frame. */
static uintptr_t known_entry_code;

static bool is_entry_point(struct waiter_search *search, uintptr_t code)
{
    const struct python_layout *layout = search->layout;
    struct safe_reader *reader = &search->reader;
    if (search->only_code && code != search->only_code)
        return false;
    uintptr_t name = safe_read_word(reader, code + layout->code_name);
    uintptr_t file = safe_read_word(reader, code + layout->code_file);
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        if (python_string_matches(layout, name, entry_points[i].function, true, reader) &&
            python_string_matches(layout, file, entry_points[i].file, false, reader)) {
            if (i == 0)
                known_entry_code = code;
            return true;
        }
    }
    return false;
}

/*
 * The other thread may have exited, so no pthread function can be given its pthread_t. The id is
 * read from where the calling thread's own descriptor has it. That is at the start of a word: the
 * upper half of a pointer is a number that can well equal a thread id.
 */
static uint32_t tid_of(uintptr_t descriptor, struct safe_reader *reader)
{
    static size_t offset;
    int32_t own = (int32_t)syscall(SYS_gettid);
    for (size_t at = WORD; !offset && at < MAX_TID_OFFSET; at += WORD) {
        if (safe_read_int(reader, (uintptr_t)pthread_self() + at) == own)
            offset = at;
    }
    return offset ? (uint32_t)safe_read_int(reader, descriptor + offset) : 0;
}

/* Frames inside the entry point are hooks that the waiter runs itself, and are left out. */
static bool borrow(struct waiter_search *search, uintptr_t thread, size_t from)
{
    const struct python_stack *stack = search->stack;
    struct safe_reader *reader = &search->reader;
    search->lender.tid = tid_of(safe_read_word(reader, thread + search->layout->thread_id), reader);
    if (search->lender.tid &&
        frame_list_add_python(&search->frames, search->layout, stack->frames + from,
                              stack->depth - from, reader))
        return true;
    frames_release(search->frames.frames, search->frames.count);
    search->frames.count = 0;
    return false;
}

/* False if the thread changed under the reader. */
static bool search_thread(struct waiter_search *search, uintptr_t thread)
{
    if (!python_walk(search->stack, search->layout, thread, &search->reader))
        return false;
    for (size_t i = 0; i < search->stack->depth; i++) {
        if (is_entry_point(search, search->stack->frames[i].code)) {
            if (!search->lender.count && !borrow(search, thread, i))
                return false;
            search->lender.count++;
            return true;
        }
    }
    return !search->reader.failed;
}

static void search_threads(struct waiter_search *search, const struct interpreter *interpreter)
{
    void *state = interpreter->is_finalizing() ? NULL : interpreter->main_state();
    uintptr_t thread = state ? (uintptr_t)interpreter->first_thread(state) : 0;
    search->is_complete = true;
    for (size_t seen = 0; thread && seen < MAX_THREADS; seen++) {
        bool searched = false;
        for (int attempt = 0; !searched && attempt < ATTEMPTS; attempt++)
            searched = search_thread(search, thread);
        search->is_complete &= searched;
        thread = safe_read_word(&search->reader, thread + PYTHON_THREAD_NEXT);
    }
}

static struct site *find_waiter(const struct interpreter *interpreter, struct python_stack *scratch,
                                bool *is_complete)
{
    NO_CANCELLATION();
    HOLD(&stack_lock);
    static struct waiter_search search; /* large, and guarded by the lock */
    search = (struct waiter_search){
        .layout = &interpreter->layout, .stack = scratch, .only_code = known_entry_code};
    search_threads(&search, interpreter);
    if (!search.lender.count && search.only_code) {
        search.only_code = 0;
        search_threads(&search, interpreter);
    }
    safe_reader_deinit(&search.reader);
    *is_complete = search.is_complete;
    struct site *site =
        search.lender.count
            ? site_table_intern(&search.frames, (struct site_links){.lender = search.lender})
            : NULL;
    frames_release(search.frames.frames, search.frames.count);
    return site;
}

struct backward_pass {
    int task;
    unsigned searches; /* 0 in an empty entry */
    bool is_settled;
    struct site *site;
};

struct worker_passes {
    struct backward_pass entries[MAX_PASSES];
    unsigned oldest;
};

static pthread_key_t passes_key;
/* The calling thread's backward pass, or -1. It is set after the key is made. */
static int (*_Atomic current_task)(void);

static void passes_free(void *pointer)
{
    struct worker_passes *passes = pointer;
    for (size_t i = 0; i < MAX_PASSES; i++)
        site_release(passes->entries[i].site);
    free(passes);
}

void autograd_find_loop(const struct dl_phdr_info *module, struct address_range *loop)
{
    uintptr_t task = elf_image_symbol(module, AUTOGRAD_TASK).start;
    if (!task || (!current_task && pthread_key_create(&passes_key, passes_free) != 0))
        return;
    current_task = (int (*)(void))task;
    *loop = elf_image_symbol(module, AUTOGRAD_LOOP);
}

static struct backward_pass *own_pass(int task)
{
    struct worker_passes *passes = pthread_getspecific(passes_key);
    if (!passes) {
        passes = calloc(1, sizeof(*passes));
        if (!passes || pthread_setspecific(passes_key, passes) != 0) {
            free(passes);
            return NULL;
        }
    }
    for (size_t i = 0; i < MAX_PASSES; i++) {
        if (passes->entries[i].task == task && passes->entries[i].searches)
            return &passes->entries[i];
    }
    struct backward_pass *pass = &passes->entries[passes->oldest++ % MAX_PASSES];
    site_release(pass->site);
    *pass = (struct backward_pass){.task = task};
    return pass;
}

HOT const struct site *autograd_stack(const struct interpreter *interpreter,
                                      struct python_stack *scratch)
{
    int task = current_task ? current_task() : -1;
    struct backward_pass *pass = task < 0 ? NULL : own_pass(task);
    if (!pass)
        return NULL;
    if (!pass->is_settled && pass->searches < MAX_SEARCHES) {
        site_release(pass->site);
        pass->site = find_waiter(interpreter, scratch, &pass->is_settled);
        pass->searches++;
    }
    return pass->site;
}
