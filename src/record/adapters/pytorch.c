#include "record/adapters/pytorch.h"

#include "record/adapters/autograd_nodes.h"
#include "record/adapters/autograd_stack.h"
#include "record/adapters/inductor.h"
#include "record/adapters/pytorch_allocator.h"
#include "record/adapters/pytorch_layouts.h"
#include "record/state/tensors.h"

struct profiler torch_profiler = {
    .name = "torch.profiler",
    .library = "libtorch_cpu",
    /* It synchronises the GPU as it stops. */
    .file = "/torch/autograd/profiler.py",
    .function = "__exit__",
};

static void frames_seen(const struct trace_dictionary *new_entries)
{
    profiler_conflict_check(&torch_profiler, new_entries);
}

static void memory_allocated(const struct site *site)
{
    pytorch_allocator_find(site);
    autograd_nodes_find(site);
}

const struct adapter pytorch_adapter = {
    .start = pytorch_layouts_find, /* so that the first tensor has its type too */
    .capture_changed = tensors_note_capture,
    .memory_allocated = memory_allocated,
    .frames_seen = frames_seen,
    .find_worker_loop = autograd_find_loop,
    .borrow_stack = autograd_stack,
    .forward_key = autograd_forward_key,
    .describe_compiled = inductor_describe,
};
