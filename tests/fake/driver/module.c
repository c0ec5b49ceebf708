#include "module.h"

#include "context.h"
#include "memory.h"
#include "symbols/cubin.h"

#include <elf.h>
#include <stdlib.h>

/* Also stands for a CUlibrary, which has no context. */
struct CUmod_st {
    CUcontext context;
    CUpti_ModuleResourceData resource;
    struct list functions;
    bool is_announced;
    CUdeviceptr variable;
};

static struct list modules;
static struct list spare_functions;
static uint32_t last_id;

static bool is_cubin(const char *image)
{
    return strncmp(image, ELFMAG, SELFMAG) == 0;
}

/* A cubin ends with its section headers. Any other image is text. */
static size_t image_size(const char *image)
{
    const Elf64_Ehdr *file = (const void *)image;
    return is_cubin(image) ? file->e_shoff + file->e_shnum * sizeof(Elf64_Shdr) : strlen(image);
}

static void module_announce(CUmodule module)
{
    if (module->is_announced)
        return;
    module->is_announced = true;
    announce_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, context_current(), NULL,
                      &module->resource);
}

/* A library's cubin is loaded only when its module or a kernel's parameters are asked for. */
static CUmodule module_load(CUcontext context, const char *image)
{
    CUmodule module = allocate_zeroed(sizeof(*module));
    size_t size = image_size(image);
    module->context = context;
    module->resource =
        (CUpti_ModuleResourceData){++last_id, size, memcpy(allocate_zeroed(size + 1), image, size)};
    list_add(&modules, module);
    if (context || !is_cubin(image))
        module_announce(module);
    return module;
}

static void module_unload(CUmodule module)
{
    announce_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context, NULL,
                      &module->resource);
    list_for_each(struct CUfunc_st, function, &module->functions) {
        free(function->name);
        *function = (struct CUfunc_st){0};
        list_add(&spare_functions, function);
    }
    list_remove(&modules, module);
    list_deinit(&module->functions);
    free((char *)module->resource.pCubin);
    free(module);
}

void module_unload_all(CUcontext context)
{
    for (size_t i = modules.count; i--;) {
        CUmodule module = modules.items[i];
        if (module->context == context)
            module_unload(module);
    }
}

static struct cubin_bytes code_of(CUmodule module, const char *name)
{
    struct cubin cubin = cubin_open(module->resource.pCubin, module->resource.cubinSize);
    return cubin_section_named(&cubin, ".text.", name).contents;
}

static CUdeviceptr load_code(CUmodule module, const char *name)
{
    struct cubin_bytes code = code_of(module, name);
    CUdeviceptr address = 0;
    if (code.size && module->context && fake_settings.holds_data &&
        memory_allocate(MEMORY_DEVICE, code.size, &address) == CUDA_SUCCESS)
        memcpy(memory_bytes(address, &code.size), code.data, code.size);
    return address;
}

uint64_t function_find_store(CUfunction function, bool to_shared)
{
    struct cubin_bytes code =
        function->code ? code_of(function->module, function->name) : (struct cubin_bytes){0};
    uint16_t instruction[8];
    for (size_t i = 0; cubin_item(code, i, instruction, sizeof(instruction)); i++) {
        if ((instruction[0] & 0xff) == (to_shared ? 0x88 : 0x86))
            return function->code + i * sizeof(instruction);
    }
    return 0;
}

static CUdeviceptr variable_of(CUmodule module)
{
    if (!module->variable && memory_allocate(MEMORY_DEVICE, sizeof(int64_t), &module->variable))
        misuse("there is no room for a module's variable");
    return module->variable;
}

CUdeviceptr module_variable(CUfunction function)
{
    return variable_of(function->module);
}

DRIVER_CALL(cuModuleGetGlobal_v2, IN_CONTEXT,
            (CUdeviceptr * out, size_t *size, CUmodule module, const char *name), out, size, module,
            name)
{
    REQUIRE(strcmp(name, "limit") == 0, CUDA_ERROR_NOT_FOUND);
    *out = variable_of(module);
    if (size)
        *size = sizeof(int64_t);
    return CUDA_SUCCESS;
}

