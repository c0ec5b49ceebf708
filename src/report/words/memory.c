#include "report/words/memory.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/usage/summarize.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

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

static const char *describe_use(const struct diagnosis *diagnosis, struct arena *arena)
{
    const char *bytes = words_bytes(arena, diagnosis->device_bytes);
    if (!verdict_is_failure(diagnosis->verdict))
        return words_format(arena, "GPU memory peaked at %s", bytes);
    if (!diagnosis->device || !diagnosis->device->total_bytes)
        return words_format(arena, "this process held %s of GPU memory", bytes);
    return words_format(arena, "this process held %s of the GPU's %s", bytes,
                        words_bytes(arena, diagnosis->device->total_bytes));
}

static bool all_errors_were_read(const struct diagnosis *diagnosis)
{
    const struct summary *summary = diagnosis->facts.summary;
    return (summary && !summary->arena.failed) || !diagnosis->counts.errors;
}

const char *memory_in_brief(const struct diagnosis *diagnosis)
{
    return !diagnosis->out_of_memory && !diagnosis->gap && all_errors_were_read(diagnosis)
               ? "Not out of memory"
               : NULL;
}

const char *memory_answer(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct summary *summary = diagnosis->facts.summary;
    if (!diagnosis->out_of_memory)
        return words_format(arena, "%s, and %s.",
                            all_errors_were_read(diagnosis)
                                ? "Not out of memory: no allocation failed"
                                : "No failed allocation was read",
                            describe_use(diagnosis, arena));
    const char *refused = describe_refusal(summary, arena);
    if (diagnosis->out_of_memory == OUT_OF_MEMORY_RECOVERED)
        return words_format(arena, "Not out of memory in the end: %s, but %s.", refused,
                            summary->refusal.recovered ? "a later try succeeded"
                                                       : "the program went on");
    if (diagnosis->verdict == VERDICT_FAULT)
        return words_format(
            arena, "Out of memory earlier: %s. That may be where the null pointer came from.",
            refused);
    const char *cache = words_format(arena, " PyTorch's cache held %s that no tensor used.",
                                     words_bytes(arena, diagnosis->idle_cache_bytes));
    return words_format(arena, "Out of memory: %s.%s%s No kernel failed.", refused,
                        describe_disguise(summary, arena),
                        diagnosis->idle_cache_bytes ? cache : "");
}

const char *memory_advice(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct summary *summary = diagnosis->facts.summary;
    const struct trace_dictionary *dictionary = &summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, summary->refusal.signature);
    if (!diagnosis->idle_cache_bytes)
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

static const char *memory_words(uint32_t memory)
{
    static const char *const names[] = {
        [GTRACE_MEMORY_PINNED] = "pinned host memory",
        [GTRACE_MEMORY_REGISTERED] = "registered host memory",
        [GTRACE_MEMORY_MANAGED] = "managed memory",
        [GTRACE_MEMORY_IPC] = "another process's GPU memory",
        [GTRACE_MEMORY_RESERVED] = "reserved addresses with nothing mapped there",
    };
    return memory < COUNT_OF(names) && names[memory] ? names[memory] : "GPU memory";
}

const char *address_words(const struct summary *summary, struct arena *arena)
{
    const struct trace_dictionary *dictionary = &summary->dictionary;
    const struct trace_allocation *latest = summary_address_holder(summary);
    if (!latest)
        return words_format(arena, "0x%" PRIx64 " is in no allocation that this trace holds.",
                            summary->address);
    const struct trace_signature *owner = trace_signature(dictionary, latest->signature);
    uint64_t offset = summary->address - latest->address;
    const char *fate = "is still live";
    if (latest->freed_by)
        fate = words_format(
            arena, "was freed%s, %s into the run",
            site_at(arena, dictionary, trace_signature(dictionary, latest->freed_by)->site),
            words_duration(arena, latest->freed_ns));
    return words_format(
        arena, "0x%" PRIx64 " is %s %s of %s, which was allocated%s and %s.", summary->address,
        offset ? words_counted(arena, offset, "byte into", "bytes into") : "the start of",
        words_bytes(arena, latest->size), memory_words(owner->memory),
        site_at(arena, dictionary, owner->site), fate);
}
