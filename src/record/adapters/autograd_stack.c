#include "record/adapters/autograd_stack.h"

#include "record/stack/lock.h"
#include "record/stack/python/object.h"
#include "record/stack/python/threads.h"

#include "record/host/own_thread.h"

#include <pthread.h>
#include <stdlib.h>

#define AUTOGRAD_LOOP "_ZN5torch8autograd6Engine11thread_mainERKSt10shared_ptrINS0_9GraphTaskEE"
#define AUTOGRAD_TASK "_ZN5torch8autograd25get_current_graph_task_idEv"

enum {
    MAX_PASSES = 8,   /* that one thread can work on by turns without looking again */
    ATTEMPTS = 4,     /* to read a thread that is running */
    MAX_SEARCHES = 3, /* in one pass, while some thread cannot be read */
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
    struct python_threads threads;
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
    struct safe_reader *reader = &search->threads.reader;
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

/* Frames inside the entry point are hooks that the waiter runs itself, and are left out. */
static bool borrow(struct waiter_search *search, size_t from)
{
    const struct python_stack *stack = search->stack;
    struct safe_reader *reader = &search->threads.reader;
    search->lender.tid = python_threads_tid(&search->threads);
    if (search->lender.tid &&
        frame_list_add_python(&search->frames, search->layout, stack->frames + from,
                              stack->depth - from, reader))
        return true;
    frames_release(search->frames.frames, search->frames.count);
    search->frames.count = 0;
    return false;
}

/* False if the thread changed under the reader. */
static bool search_thread(struct waiter_search *search)
{
    if (!python_walk(search->stack, search->layout, search->threads.state, &search->threads.reader))
        return false;
    for (size_t i = 0; i < search->stack->depth; i++) {
        if (is_entry_point(search, search->stack->frames[i].code)) {
            if (!search->lender.count && !borrow(search, i))
                return false;
            search->lender.count++;
            return true;
        }
    }
    return !search->threads.reader.failed;
}

static void search_threads(struct waiter_search *search, const struct interpreter *interpreter)
{
    search->threads = (struct python_threads){.interpreter = interpreter};
    search->is_complete = true;
    while (python_threads_next(&search->threads)) {
        bool searched = false;
        for (int attempt = 0; !searched && attempt < ATTEMPTS; attempt++)
            searched = search_thread(search);
        search->is_complete &= searched;
    }
    python_threads_deinit(&search->threads);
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
