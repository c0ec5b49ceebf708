#include "record/stack/capture.h"

#include "record/stack/compiled.h"
#include "record/stack/lock.h"
#include "record/stack/native/loader.h"
#include "record/stack/native/module.h"
#include "record/stack/python/interpreter.h"
#include "support/map.h"

#include "record/host/adapter.h"
#include "record/stack/native/known.h"
#include "record/stack/site.h"
#include "support/clock.h"

#include <pthread.h>
#include <stdlib.h>

/* What one thread needs to capture its stacks. It is not on the stack, which may be small. */
struct capture {
    struct address_range thread_stack;

    /* Of the latest stacks_identify(). */
    uint64_t key;
    void *python_thread; /* NULL unless its own frames count */
    uintptr_t python_top;
    const struct site *borrowed;
    uint64_t forward_key;
    bool is_finalizing;

    struct known_stacks known;

    /* For a site that is new. */
    const struct python_layout *layout;
    struct safe_reader *reader; /* set if the Python frames are not known to be alive */
    bool keeps_plumbing;
    struct native_stack native;
    struct python_stack python;
    struct frame_list frames;
    struct compiled compiled;
};

static pthread_key_t capture_key;
static bool has_capture_key;

static struct address_range own_stack(void)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct address_range){(uintptr_t)start, (uintptr_t)start + size};
}

static void capture_free(void *capture)
{
    this_thread.capture = NULL;
    free(capture);
}

COLD static struct capture *capture_new(void)
{
    NO_CANCELLATION();
    struct capture *capture = has_capture_key ? calloc(1, sizeof(*capture)) : NULL;
    if (!capture || pthread_setspecific(capture_key, capture) != 0) {
        free(capture);
        return NULL;
    }
    capture->thread_stack = own_stack();
    return capture;
}

COLD static void notice_new_modules(void)
{
    NO_CANCELLATION();
    native_update();
    interpreter_search();
}

void site_start(void)
{
    stack_lock_start();
    native_start();
    loader_start();
    has_capture_key = pthread_key_create(&capture_key, capture_free) == 0;
    notice_new_modules();
}

static void add_python_frames(struct capture *capture)
{
    struct frame_list *list = &capture->frames;
    const struct site *borrowed = capture->borrowed;
    if (borrowed) {
        memcpy(list->frames, borrowed->frames, borrowed->depth * sizeof(*list->frames));
        list->count = borrowed->depth;
        frames_retain(list->frames, list->count);
    } else if (!frame_list_add_python(list, capture->layout, capture->python.frames,
                                      capture->python.depth, capture->reader)) {
        frames_release(list->frames, list->count);
        list->count = 0;
    }
}

/* How many of the innermost frames are gtrace's, CUPTI's or the driver's. */
static size_t count_plumbing(const struct native_stack *native)
{
    size_t count = 0;
    while (count < native->depth && module_at(native->addresses[count] - 1)->is_plumbing)
        count++;
    return count;
}

/* Hold the stack lock. */
static struct site *intern(struct capture *capture)
{
    const struct native_stack *native = &capture->native;
    struct frame_list *list = &capture->frames;
    struct site_links links = {0};
    if (capture->borrowed)
        links.lender = capture->borrowed->lender;
    list->count = 0;
    add_python_frames(capture);
    size_t plumbing = capture->keeps_plumbing ? 0 : count_plumbing(native);
    bool whole =
        frame_list_add_native(list, native->addresses + plumbing, native->depth - plumbing);
    links.forward = capture->forward_key ? site_table_find(capture->forward_key) : NULL;
    struct compiled *compiled = &capture->compiled;
    if (native->depth && !capture->reader)
        ADAPTERS_CALL(describe_compiled, compiled, &capture->python);
    for (size_t i = plumbing; i < native->depth && !capture->reader; i++)
        module_note_running(native->addresses[i] - 1);
    links.source = compiled->source;
    links.operators = compiled->operators.size ? buffer_text(&compiled->operators) : NULL;
    struct site *site = whole ? site_table_intern(list, links) : NULL;
    compiled_deinit(compiled);
    site_release(links.forward);
    frames_release(list->frames, list->count);
    return site;
}

