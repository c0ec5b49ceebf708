#include "kmd.h"

#include "context.h"
#include "symbols/imports.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define RM_REQUEST(number, size) _IOC(_IOC_READ | _IOC_WRITE, 'F', number, size)
#define CLIENT 0xc1d00019U
#define FIRST_HANDLE 0x5c000100U
#define DEVICE_HANDLE(device) (0x5c000002U + (unsigned)(device))

enum {
    DESCRIPTOR = 1000003, /* no real one, so that a program may close all of its own */
    NOT_SUPPORTED = 0x56,
    LONGEST_CALL = 9264,
    LARGE_READ = 4096,
};

/* By handle. The lowest free one is always taken, as the driver does. */
struct object {
    struct backing *memory;
    CUcontext debugged;
    CUdevice device;
    bool is_own;
};

static struct list objects;
static int (*system_ioctl)(int, unsigned long, ...);

/* FAKE_KMD: see README. */
static bool behaves(const char *way)
{
    const char *setting = getenv("FAKE_KMD");
    return setting && strcmp(setting, way) == 0;
}

static void put32(void *call, size_t offset, uint32_t value)
{
    memcpy((char *)call + offset, &value, sizeof(value));
}

static void put64(void *call, size_t offset, uint64_t value)
{
    memcpy((char *)call + offset, &value, sizeof(value));
}

static uint64_t get(const void *call, size_t offset, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)call + offset, size);
    return value;
}

static struct object *find(uint64_t handle)
{
    struct object *object =
        handle - FIRST_HANDLE < objects.count ? objects.items[handle - FIRST_HANDLE] : NULL;
    if (!object || (!object->memory && !object->debugged))
        misuse("a handle was used that the process does not have");
    return object;
}

static uint32_t read_memory(const struct object *debugger, void *parameters)
{
    const struct object *memory = find(get(parameters, 0, 4));
    uint64_t size = get(parameters, 4, 4), offset = get(parameters, 8, 8);
    void *out = (void *)get(parameters, 16, 8);
    if (!memory->memory || !memory->is_own || memory->device != debugger->device ||
        offset + size > memory->memory->size)
        misuse("memory was read that is not this process's on this GPU");
    if (behaves("blocks") ||
        (behaves("blocks-on-large") && size > LARGE_READ && memory->memory->size > 1 << 20))
        driver_pause(30 * NS_PER_SECOND);
    if (memory->memory->bytes)
        memcpy(out, memory->memory->bytes + offset, size);
    else
        memset(out, 0, size);
    return 0;
}

static uint32_t read_page_faults(CUcontext context, void *parameters)
{
    const struct fake_outcome *fault = &context->fault;
    bool has_page = fault->error == CUDA_ERROR_ILLEGAL_ADDRESS && fault->address && !context->pc;
    put64(parameters, 0, has_page ? fault->address / 4096 * 4096 : 0);
    put32(parameters, 12, fault->is_write);
    put32(parameters, 64, has_page);
    return 0;
}

/* Only the two calls that read are answered here, and neither comes with the driver locked. */
static void control(void *call)
{
    uint64_t command = get(call, 8, 4), size = get(call, 24, 4);
    void *parameters = (void *)get(call, 16, 8);
    if (this_call)
        return;
    driver_lock();
    const struct object *debugger = find(get(call, 4, 4));
    if (get(call, 0, 4) != CLIENT || !debugger->debugged)
        misuse("a control call went to no debugger");
    fake_counts.module_calls++;
    if (behaves("refuses"))
        put32(call, 28, NOT_SUPPORTED);
    else if (command == 0x83de0315 && size == 24)
        put32(call, 28, read_memory(debugger, parameters));
    else if (command == 0x83de0328 && size == 72)
        put32(call, 28, read_page_faults(debugger->debugged, parameters));
    else
        misuse("a control call was made that does not only read");
    driver_unlock();
}

static int module_ioctl(int descriptor, unsigned long request, void *call)
{
    if (descriptor != DESCRIPTOR)
        return system_ioctl(descriptor, request, call);
    if (request == RM_REQUEST(0x2a, 32))
        control(call);
    return 0;
}

void kmd_attach(void *library)
{
    import_replace(library, "ioctl", module_ioctl);
}

