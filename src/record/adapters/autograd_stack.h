/*
 * PyTorch runs backward passes on threads that have no Python frames. Such a thread borrows the
 * frames of the thread that waits for it in backward() or grad().
 *
 * The thread that began a pass waits until the pass ends, and a pass's id is never reused. So the
 * waiters are looked for once a pass.
 */
#ifndef GTRACE_RECORD_ADAPTERS_AUTOGRAD_STACK_H
#define GTRACE_RECORD_ADAPTERS_AUTOGRAD_STACK_H

#include "record/stack/python/interpreter.h"
#include "record/stack/site.h"

/* These are the find_worker_loop and borrow_stack of struct adapter. */
void autograd_find_loop(const struct dl_phdr_info *module, struct address_range *loop);
const struct site *autograd_stack(const struct interpreter *interpreter,
                                  struct python_stack *scratch);

#endif
