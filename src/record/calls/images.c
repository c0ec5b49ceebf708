#include "record/calls/images.h"

#include "record/calls/catalogue.h"
#include "record/calls/fatbin.h"
#include "record/cuda/cubin.h"
#include "record/cuda/driver.h"
#include "record/host/locks.h"
#include "record/host/settings.h"
#include "record/stack/lock.h"
#include "record/stack/native/module.h"
#include "support/map.h"

#include <string.h>

/* A library loads even if none of its code fits. Only asking for a kernel fails. */
static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map library_images;

static void begin_load(struct call_frame *frame)
{
    frame->loaded_code = 0;
}

/* Kernels of one name can then be told apart by their modules. All four calls start alike. */
static void end_load(struct call_frame *frame)
{
    if (frame->succeeded)
        cubin_set_module(*((const cuModuleLoadData_params *)frame->parameters)->module,
                         frame->loaded_code);
}

static void loaded_library(struct call_frame *frame)
{
    const cuLibraryLoadData_params *parameters = frame->parameters;
    HOLD(&lock);
    if (frame->succeeded)
        map_put(&library_images, (uintptr_t)*parameters->library, (uintptr_t)parameters->code);
}

static void got_kernel(struct call_frame *frame)
{
    const cuLibraryGetKernel_params *get = frame->parameters;
    if (frame->succeeded)
        kernel_note_library(*get->pKernel, get->library);
}

/* The program may have made room for more than there are. */
static void listed_kernels(struct call_frame *frame)
{
    const cuLibraryEnumerateKernels_params *list = frame->parameters;
    unsigned count = 0;
    if (frame->succeeded)
        ASK_DRIVER(cuLibraryGetKernelCount, &count, list->lib);
    for (unsigned i = 0; i < count && i < list->numKernels; i++)
        kernel_note_library(list->kernels[i], list->lib);
}

static void unload_code(struct call_frame *frame)
{
    (void)frame;
    kernel_forget_functions();
}

static void unload_library(struct call_frame *frame)
{
    unload_code(frame);
    kernel_forget_library((CUlibrary)(uintptr_t)frame->values[1]);
    HOLD(&lock);
    map_remove(&library_images, frame->values[1]);
}

static const void *image_of(const struct call_frame *frame)
{
    HOLD(&lock);
    uint64_t image = frame->values[0];
    return (const void *)(uintptr_t)(image ? image : map_get(&library_images, frame->values[1]));
}

static const char *file_of(const void *image, struct arena *arena)
{
    HOLD(&stack_lock);
    const char *path = module_at((uintptr_t)image)->path;
    return path && *path == '/' ? arena_strdup(arena, path) : NULL;
}

static uint32_t current_architecture(void)
{
    CUdevice device;
    int major, minor;
    if (DRIVER(cuCtxGetDevice, &device) ||
        DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
               device) ||
        DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return 0;
    return (uint32_t)(10 * major + minor);
}

static bool is_image_call(const struct call *call)
{
    const struct call *row = image_calls;
    while (row->name && row != call)
        row++;
    return row->name;
}

void image_describe(const struct call_frame *frame, struct trace_error_detail *detail,
                    struct arena *arena)
{
    detail->needed_architecture = current_architecture();
    if (!is_image_call(frame->entry->call))
        return;
    detail->kernel = (const char *)(uintptr_t)frame->values[2];
    const void *image = image_of(frame);
    if (!image)
        return;
    CLEANUP(buffer_deinit) struct buffer list = {0};
    fatbin_list_architectures(image, &list);
    detail->architectures = list.size ? arena_strdup(arena, buffer_text(&list)) : NULL;
    detail->library = file_of(image, arena);
}

/* The values are the image, its library and the name of a kernel. */
#define ROW(function, ...) CALL(function, CALL, .spares_context = true, __VA_ARGS__)
#define LOADS(function, image_at)                                                                  \
    ROW(function, .value_at = {image_at}, .before = begin_load, .after = end_load)

const struct call image_calls[] = {
    LOADS(ModuleLoad, 0),
    LOADS(ModuleLoadData, AT(ModuleLoadData, image)),
    LOADS(ModuleLoadDataEx, AT(ModuleLoadDataEx, image)),
    LOADS(ModuleLoadFatBinary, AT(ModuleLoadFatBinary, fatCubin)),
    ROW(ModuleUnload, .before = unload_code, .after = unload_code),
    ROW(LibraryLoadData, .value_at = {AT(LibraryLoadData, code)}, .after = loaded_library),
    ROW(LibraryGetKernel,
        .value_at = {0, AT(LibraryGetKernel, library), AT(LibraryGetKernel, name)},
        .after = got_kernel),
    ROW(LibraryEnumerateKernels, .value_at = {0, AT(LibraryEnumerateKernels, lib)},
        .after = listed_kernels),
    ROW(LibraryGetModule, .value_at = {0, AT(LibraryGetModule, library)}),
    ROW(LibraryUnload, .value_at = {0, AT(LibraryUnload, library)}, .before = unload_library,
        .after = unload_code),
    {0},
};
