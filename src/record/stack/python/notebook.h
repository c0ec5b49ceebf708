/*
 * Jupyter runs a cell as a file that does not exist, named after a hash of the cell's text. IPython
 * keeps the text of cell N in the global variable _iN, so the hash leads to both number and text.
 */
#ifndef GTRACE_RECORD_STACK_PYTHON_NOTEBOOK_H
#define GTRACE_RECORD_STACK_PYTHON_NOTEBOOK_H

#include "record/stack/python/layout.h"
#include "support/buffer.h"

/* All zeros is empty. */
struct notebook_cell {
    char name[64];      /* "<ipython-input-N-HASH>", as IPython itself calls cell N */
    struct buffer text; /* from the line that Python counts as 1; empty if lines may have moved */
};

void notebook_cell_deinit(struct notebook_cell *cell);

/*
 * Finds the cell behind a frame with this file name. False if it is none, or is not among the
 * frame's globals. Thread-safe, also while they change.
 */
bool notebook_find_cell(struct notebook_cell *cell, const struct python_layout *layout,
                        const char *path, uintptr_t frame);

#endif