/* The program may be gtrace itself, which listens and reads in its reruns and in doctor. */
__attribute__((constructor)) static void load_module(void)
{
    Dl_info self;
    dladdr(&objects, &self);
    system_ioctl = dlsym(RTLD_DEFAULT, "ioctl");
    kmd_attach(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
    kmd_attach(dlopen(NULL, RTLD_LAZY));
}

static void call_module(unsigned long request, void *call)
{
    struct call own = {0}, *outer = this_call;
    this_call = &own;
    if (!behaves("absent"))
        ioctl(DESCRIPTOR, request, call);
    this_call = outer;
}

static uint32_t add_object(struct object object)
{
    size_t index = 0;
    list_for_each(struct object, old, &objects) {
        if (!old->memory && !old->debugged)
            break;
        index++;
    }
    if (index == objects.count)
        list_add(&objects, allocate_zeroed(sizeof(object)));
    *(struct object *)objects.items[index] = object;
    return FIRST_HANDLE + (uint32_t)index;
}

static void allocate(uint32_t handle, uint32_t class)
{
    uint32_t call[12] = {CLIENT, DEVICE_HANDLE(find(handle)->device), handle, class};
    call_module(RM_REQUEST(0x2b, behaves("old") ? 40 : 48), call);
}

static void release(uint32_t handle)
{
    uint32_t call[4] = {CLIENT, DEVICE_HANDLE(find(handle)->device), handle};
    *find(handle) = (struct object){0};
    call_module(RM_REQUEST(0x29, sizeof(call)), call);
}

static void call_control(uint32_t handle, uint32_t command, void *parameters, uint32_t size)
{
    uint64_t call[4] = {0};
    put32(call, 0, CLIENT);
    put32(call, 4, handle);
    put32(call, 8, command);
    put64(call, 16, (uintptr_t)parameters);
    put32(call, 24, size);
    call_module(RM_REQUEST(0x2a, sizeof(call)), call);
}

void kmd_begin_recovery(CUcontext context)
{
    uint8_t status[1464] = {0};
    call_control(DEVICE_HANDLE(context->device), 0x2080012f, status, sizeof(status));
}

void kmd_end_recovery(CUcontext context)
{
    uint64_t errors[603] = {0};
    void *sm = (char *)errors + 8 + 24 * 48;
    put32(errors, 4, 100);
    if (context->pc) {
        put32(sm, 4, context->fault.is_in_shared ? 0xc00000e : 0x500000f);
        put64(sm, 24, context->fault.address);
        put64(sm, 32, context->pc);
    }
    call_control(context->debugger, 0x83de030c, errors, sizeof(errors) + 8 * behaves("changed"));
}

void kmd_open_context(CUcontext context)
{
    kmd_begin_recovery(context); /* the same call, which a healthy context makes too */
    context->debugger = add_object((struct object){.debugged = context, .device = context->device});
    allocate(context->debugger, 0x83de);
}

void kmd_close_context(CUcontext context)
{
    release(context->debugger);
}

void kmd_allocate(struct backing *backing, bool is_own)
{
    CUdevice device = context_current() ? context_current()->device : 0;
    backing->handle =
        add_object((struct object){.memory = backing, .device = device, .is_own = is_own});
    uint32_t heap[46] = {CLIENT, DEVICE_HANDLE(device), 2, [11] = backing->handle};
    if (is_own && behaves("old"))
        call_module(RM_REQUEST(0x4a, sizeof(heap)), heap);
    else if (is_own)
        allocate(backing->handle, 0x40);
}

void kmd_free(struct backing *backing)
{
    release(backing->handle);
}

void kmd_map(CUdeviceptr address, const struct backing *backing)
{
    uint64_t call[LONGEST_CALL / 8 + 1] = {address, backing->size};
    call_module(73, call);
    size_t tail = 24 + 36 * (behaves("old") ? 32 : 256) + 8 * behaves("changed");
    put32(call, 24, 0x600d0000U + (uint32_t)find(backing->handle)->device);
    put64(call, tail, 1);
    put32(call, tail + 8, DESCRIPTOR);
    put32(call, tail + 12, CLIENT);
    put32(call, tail + 16, backing->handle);
    call_module(33, call);
}

void kmd_unmap(CUdeviceptr address)
{
    call_module(34, (uint64_t[2]){address});
}
