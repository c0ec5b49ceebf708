/* The type and shape of the tensor that PyTorch is making on this thread. */
#ifndef GTRACE_RECORD_ADAPTERS_PYTORCH_LAYOUTS_H
#define GTRACE_RECORD_ADAPTERS_PYTORCH_LAYOUTS_H

#include "record/state/tensors.h"

/* Starts to listen, if PyTorch's CUDA library is loaded. Call with no lock held. */
void pytorch_layouts_find(void);

/* What a block of this size is for, once. All zeros unless it fits what is being made. */
struct tensor_layout pytorch_layouts_take(uint64_t block_size);

#endif
