#include "record/stack/autograd_stack.h"

#include "record/stack/lock.h"
#include "record/stack/python/object.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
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

struct search {
    const struct python_layout *layout;
    struct python_stack *stack;
    struct peek peek;
    uintptr_t only_code; /* if not 0, no other code object is examined */
    struct frame_list frames;
    struct site_lender lender;
    bool is_complete; /* every thread could be read */
};

/* The first entry point's code object, once seen. It saves reading the name of every frame. */
static uintptr_t known_entry_code;

static bool is_entry_point(struct search *search, uintptr_t code)
{
    const struct python_layout *layout = search->layout;
    struct peek *peek = &search->peek;
    if (search->only_code && code != search->only_code)
        return false;
    uintptr_t name = peek_word(peek, code + layout->code_name);
    uintptr_t file = peek_word(peek, code + layout->code_file);
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        if (python_string_matches(layout, name, entry_points[i].function, true, peek) &&
            python_string_matches(layout, file, entry_points[i].file, false, peek)) {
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
static uint32_t tid_of(uintptr_t descriptor, struct peek *peek)
{
    static size_t offset;
    int32_t own = (int32_t)syscall(SYS_gettid);
    for (size_t at = WORD; !offset && at < MAX_TID_OFFSET; at += WORD) {
        if (peek_int(peek, (uintptr_t)pthread_self() + at) == own)
            offset = at;
    }
    return offset ? (uint32_t)peek_int(peek, descriptor + offset) : 0;
}

/* Frames inside the entry point are hooks that the waiter runs itself, and are not lent. */
static bool borrow(struct search *search, uintptr_t thread, size_t from)
{
    const struct python_stack *stack = search->stack;
    struct peek *peek = &search->peek;
    search->lender.tid = tid_of(peek_word(peek, thread + search->layout->thread_id), peek);
    if (search->lender.tid &&
        frame_list_add_python(&search->frames, search->layout, stack->frames + from,
                              stack->depth - from, peek))
        return true;
    frames_release(search->frames.frames, search->frames.count);
    search->frames.count = 0;
    return false;
}

/* False if the thread changed under the reader. */
static bool examine(struct search *search, uintptr_t thread)
{
    if (!python_walk_other(search->stack, search->layout, thread, &search->peek))
        return false;
    for (size_t i = 0; i < search->stack->depth; i++) {
        if (is_entry_point(search, search->stack->frames[i].code)) {
            if (!search->lender.count && !borrow(search, thread, i))
                return false;
            search->lender.count++;
            return true;
        }
    }
    return !search->peek.failed;
}

static void examine_threads(struct search *search, const struct interpreter *interpreter)
{
    void *state = interpreter->is_finalizing() ? NULL : interpreter->main_state();
    uintptr_t thread = state ? (uintptr_t)interpreter->first_thread(state) : 0;
    search->is_complete = true;
    for (size_t seen = 0; thread && seen < MAX_THREADS; seen++) {
        bool examined = false;
        for (int attempt = 0; !examined && attempt < ATTEMPTS; attempt++)
            examined = examine(search, thread);
        search->is_complete &= examined;
        thread = peek_word(&search->peek, thread + PYTHON_THREAD_NEXT);
    }
}

static struct site *find_lender(const struct interpreter *interpreter, struct python_stack *scratch,
                                bool *is_complete)
{
    HOLD_STACK_LOCK();
    static struct search search; /* large, and guarded by the lock */
    search = (struct search){
        .layout = &interpreter->layout, .stack = scratch, .only_code = known_entry_code};
    examine_threads(&search, interpreter);
    if (!search.lender.count && search.only_code) {
        search.only_code = 0;
        examine_threads(&search, interpreter);
    }
    peek_deinit(&search.peek);
    *is_complete = search.is_complete;
    struct site *site =
        search.lender.count ? site_table_intern(&search.frames, search.lender) : NULL;
    frames_release(search.frames.frames, search.frames.count);
    return site;
}

void loans_deinit(struct loans *loans)
{
    for (size_t i = 0; i < MAX_LOANS; i++)
        site_release(loans->entries[i].site);
    *loans = (struct loans){0};
}

static struct loan *loan_for(struct loans *loans, int task)
{
    for (size_t i = 0; i < MAX_LOANS; i++) {
        if (loans->entries[i].task == task && loans->entries[i].searches)
            return &loans->entries[i];
    }
    struct loan *loan = &loans->entries[loans->oldest++ % MAX_LOANS];
    site_release(loan->site);
    *loan = (struct loan){.task = task};
    return loan;
}

const struct site *loans_get(struct loans *loans, const struct interpreter *interpreter, int task,
                             struct python_stack *scratch)
{
    if (task < 0)
        return NULL;
    struct loan *loan = loan_for(loans, task);
    if (!loan->is_settled && loan->searches < MAX_SEARCHES) {
        site_release(loan->site);
        loan->site = find_lender(interpreter, scratch, &loan->is_settled);
        loan->searches++;
    }
    return loan->site;
}
