#include "record/adapters/pytorch_allocator.h"

#include "analyze/common/names.h"
#include "record/host/imports.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/stack/site.h"
#include "record/state/tensors.h"
#include "symbols/elf_image.h"

#include <errno.h>

#define ALLOCATOR_LIBRARY "libc10_cuda"
/* The name spells out the parameters, so a version with others does not have it. */
#define REPORT_FUNCTION "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/* The device is two bytes in a register. A negative size is a free. */
typedef void report_function(void *block, int64_t size, size_t allocated, size_t reserved,
                             uintptr_t device);

struct allocator_search {
    struct dl_phdr_info library;
    report_function *report;
};

static report_function *real_report;
static atomic_bool is_settled;

HOT static void report(void *block, int64_t size, size_t allocated, size_t reserved,
                       uintptr_t device)
{
    if (tracing_is_active && size) {
        int saved_errno = errno;
        if (size > 0)
            tensors_add((uintptr_t)block, (uint64_t)size);
        else
            tensors_free((uintptr_t)block, 0 - (uint64_t)size);
        errno = saved_errno;
    }
    real_report(block, size, allocated, reserved, device);
}

static int find_library(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    bool found = name_starts_with(name_of_file(module->dlpi_name), ALLOCATOR_LIBRARY);
    if (found)
        ((struct allocator_search *)argument)->library = *module;
    return found;
}

/* The slot's own value may be the loader's stub, which would write over the slot. */
static int find_report(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct allocator_search *search = argument;
    search->report = (report_function *)elf_image_symbol(module, REPORT_FUNCTION).start;
    return search->report != NULL;
}

/* Until its code runs, the loader may still be writing the library's slots. */
void pytorch_allocator_find(const struct site *site)
{
    struct allocator_search search = {0};
    if (is_settled || settings.postmortem == POSTMORTEM_OFF ||
        !site_has_module(site, ALLOCATOR_LIBRARY) || !dl_iterate_phdr(find_library, &search) ||
        atomic_exchange(&is_settled, true) || !dl_iterate_phdr(find_report, &search))
        return;
    real_report = search.report;
    import_replace_in(&search.library, REPORT_FUNCTION, report);
}
