#include "analyze/diagnosis/memory_answer.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/words.h"
#include "trace/lookup.h"

enum {
    TELLING_SHARE = 10 /* a smaller part of the memory than one in so many is no cause */
};

static const struct {
    const char *module;
    const char *name;
} libraries[] = {
    {"libcublas", "cuBLAS"}, {"libcudnn", "cuDNN"},       {"libcufft", "cuFFT"},
    {"libnccl", "NCCL"},     {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"},
};

static const char *describe_refusal(const struct summary *summary, struct arena *arena)
{
    const struct memory_refusal *refusal = &summary->refusal;
    const struct trace_signature *call = trace_signature(&summary->dictionary, refusal->signature);
    const char *request = refusal->bytes ? words_bytes(arena, refusal->bytes) : "memory";
    return words_format(arena, "%s could not get %s%s, with %s of GPU memory in use",
                        call->call ? call->call : "a call", request,
                        site_at(arena, &summary->dictionary, call->site),
                        words_bytes(arena, refusal->device_bytes));
}

static const char *describe_disguise(const struct summary *summary, struct arena *arena)
{
    uint32_t site = trace_signature(&summary->dictionary, summary->refusal.signature)->site;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (site_passes_through(&summary->dictionary, site, libraries[i].module))
            return words_format(arena, " That was inside %s, so it may show as a %s error.",
                                libraries[i].name, libraries[i].name);
    }
    return "";
}

static bool allocator_refused(const struct summary *summary)
{
    return name_starts_with(trace_signature(&summary->dictionary, summary->refusal.signature)->call,
                            PYTORCH_ALLOCATOR);
}

/*
 * What PyTorch's cache held on the device that refused, if that may have been enough. Its allocator
 * needs a request in one piece, so it cannot add the cache to the room that is left beside it.
 */
static uint64_t idle_cache(const struct summary *summary)
{
    const struct memory_refusal *refusal = &summary->refusal;
    uint32_t device = trace_signature(&summary->dictionary, refusal->signature)->device;
    uint64_t held = 0, cached = 0;
    array_for_each(holder, &refusal->holders) {
        if (holder->on_device && holder->device == device) {
            held += holder->bytes;
            cached += holder->is_cache ? holder->bytes : 0;
        }
    }
    uint64_t needed = allocator_refused(summary) ? refusal->bytes / 2 : refusal->bytes;
    return cached >= needed && cached >= held / TELLING_SHARE ? cached : 0;
}

static const char *describe_cache(const struct summary *summary, struct arena *arena)
{
    uint64_t cached = idle_cache(summary);
    return cached ? words_format(arena, " PyTorch's cache held %s that no tensor used.",
                                 words_bytes(arena, cached))
                  : "";
}

static const char *describe_use(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (!verdict_is_failure(diagnosis->verdict)) {
        const struct summary *summary = diagnosis->facts.summary;
        uint64_t peak = diagnosis->facts.status.peak_device_bytes;
        if (summary && summary->peak_bytes > peak)
            peak = summary->peak_bytes;
        return words_format(arena, "GPU memory peaked at %s", words_bytes(arena, peak));
    }
    const struct trace_device *device = diagnosis->device;
    uint64_t bytes = 0;
    array_for_each(allocation, &incident->allocations) {
        const struct trace_signature *call =
            trace_signature(&incident->dictionary, allocation->signature);
        if (!allocation->freed_by && trace_takes_gpu_memory(call->memory, call->flags) &&
            (!device || call->device == device->ordinal))
            bytes += allocation->size;
    }
    if (!device || !device->total_bytes)
        return words_format(arena, "this process held %s of GPU memory", words_bytes(arena, bytes));
    return words_format(arena, "this process held %s of the GPU's %s", words_bytes(arena, bytes),
                        words_bytes(arena, device->total_bytes));
}

static bool suspect_got_null(const struct blame *blame)
{
    return blame->suspects.count && blame->suspects.items[0].findings.count &&
           blame->suspects.items[0].findings.items[0].kind == FINDING_NULL_POINTER;
}

void answer_memory(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct summary *summary = diagnosis->facts.summary;
    if (!summary || !summary->refusal.signature) {
        bool known = (summary && !summary->arena.failed) || !diagnosis->counts.errors;
        diagnosis->memory_answer = words_format(arena, "%s, and %s.",
                                                known ? "Not out of memory: no allocation failed"
                                                      : "No failed allocation was read",
                                                describe_use(diagnosis, arena));
        if (known && diagnosis->verdict != VERDICT_INCOMPLETE)
            diagnosis->memory_in_brief = "Not out of memory";
        return;
    }
    const struct memory_refusal *refusal = &summary->refusal;
    const char *refused = describe_refusal(summary, arena);
    bool faulted = diagnosis->verdict == VERDICT_FAULT;
    if (!refusal->recovered && faulted && suspect_got_null(&diagnosis->blame)) {
        diagnosis->out_of_memory = OUT_OF_MEMORY_YES;
        diagnosis->memory_answer = words_format(
            arena, "Out of memory earlier: %s. That may be where the null pointer came from.",
            refused);
    } else if (refusal->recovered || refusal->carried_on || faulted ||
               diagnosis->verdict == VERDICT_HANG) {
        diagnosis->out_of_memory = OUT_OF_MEMORY_RECOVERED;
        diagnosis->memory_answer =
            words_format(arena, "Not out of memory in the end: %s, but %s.", refused,
                         refusal->recovered ? "a later try succeeded" : "the program went on");
    } else {
        diagnosis->out_of_memory = OUT_OF_MEMORY_YES;
        diagnosis->memory_answer =
            words_format(arena, "Out of memory: %s.%s%s No kernel failed.", refused,
                         describe_disguise(summary, arena), describe_cache(summary, arena));
    }
}

const char *memory_advice(const struct summary *summary, struct arena *arena)
{
    const struct trace_dictionary *dictionary = &summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, summary->refusal.signature);
    if (!idle_cache(summary))
        return "Shrink the batch or the biggest holders, and check for other processes on the GPU. "
               "gtrace mem shows memory by line.";
    /* The allocator gives back what it can of its cache before it refuses. */
    if (allocator_refused(summary))
        return "The cache is in pieces that are too small, or belongs to CUDA graphs. "
               "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True avoids the first.";
    return words_format(arena,
                        "Only PyTorch's tensors can use its cache. Call torch.cuda.empty_cache() "
                        "before the call%s.",
                        site_at(arena, dictionary, call->site));
}
