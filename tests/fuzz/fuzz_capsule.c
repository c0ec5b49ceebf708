/* Does all that `gtrace replay` does without a GPU. An ELF file is read as a cubin and as a dump.
 */
#include "input.h"

#include "analyze/flow/refill.h"
#include "analyze/values/buffers.h"
#include "capsule/core_dump.h"
#include "capsule/plan.h"
#include "report/words/values.h"
#include "support/file.h"
#include "symbols/device_code.h"

#include <assert.h>
#include <elf.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
    MAX_CONTENTS = 16 << 20,
    STEPS_READ = 3,
};

static void read_elf(const uint8_t *data, size_t size, struct arena *arena)
{
    trace_bytes image = {.items = arena_copy(arena, data, size), .count = size};
    struct cubin cubin = cubin_open(image.items, image.count);
    for (size_t index = 0; device_code_next_variable(&cubin, &index, &(struct device_variable){0});)
        continue;
    device_code_locate(&cubin, 0x40, &(struct trace_instruction){0}, arena);
    device_code_locate_in(&cubin, "_Z5storePiii", 0x40, &(struct trace_instruction){0}, arena);
    struct trace_instruction instruction = {0};
    if (core_dump_read(image, &instruction, arena)) {
        array_for_each(frame, &instruction.frames)
            assert(frame->file && frame->line);
    }
}

/* A changed frame would only fail its checksum, so what is not one is packed first. */
static int save_packed(const uint8_t *data, size_t size, struct arena *arena)
{
    const uint8_t *body = data + CAPSULE_HEADER_SIZE;
    if (size <= CAPSULE_HEADER_SIZE + 4 || memcmp(body, "\x28\xb5\x2f\xfd", 4) == 0)
        return memory_file(data, size);
    size_t bound = ZSTD_compressBound(size);
    uint8_t *packed =
        memcpy(arena_alloc(arena, CAPSULE_HEADER_SIZE + bound, 1), data, CAPSULE_HEADER_SIZE);
    return memory_file(packed,
                       CAPSULE_HEADER_SIZE + ZSTD_compress(packed + CAPSULE_HEADER_SIZE, bound,
                                                           body, size - CAPSULE_HEADER_SIZE, 1));
}

static void examine(const struct capsule *capsule, struct arena *arena)
{
    struct plan plan;
    if (!plan_build(&plan, &capsule->incident, capsule->markers, arena))
        return;
    struct memory_source memory = capsule_memory(capsule, arena);
    plan_find_needs(&plan, capsule, &memory, arena);
    struct memory_source chosen = plan_choose_memory(&plan, &memory, MAX_CONTENTS / 2, arena);
    plan_check(&plan, capsule, &memory, &chosen, "is too large", arena);
    for (size_t i = 0; i < plan.steps.count && i < STEPS_READ; i++) {
        const struct plan_step *step = &plan.steps.items[i];
        assert(step->can_run || step->obstacle);
        struct trace_rerun rerun = {0};
        buffers_summarize(&rerun, &step->work, &memory, MAX_CONTENTS, arena);
        array_for_each(values, &rerun.values)
            assert(values->outlier_count <= values->count && values_sentence(values, arena));
        struct dataflow flow;
        if (step->work.signature->kind == GTRACE_KIND_LAUNCH &&
            dataflow_build(&flow, &step->work, arena)) {
            dataflow_slice(&flow, FLOW_NONE, arena);
            refill_find(&flow, &memory);
        }
    }
    array_for_each(code, &capsule->code) {
        if (code->size <= MAX_CONTENTS)
            capsule_unpack(code, arena);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        read_elf(data, size, &arena);
        return 0;
    }
    CLEANUP(capsule_deinit) struct capsule capsule = {0};
    CLEANUP(descriptor_close) int file = save_packed(data, size, &arena);
    lseek(file, 0, SEEK_SET);
    if (!capsule_read(&capsule, file, MAX_CONTENTS))
        examine(&capsule, &arena);
    return 0;
}
