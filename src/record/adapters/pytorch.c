#include "record/adapters/pytorch.h"

#include "record/adapters/autograd_stack.h"
#include "record/adapters/profiler_conflict.h"
#include "record/adapters/pytorch_allocator.h"

/* torch.profiler synchronises the GPU as it stops. */
static void frames_seen(const struct trace_dictionary *new_entries)
{
    static const struct profiler profiler = {"torch.profiler", "/torch/autograd/profiler.py",
                                             "__exit__"};
    profiler_conflict_check(&profiler, new_entries);
}

const struct adapter pytorch_adapter = {
    .memory_allocated = pytorch_allocator_find,
    .frames_seen = frames_seen,
    .find_worker_loop = autograd_find_loop,
    .borrow_stack = autograd_stack,
};
