#include "record/incident/access.h"

#include "kmd/instruction.h"
#include "record/cuda/cubin.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "support/clock.h"
#include "support/file.h"
#include "trace/errors.h"

#define TIMEOUT_NS NS_PER_SECOND

enum stage {
    ASKED,
    HAS_FAULT,
    HAS_REACH,
    HAS_INSTRUCTION,
};

/* The asking thread's own, up to the stage that it has reached. It may outlive the wait. */
static struct {
    _Atomic enum stage stage;
    uint32_t error;
    struct trace_fault fault;
    enum kmd_reach reach;
    struct trace_fault located;
    ARRAY(struct trace_kernel) kernels;
    struct arena arena;
} inquiry;

static void compare_with_code(uint32_t number)
{
    CLEANUP(descriptor_close) int file = cubin_to_file(number);
    CLEANUP(mapped_file_close) struct mapped_file image = mapped_file_open(file);
    struct cubin cubin = cubin_open(image.bytes, image.size);
    struct trace_fault *fault = &inquiry.located;
    array_for_each(kernel, &inquiry.kernels) {
        if (kernel->code != number)
            continue;
        kernel->code = 0;
        kernel->match = instruction_find(&cubin, kernel->name, fault->pc, &fault->offset);
        if (kernel->match != GTRACE_MATCH_SAME)
            continue;
        fault->kernel = (uint32_t)(kernel - inquiry.kernels.items) + 1;
        fault->static_shared_bytes =
            cubin_section_named(&cubin, ".nv.shared.", kernel->name).header.sh_size;
    }
}

static void inquire(void)
{
    inquiry.fault = kmd_fault(inquiry.error);
    inquiry.stage = HAS_FAULT;
    inquiry.reach = settings.postmortem ? kmd_try() : KMD_READS;
    inquiry.stage = HAS_REACH;
    inquiry.located = inquiry.fault;
    array_for_each(kernel, &inquiry.kernels) {
        if (kernel->code && inquiry.fault.pc && inquiry.reach == KMD_READS)
            compare_with_code(kernel->code);
    }
    inquiry.stage = HAS_INSTRUCTION;
}

static bool is_answered(void)
{
    return inquiry.stage == HAS_INSTRUCTION;
}

enum kmd_reach access_take(struct snapshot *snapshot)
{
    struct trace_incident *incident = &snapshot->incident;
    struct trace_dictionary *dictionary = &snapshot->exporter.dictionary;
    incident->recovery_ns = kmd_recovery_time();
    if (error_info(incident->error)->outside || error_info(incident->error)->hardware)
        return KMD_IS_SILENT;
    kmd_list_ranges(&incident->ranges, &snapshot->exporter.arena);
    inquiry.error = incident->error;
    array_for_each(kernel, &dictionary->kernels)
        (void)array_append(&inquiry.arena, &inquiry.kernels, *kernel);
    if (inquiry.arena.failed || !own_thread_start_detached("gtrace-inquiry", inquire))
        return KMD_IS_SILENT;
    clock_wait_for(is_answered, clock_now() + TIMEOUT_NS);
    enum stage stage = inquiry.stage;
    if (stage >= HAS_FAULT)
        incident->fault = stage == HAS_INSTRUCTION ? inquiry.located : inquiry.fault;
    for (size_t i = 0;
         stage == HAS_INSTRUCTION && incident->fault.kernel && i < inquiry.kernels.count; i++)
        dictionary->kernels.items[i].match = inquiry.kernels.items[i].match;
    return stage >= HAS_REACH ? inquiry.reach : KMD_IS_SILENT;
}
