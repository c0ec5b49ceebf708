#include "record/stack/capture.h"

#include "record/stack/lock.h"
#include "record/stack/native/loader.h"
#include "record/stack/native/module.h"
#include "record/stack/python/interpreter.h"
#include "support/map.h"

#include "record/host/adapter.h"
#include "record/stack/site.h"
#include <pthread.h>
#include <stdlib.h>

/* A capture in progress. Each thread keeps one, since its own stack may be small. */
struct capture {
    struct address_range thread_stack;
    const struct python_layout *layout;
    const struct site *borrowed;
    struct safe_reader *reader; /* set if the Python frames are not known to be alive */
    bool keeps_plumbing;
    struct native_stack native;
    struct python_stack python;
    struct frame_list frames;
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

static struct capture *own_capture(void)
{
    if (!has_capture_key)
        return NULL;
    struct capture *capture = pthread_getspecific(capture_key);
    if (capture)
        return capture;
    capture = calloc(1, sizeof(*capture));
    if (!capture || pthread_setspecific(capture_key, capture) != 0) {
        free(capture);
        return NULL;
    }
    capture->thread_stack = own_stack();
    return capture;
}

static void notice_new_modules(void)
{
    if (loader_may_have_loaded()) {
        native_update();
        interpreter_search();
    }
}

void site_start(void)
{
    stack_lock_start();
    native_start();
    loader_start();
    has_capture_key = pthread_key_create(&capture_key, free) == 0;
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
    struct site_lender lender = {0};
    if (capture->borrowed)
        lender = capture->borrowed->lender;
    list->count = 0;
    add_python_frames(capture);
    size_t plumbing = capture->keeps_plumbing ? 0 : count_plumbing(native);
    bool whole =
        frame_list_add_native(list, native->addresses + plumbing, native->depth - plumbing);
    struct site *site = whole ? site_table_intern(list, lender) : NULL;
    frames_release(list->frames, list->count);
    return site;
}

static struct site *find_or_intern(struct capture *capture)
{
    uint64_t python_key = capture->borrowed ? capture->borrowed->key : capture->python.key;
    uint64_t raw_key = hash_mix(capture->native.key, python_key);
    struct site *site = site_table_find(raw_key);
    if (site)
        return site;
    HOLD_STACK_LOCK();
    site = intern(capture);
    if (site)
        site_table_store(raw_key, site);
    return site;
}

/* For a thread state that may be in any condition. */
static struct site *intern_with_care(struct capture *capture, void *python_thread)
{
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    if (python_thread)
        python_walk_other(&capture->python, capture->layout, (uintptr_t)python_thread, &reader);
    HOLD_STACK_LOCK();
    capture->reader = &reader;
    struct site *site = intern(capture);
    capture->reader = NULL;
    return site;
}

static struct site *finish_with_python(struct capture *capture, const struct interpreter *python)
{
    capture->layout = &python->layout;
    void *thread = python->this_thread();
    /*
     * A finalizing interpreter frees the states and frames of daemon threads that still run. It
     * sets the flag first, so only a walk that is descheduled for that whole time can be caught.
     */
    if (thread && python->is_finalizing())
        return intern_with_care(capture, thread);
    uintptr_t frame = thread ? python_top_frame(capture->layout, (uintptr_t)thread, NULL) : 0;
    if (frame)
        python_walk_own(&capture->python, capture->layout, frame);
    if (!capture->python.depth && capture->native.in_worker_loop) {
        for (const struct adapter **adapter = adapters; *adapter && !capture->borrowed; adapter++) {
            if ((*adapter)->borrow_stack)
                capture->borrowed = (*adapter)->borrow_stack(python, &capture->python);
        }
        capture->python.depth = capture->python.key = 0;
    }
    return find_or_intern(capture);
}

__attribute__((noinline)) struct site *site_capture(void)
{
    struct capture *capture = own_capture();
    if (!capture)
        return NULL;
    notice_new_modules();

    /* Asking for the frame's address makes the compiler save fp there, below the return address. */
    const uintptr_t *frame = __builtin_frame_address(0);
    struct native_registers caller = {
        .ip = (uintptr_t)__builtin_return_address(0), .sp = (uintptr_t)&frame[2], .fp = frame[0]};
    struct address_range readable = {0};
    if (range_holds(capture->thread_stack, caller.sp))
        readable = (struct address_range){caller.sp, capture->thread_stack.end};
    native_walk(&capture->native, caller, readable);

    capture->borrowed = NULL;
    capture->python.depth = capture->python.key = 0;
    const struct interpreter *python = interpreter_get();
    return python ? finish_with_python(capture, python) : find_or_intern(capture);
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
    native_walk_interrupted(&capture->native,
                            (struct native_registers){stack->ip, stack->sp, stack->fp});
    capture->keeps_plumbing = true; /* a crash inside the driver should say so */
    if (stack->python_thread)
        capture->layout = &interpreter_get()->layout;
    struct site *site = intern_with_care(capture, stack->python_thread);
    free(capture);
    return site;
}