/* With care, for a thread state that may be in any condition. */
static struct site *intern_with_python(struct capture *capture, void *python_thread, bool with_care)
{
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    const struct interpreter *python = interpreter_get();
    HOLD(&stack_lock);
    /* The wait for the lock may have been long. */
    with_care |= python_thread && python->is_finalizing();
    capture->reader = with_care ? &reader : NULL;
    capture->python.depth = 0;
    if (python_thread) {
        capture->layout = &python->layout;
        if (with_care)
            python_walk(&capture->python, capture->layout, (uintptr_t)python_thread, &reader);
        else
            python_walk_own(&capture->python, capture->layout, capture->python_top);
    }
    struct site *site = intern(capture);
    capture->reader = NULL;
    if (site && !with_care)
        site_table_store(capture->key, site);
    return site;
}

COLD static void walk_native(struct capture *capture, const uintptr_t *base)
{
    NO_CANCELLATION();
    struct address_range readable = {0};
    struct native_registers caller = {.ip = base[1], .sp = (uintptr_t)&base[2], .fp = base[0]};
    if (range_holds(capture->thread_stack, (uintptr_t)base)) {
        readable = (struct address_range){(uintptr_t)base, capture->thread_stack.end};
        caller.fp_at = (uintptr_t)base;
    }
    native_walk(&capture->native, caller, readable);
}

static const struct site *borrow(struct capture *capture, const struct interpreter *python)
{
    for (const struct adapter **adapter = adapters; *adapter; adapter++) {
        const struct site *site =
            (*adapter)->borrow_stack ? (*adapter)->borrow_stack(python, &capture->python) : NULL;
        if (site)
            return site;
    }
    return NULL;
}

/*
 * A finalizing interpreter sets its flag and then frees the states of daemon threads that still
 * run, but not their frames. A thread can be descheduled for that long, so a word of its state
 * counts only if the flag is clear after the read too.
 */
__attribute__((no_sanitize("address"))) static uintptr_t
read_own_state(struct capture *capture, const struct interpreter *python, uintptr_t address)
{
    uintptr_t word = __atomic_load_n((const uintptr_t *)address, __ATOMIC_ACQUIRE);
    capture->is_finalizing = python->is_finalizing();
    return capture->is_finalizing ? 0 : word;
}

/* With no frames, the cframe is part of the state too. */
static uintptr_t own_top_frame(struct capture *capture, const struct interpreter *python,
                               uintptr_t thread)
{
    capture->is_finalizing = thread && python->is_finalizing();
    if (!thread || capture->is_finalizing)
        return 0;
    const struct python_layout *layout = &python->layout;
    uintptr_t top = read_own_state(capture, python, thread + layout->thread_frame);
    return top && layout->has_cframe ? read_own_state(capture, python, top + layout->cframe_frame)
                                     : top;
}

static uint64_t identify_python(struct capture *capture, bool in_worker_loop)
{
    const struct interpreter *python = interpreter_get();
    void *thread = capture->python_thread = python ? python->this_thread() : NULL;
    capture->borrowed = NULL;
    uintptr_t top = capture->python_top = own_top_frame(capture, python, (uintptr_t)thread);
    if (UNLIKELY(capture->is_finalizing))
        return hash_mix(capture->key, clock_now()); /* a key that is never seen again */
    uint64_t key = top ? python_own_key(&python->layout, top) : 0;
    if (key || !python || !in_worker_loop)
        return key;
    capture->python_thread = NULL;
    capture->borrowed = borrow(capture, python);
    return capture->borrowed ? capture->borrowed->key : 0;
}

static uint64_t find_forward_key(void)
{
    uint64_t key = 0;
    for (const struct adapter **adapter = adapters; *adapter && !key; adapter++)
        key = (*adapter)->forward_key ? (*adapter)->forward_key() : 0;
    return key;
}