static CUfunction module_function(CUmodule module, const char *name)
{
    list_for_each(struct CUfunc_st, known, &module->functions) {
        if (strcmp(known->name, name) == 0)
            return known;
    }
    CUfunction function = list_reuse(&spare_functions, sizeof(*function));
    *function = (struct CUfunc_st){strdup(name), kernel_named(name), module->context, module,
                                   load_code(module, name)};
    list_add(&module->functions, function);
    return function;
}

/* The double can run no real code. */
static bool is_fatbin(const char *image)
{
    return strncmp(image, "\x50\xed\x55\xba", 4) == 0;
}

/* Loading code waits for the kernels that are running. */
DRIVER_CALL(cuModuleLoadData, IN_CONTEXT, (CUmodule * out, const void *image), out, image)
{
    TRY(context_drain(context_current()));
    *out = module_load(context_current(), image);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuModuleUnload, IN_CONTEXT, (CUmodule module), module)
{
    TRY(context_drain(module->context));
    module_unload(module);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuModuleGetFunction, IN_CONTEXT, (CUfunction * out, CUmodule module, const char *name),
            out, module, name)
{
    *out = module_function(module, name);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuLibraryLoadData, ANY_TIME,
            (CUlibrary * out, const void *image, CUjit_option *jit_options, void **jit_values,
             unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
            out, image, jit_options, jit_values, jit_count, options, values, count)
{
    *out = (CUlibrary)module_load(NULL, image);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuLibraryGetKernel, ANY_TIME, (CUkernel * out, CUlibrary library, const char *name),
            out, library, name)
{
    /* The driver finds this out only now, and not as the library loads. */
    REQUIRE(!is_fatbin(((CUmodule)library)->resource.pCubin), CUDA_ERROR_NO_BINARY_FOR_GPU);
    *out = (CUkernel)module_function((CUmodule)library, name);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuLibraryGetModule, IN_CONTEXT, (CUmodule * out, CUlibrary library), out, library)
{
    *out = (CUmodule)library;
    module_announce(*out);
    return CUDA_SUCCESS;
}

/* The cuFunc calls refuse a CUkernel, and the cuKernel calls a CUfunction. */
static CUresult check_handle(CUfunction function, bool is_kernel)
{
    bool fits = function && function->kernel && is_kernel == !function->context;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult get_name(CUfunction function, bool is_kernel, const char **name)
{
    TRY(check_handle(function, is_kernel));
    *name = function->name;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(CUfunction function, bool is_kernel, size_t index, size_t *offset,
                              size_t *size)
{
    TRY(check_handle(function, is_kernel));
    module_announce(function->module);
    REQUIRE(index < kernel_parameter_count(function->kernel),
            explained(CUDA_ERROR_INVALID_VALUE, "No such parameter"));
    *offset = function->kernel->parameters[index].offset;
    *size = function->kernel->parameters[index].size;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuFuncGetName, ANY_TIME, (const char **name, CUfunction function), name, function)
{
    return get_name(function, false, name);
}

DRIVER_CALL(cuFuncGetModule, ANY_TIME, (CUmodule * out, CUfunction function), out, function)
{
    TRY(check_handle(function, false));
    *out = function->module;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuKernelGetName, ANY_TIME, (const char **name, CUkernel kernel), name, kernel)
{
    return get_name((CUfunction)kernel, true, name);
}

DRIVER_CALL(cuFuncGetParamInfo, ANY_TIME,
            (CUfunction function, size_t index, size_t *offset, size_t *size), function, index,
            offset, size)
{
    return get_parameter(function, false, index, offset, size);
}

DRIVER_CALL(cuKernelGetParamInfo, ANY_TIME,
            (CUkernel kernel, size_t index, size_t *offset, size_t *size), kernel, index, offset,
            size)
{
    return get_parameter((CUfunction)kernel, true, index, offset, size);
}
