/*
 * Walks the threads of the interpreter without the GIL. They may run, start and end meanwhile, so
 * all goes through a reader, and any result may be missing.
 */
#ifndef GTRACE_RECORD_STACK_PYTHON_THREADS_H
#define GTRACE_RECORD_STACK_PYTHON_THREADS_H

#include "record/stack/python/frames.h"
#include "record/stack/python/interpreter.h"

/* Start with an interpreter, which may be NULL, and zeros. Hold the stack lock. */
struct python_threads {
    const struct interpreter *interpreter;
    struct safe_reader reader;
    uintptr_t state; /* of the current thread */
    size_t count;
};

void python_threads_deinit(struct python_threads *threads);

/* Moves to the first thread or the next. False at the end. */
bool python_threads_next(struct python_threads *threads);

/* The current thread's id in the kernel, or 0. */
uint32_t python_threads_tid(struct python_threads *threads);

/* Its frames, with a reference. NULL if it has none, or they changed too fast to be read. */
struct site *python_threads_site(struct python_threads *threads);

#endif
