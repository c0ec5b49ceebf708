#include "record/stack/python/threads.h"

#include "record/stack/site.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_THREADS = 4096,
    ATTEMPTS = 4, /* to read a thread that is running */
    MAX_TID_OFFSET = 2048,
    WORD = sizeof(uintptr_t),
};

void python_threads_deinit(struct python_threads *threads)
{
    safe_reader_deinit(&threads->reader);
}

bool python_threads_next(struct python_threads *threads)
{
    const struct interpreter *interpreter = threads->interpreter;
    if (!interpreter || interpreter->is_finalizing())
        return false;
    if (threads->count++) {
        threads->state = safe_read_word(&threads->reader, threads->state + PYTHON_THREAD_NEXT);
    } else {
        void *state = interpreter->main_state();
        threads->state = state ? (uintptr_t)interpreter->first_thread(state) : 0;
    }
    return threads->state && threads->count <= MAX_THREADS;
}

/*
 * The thread may have exited, so no pthread function can be given its pthread_t. The id is read
 * from where the calling thread's own descriptor has it. It fills half a word, beside nothing or,
 * before glibc 2.25, the process's id. Either half of a pointer can well equal a thread id.
 */
uint32_t python_threads_tid(struct python_threads *threads)
{
    static size_t offset;
    struct safe_reader *reader = &threads->reader;
    uintptr_t own = offset ? 0 : (uintptr_t)syscall(SYS_gettid);
    for (size_t at = WORD; !offset && at < MAX_TID_OFFSET; at += WORD) {
        uintptr_t word = safe_read_word(reader, (uintptr_t)pthread_self() + at);
        if (word == own || word == (own | (uintptr_t)getpid() << 32))
            offset = at;
    }
    uintptr_t descriptor =
        safe_read_word(reader, threads->state + threads->interpreter->layout.thread_id);
    return offset ? (uint32_t)safe_read_int(reader, descriptor + offset) : 0;
}

struct site *python_threads_site(struct python_threads *threads)
{
    /* Large, and guarded by the stack lock. */
    static struct python_stack stack;
    static struct frame_list list;
    const struct python_layout *layout = &threads->interpreter->layout;
    struct site *site = NULL;
    bool is_whole = false;
    for (int attempt = 0; !is_whole && attempt < ATTEMPTS; attempt++) {
        list.count = 0;
        is_whole =
            python_walk(&stack, layout, threads->state, &threads->reader) &&
            frame_list_add_python(&list, layout, stack.frames, stack.depth, &threads->reader);
        if (is_whole && list.count)
            site = site_table_intern(&list, (struct site_links){0});
        frames_release(list.frames, list.count);
    }
    return site;
}
