/* Finds the process's Python interpreter. None is linked, and no GIL is taken. Thread-safe. */
#ifndef GTRACE_RECORD_STACK_PYTHON_INTERPRETER_H
#define GTRACE_RECORD_STACK_PYTHON_INTERPRETER_H

#include "record/stack/python/layout.h"

/* Each function only reads a variable or a field, and needs no GIL. */
struct interpreter {
    struct python_layout layout;
    void *library; /* for dlsym */
    void *(*this_thread)(void);
    int (*is_finalizing)(void);
    void *(*main_state)(void);
    void *(*first_thread)(void *state);
};

/*
 * Looks among the modules, unless an interpreter was seen before. One that cannot be read gets a
 * notice. Do not hold the stack lock.
 */
void interpreter_search(void);

/* NULL while there is none that can be read. Async-signal-safe. */
const struct interpreter *interpreter_get(void);

#endif