HOT static uint64_t identify(struct thread_locals *self, const uintptr_t *base, uint64_t hint)
{
    if (UNLIKELY(!self->capture) && !(self->capture = capture_new()))
        return 0;
    struct capture *capture = self->capture;
    if (UNLIKELY(loader_may_have_loaded()))
        notice_new_modules();

    const struct known_stack *known = known_stack_find(&capture->known, base, hint);
    if (UNLIKELY(!known)) {
        walk_native(capture, base);
        known_stack_add(&capture->known, base, hint, &capture->native);
    }
    bool in_worker_loop = known ? known->in_worker_loop : capture->native.in_worker_loop;
    uint64_t python_key = identify_python(capture, in_worker_loop);
    capture->forward_key = in_worker_loop ? find_forward_key() : 0;
    if (capture->forward_key)
        python_key = hash_mix(hash_mix(0, python_key), capture->forward_key);
    python_key += self->compiled_key;
    return capture->key = hash_mix(known ? known->key : capture->native.key, python_key);
}

static struct site *find_or_intern(struct thread_locals *self, const uintptr_t *base)
{
    struct capture *capture = self->capture;
    struct site *site = capture ? site_table_find(capture->key) : NULL;
    if (site || !capture)
        return site;
    NO_CANCELLATION();
    walk_native(capture, base);
    return intern_with_python(capture, capture->python_thread, capture->is_finalizing);
}

/*
 * Asking for a frame's address makes the compiler save fp there, below the return address. The
 * frame must outlive the call that it is given to, which therefore must not be a tail call.
 */
#define FROM_THIS_FRAME(function, self, ...)                                                       \
    ({                                                                                             \
        __auto_type result = function(self, __builtin_frame_address(0), ##__VA_ARGS__);            \
        __asm__ volatile("" : "+r"(result));                                                       \
        result;                                                                                    \
    })

HOT __attribute__((noinline)) uint64_t stacks_identify(struct thread_locals *self, uint64_t hint)
{
    return FROM_THIS_FRAME(identify, self, hint);
}

/* The walk starts here and not where the key's did, but only gtrace's own frames differ. */
__attribute__((noinline)) struct site *stacks_site(struct thread_locals *self)
{
    return FROM_THIS_FRAME(find_or_intern, self);
}

__attribute__((noinline)) struct site *site_capture(void)
{
    FROM_THIS_FRAME(identify, &this_thread, 0);
    return FROM_THIS_FRAME(find_or_intern, &this_thread);
}

HOT uint64_t stacks_identify_python(struct thread_locals *self, bool may_borrow)
{
    if (UNLIKELY(!self->capture) && !(self->capture = capture_new()))
        return 0;
    struct capture *capture = self->capture;
    uint64_t python_key = identify_python(capture, may_borrow);
    return python_key && !capture->is_finalizing ? capture->key = hash_mix(0, python_key) : 0;
}

HOT struct site *stacks_python_site(struct thread_locals *self)
{
    struct capture *capture = self->capture;
    struct site *site = site_table_find(capture->key);
    if (site)
        return site;
    NO_CANCELLATION();
    capture->native.depth = 0;
    capture->forward_key = 0;
    return intern_with_python(capture, capture->python_thread, false);
}

void site_capture_signal(struct signal_stack *stack, void *context)
{
    const struct interpreter *python = interpreter_get();
    struct native_registers registers = native_registers_at_signal(context);
    *stack = (struct signal_stack){.ip = registers.ip,
                                   .sp = registers.sp,
                                   .fp = registers.fp,
                                   .python_thread = python ? python->this_thread() : NULL};
}

struct site *site_from_signal(const struct signal_stack *stack)
{
    struct capture *capture = stack_lock_is_obtainable() ? calloc(1, sizeof(*capture)) : NULL;
    if (!capture)
        return NULL;
    notice_new_modules();
    native_walk_interrupted(
        &capture->native,
        (struct native_registers){.ip = stack->ip, .sp = stack->sp, .fp = stack->fp});
    capture->keeps_plumbing = true; /* a crash inside the driver should say so */
    struct site *site = intern_with_python(capture, stack->python_thread, true);
    free(capture);
    return site;
}
