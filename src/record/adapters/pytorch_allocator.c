#include "record/adapters/pytorch_allocator.h"

#include "analyze/common/names.h"
#include "analyze/common/pools.h"
#include "record/adapters/pytorch_layouts.h"
#include "record/calls/failure.h"
#include "record/host/notice.h"
#include "record/stack/capture.h"
#include "record/stack/python/interpreter.h"
#include "record/state/tensors.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"

#define ALLOCATOR_LIBRARY "libc10_cuda"
/* The names spell out the parameters, so a version with others does not have them. */
#define REPORT_BLOCK "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_REFUSAL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

/* A c10::Device. */
struct torch_device {
    int8_t type;
    int8_t index;
};

/* A negative size is a free. */
static void (*report_block)(void *block, int64_t size, size_t allocated, size_t reserved,
                            struct torch_device device);
static void (*report_refusal)(int64_t size, size_t allocated, size_t reserved,
                              struct torch_device device);
static atomic_bool is_settled;

HOT static void note_block(uint64_t address, int64_t size, uint8_t device)
{
    const struct interpreter *python = interpreter_get();
    /* The tensors that Python frees as it exits are those that the program left. */
    if (python && python->is_finalizing())
        return;
    struct tensor_caller caller = {.self = thread_locals()};
    caller.key =
        python ? stacks_identify_python(caller.self, true) : stacks_identify(caller.self, 0);
    caller.site = python ? stacks_python_site : stacks_site;
    if (size < 0) {
        tensors_free(address, &caller);
        return;
    }
    struct tensor_layout layout = pytorch_layouts_take((uint64_t)size);
    tensors_add(address, (uint64_t)size, device, &layout, &caller);
}

HOT static void follow_block(void *block, int64_t size, size_t allocated, size_t reserved,
                             struct torch_device device)
{
    if (tracing_is_active && size) {
        KEEP_ERRNO();
        note_block((uintptr_t)block, size, (uint8_t)device.index);
    }
    report_block(block, size, allocated, reserved, device);
}

static void follow_refusal(int64_t size, size_t allocated, size_t reserved,
                           struct torch_device device)
{
    if (tracing_is_active) {
        KEEP_ERRNO();
        pytorch_layouts_take(0); /* the allocator is about to throw */
        failure_in_allocator(PYTORCH_ALLOCATOR, (uint8_t)device.index, (uint64_t)size);
    }
    report_refusal(size, allocated, reserved, device);
}

static int find_library(struct dl_phdr_info *module, size_t size, void *library)
{
    (void)size;
    bool found = name_starts_with(name_of_file(module->dlpi_name), ALLOCATOR_LIBRARY);
    if (found)
        *(struct dl_phdr_info *)library = *module;
    return found;
}

/* A slot's own value may be the loader's stub, which would write over the slot. */
static int find_reports(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    report_block = (__typeof__(report_block))elf_image_symbol(module, REPORT_BLOCK).start;
    report_refusal = (__typeof__(report_refusal))elf_image_symbol(module, REPORT_REFUSAL).start;
    return report_block && report_refusal;
}

/* Until its code runs, the loader may still be writing the library's slots. */
void pytorch_allocator_find(const struct site *site)
{
    struct dl_phdr_info library;
    if (is_settled || !site_has_module(site, ALLOCATOR_LIBRARY) ||
        !dl_iterate_phdr(find_library, &library) || atomic_exchange(&is_settled, true))
        return;
    pytorch_layouts_find();
    if (dl_iterate_phdr(find_reports, NULL) &&
        import_replace_in(&library, REPORT_BLOCK, follow_block))
        import_replace_in(&library, REPORT_REFUSAL, follow_refusal);
    else
        notice(GTRACE_NOTE_GENERAL, "tensors are not followed: this PyTorch's allocator does not "
                                    "report them in a way that gtrace knows");
}
