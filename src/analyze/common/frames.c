#include "analyze/common/frames.h"

#include "analyze/common/names.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_STUB_DEPTH = 16,
    MAX_KERNELS_COMPARED = 1024,
    INDUCTOR_HASH_LENGTH = 52,
};

static const char installed_packages[] = "/site-packages/|/dist-packages/";
static const char standard_library[] = "/lib/python3|/lib64/python3|/lib/pypy";
static const char generated_files[] =
    "<eval_with_key>|fx_generated_|/torchinductor_|/torch_compile_cache/";
static const char typed_python[] =
    "<string>|<stdin|<python-input|<ipython-input|<console>|<input>|<command-|<timed ";
static const char framework_python[] =
    "-packages/torch/|-packages/triton/|-packages/cupy|-packages/jax|-packages/numba|"
    "-packages/tensorflow/|-packages/cuda/|/torch/_dynamo/|/torch/_inductor/|/torch/_functorch/|"
    "/torch/nn/modules/|/torch/autograd/|/triton/runtime/|/triton/backends/|/cupy/_core/";

static const char system_folders[] = "/lib/|/lib64/|/usr/lib/|/usr/lib64/|/usr/local/cuda|[";
static const char runtime_modules[] =
    "libc.so|libc-2|libpthread|libdl.|ld-linux|libstdc++|libgcc_s|libgomp|libomp|libiomp|libffi|"
    "libpython|python3|libcuda.|libcudart|libcupti|libgtrace|libnv|libc10|_ctypes.|__triton_"
    "launcher";
static const char kernel_modules[] =
    "libtorch|libcublas|libcudnn|libcufft|libcurand|libcusolver|libcusparse|libcutensor|libnccl|"
    "libnpp|libnvinfer|libtensorflow|libonnxruntime|libjax|xla_|__triton_launcher";
static const char library_namespaces[] =
    "at::|at_cuda_detail::|c10::|torch::|pybind11::|std::|__gnu_cxx::|thrust::|cub::|cutlass|"
    "cudnn|cublas|nccl|pytorch_flash::|flash::|triton_|cupy_|nvjet_|fmha_|"
    "volta_|turing_|ampere_|sm80_|sm90_|sm100_";
static const char startup_functions[] = "__libc_|start_thread|__clone|execute_native_thread";
static const char stub_functions[] =
    "__cuda|libcudart_static_|cudart::|__device_stub_|__wrapper__device_stub_";
static const char library_sources[] = "/usr/include/|/usr/local/cuda|.cudafe1.|/cuda_runtime";

/* torch.compile names its files by hash, wherever its cache is. */
bool file_is_inductors(const char *path)
{
    const char *file = name_of_file(path);
    return file[0] == 'c' &&
           strspn(file, "abcdefghijklmnopqrstuvwxyz234567") == INDUCTOR_HASH_LENGTH &&
           strcmp(file + INDUCTOR_HASH_LENGTH, ".py") == 0;
}

/* A wrapper that pip writes for a package's command, such as bin/torchrun. */
static bool is_console_script(const struct trace_frame *frame)
{
    const char *file = name_of_file(frame->file);
    return file - frame->file >= 5 && name_starts_with(file - 5, "/bin/") && !strchr(file, '.') &&
           name_starts_with(frame->function, "<module>");
}

/* Code from exec(), such as torch.compile's launchers. The top level of `python -c` is the user's.
 */
static bool is_from_string(const struct trace_frame *frame)
{
    return name_starts_with(frame->file, "<string>") &&
           !name_starts_with(frame->function, "<module>");
}

/* Names in angle brackets are those of code with no file, and only a few of them are typed in. */
static bool is_generated(const struct trace_frame *frame)
{
    const char *file = frame->file;
    return file &&
           (name_contains_any(file, generated_files) || file_is_inductors(file) ||
            is_from_string(frame) || (*file == '<' && !name_starts_with_any(file, typed_python)));
}

bool python_is_framework(const struct trace_frame *frame)
{
    const char *file = frame->file;
    return !file || is_generated(frame) || name_contains_any(file, framework_python) ||
           is_console_script(frame) ||
           (name_contains_any(file, standard_library) &&
            !name_contains_any(file, installed_packages));
}

/* A function of the CUDA runtime, which may be linked in statically, or one that nvcc wrote. */
static bool is_stub_function(const char *function)
{
    struct name name = name_qualified(function);
    return name_starts_with_any(name.text, stub_functions) ||
           name_starts_with_any(name_bare(function).text, stub_functions) ||
           (name_starts_with(name.text, "cuda") && name.text[4] >= 'A' && name.text[4] <= 'Z' &&
            (!name_starts_with(function, "_Z") ||
             name_starts_with_any(name.text, "cudaLaunch|cudaMalloc|cudaMemcpy")));
}

/* nvcc gives each kernel a host function of the same name, which only passes the launch on. */
static bool is_kernel_wrapper(const struct trace_dictionary *dictionary, const char *function)
{
    for (size_t i = 0; function && i < dictionary->kernels.count && i < MAX_KERNELS_COMPARED; i++) {
        const char *kernel = dictionary->kernels.items[i].name;
        if (kernel && strcmp(kernel, function) == 0)
            return true;
    }
    return false;
}

static bool module_is_users(const struct trace_dictionary *dictionary,
                            const struct trace_frame *frame)
{
    const char *path = trace_module(dictionary, frame->module)->path;
    const char *file = name_of_file(path);
    return path && !name_starts_with_any(path, system_folders) &&
           !name_contains_any(path, installed_packages) &&
           !name_contains_any(path, generated_files) &&
           !name_contains_any(path, standard_library) && strcmp(file, "python") != 0 &&
           !name_starts_with_any(file, runtime_modules) &&
           !name_starts_with_any(file, kernel_modules);
}

static bool function_is_users(const struct trace_dictionary *dictionary, const char *function)
{
    struct name name = name_qualified(function);
    return !name_starts_with_any(name.text, library_namespaces) &&
           !name_starts_with_any(name.text, startup_functions) &&
           strcmp(name.text, "_start") != 0 && !is_stub_function(function) &&
           !is_kernel_wrapper(dictionary, function);
}

bool frame_is_users(const struct trace_dictionary *dictionary, const struct trace_frame *frame)
{
    if (!frame->module)
        return !python_is_framework(frame) && !name_contains_any(frame->file, installed_packages);
    return module_is_users(dictionary, frame) && function_is_users(dictionary, frame->function) &&
           !name_contains_any(frame->file, library_sources);
}

/* Whether the stub's name, such as __device_stub__Z5scalePf, holds that of its caller. */
static bool is_stub_of(const char *stub, const char *caller)
{
    if (!caller || !name_contains_any(stub, "__device_stub_"))
        return false;
    struct name name = name_bare(caller);
    char mangled[sizeof(name.text) + 24];
    snprintf(mangled, sizeof(mangled), "%zu%s", strlen(name.text), name.text);
    struct name stub_name = name_bare(stub);
    const char *suffix = strstr(stub_name.text, "_stub_");
    return suffix && (strstr(suffix, mangled) || strcmp(suffix + 6, name.text) == 0);
}

size_t site_stub_depth(const struct trace_dictionary *dictionary, uint32_t site)
{
    const trace_ids *native = &trace_site(dictionary, site)->native;
    size_t depth = 0;
    const char *callee = NULL;
    for (size_t i = 0; i < native->count && i < MAX_STUB_DEPTH; i++) {
        const struct trace_frame *frame = trace_frame(dictionary, native->items[i]);
        const char *module = name_of_file(trace_module(dictionary, frame->module)->path);
        if (is_stub_function(frame->function) || is_stub_of(callee, frame->function) ||
            is_kernel_wrapper(dictionary, frame->function) || name_starts_with(module, "libcudart"))
            depth = i + 1;
        else if (frame->file && frame_is_users(dictionary, frame))
            break;
        callee = frame->function;
    }
    return depth;
}

bool launch_is_library_code(const struct trace_dictionary *dictionary,
                            const struct trace_signature *launch)
{
    const char *kernel = trace_kernel(dictionary, launch->kernel)->name;
    if (name_starts_with_any(name_qualified(kernel).text, library_namespaces))
        return true;
    const struct trace_site *site = trace_site(dictionary, launch->site);
    if (site->python.count &&
        name_contains_any(trace_frame(dictionary, site->python.items[0])->file,
                          "/triton/|/torch/_inductor/"))
        return true;
    size_t depth = site_stub_depth(dictionary, launch->site);
    if (depth >= site->native.count)
        return false;
    const struct trace_frame *caller = trace_frame(dictionary, site->native.items[depth]);
    return name_starts_with_any(name_of_file(trace_module(dictionary, caller->module)->path),
                                kernel_modules);
}

bool launch_is_vendors(const struct trace_dictionary *dictionary,
                       const struct trace_signature *launch)
{
    return launch_is_library_code(dictionary, launch) &&
           !site_has_file(dictionary, launch->site, "/triton/runtime/jit.py");
}

bool site_is_autotuning(const struct trace_dictionary *dictionary, uint32_t site)
{
    return site_has_file(dictionary, site, "/_inductor/runtime/benchmarking.py|/triton/testing.py");
}

bool site_has_file(const struct trace_dictionary *dictionary, uint32_t site, const char *parts)
{
    array_for_each(id, &trace_site(dictionary, site)->python) {
        if (name_contains_any(trace_frame(dictionary, *id)->file, parts))
            return true;
    }
    return false;
}

bool site_passes_through(const struct trace_dictionary *dictionary, uint32_t site,
                         const char *module)
{
    array_for_each(id, &trace_site(dictionary, site)->native) {
        const char *path = trace_module(dictionary, trace_frame(dictionary, *id)->module)->path;
        if (name_starts_with(name_of_file(path), module))
            return true;
    }
    return false;
}

const char *frame_notebook_cell(const struct trace_frame *frame, struct arena *arena)
{
    static const char input[] = "ipython-input-";
    if (frame->module)
        return NULL;
    const char *file = name_of_file(frame->file);
    file += *file == '<';
    if (name_starts_with(file, input)) {
        const char *number = file + strlen(input);
        size_t digits = strspn(number, "0123456789");
        bool numbered = digits && digits < 10 && number[digits] == '-';
        return numbered ? words_format(arena, "cell %.*s", (int)digits, number) : "cell";
    }
    size_t digits = strspn(file, "0123456789");
    bool hashed = digits && strcmp(file + digits, ".py") == 0;
    return hashed && name_contains_any(frame->file, "/ipykernel_|/xpython_") ? "cell" : NULL;
}

const struct trace_frame *site_package_frame(const struct trace_dictionary *dictionary, uint32_t id)
{
    const struct trace_site *site = trace_site(dictionary, id);
    array_for_each(frame_id, &site->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *frame_id);
        if (!python_is_framework(frame))
            return frame_is_users(dictionary, frame) ? NULL : frame;
    }
    return NULL;
}

/* torch.compile rewrites a function to call its graph through this, from the function's first line.
 */
static bool runs_compiled_graph(const struct trace_frame *callee)
{
    return callee && name_contains_any(callee->file, "/torch/_dynamo/eval_frame.py") &&
           name_starts_with(callee->function, "_fn");
}

static const struct trace_frame *user_python_frame(const struct trace_dictionary *dictionary,
                                                   const struct trace_site *site)
{
    const struct trace_frame *callee = NULL, *rewritten = NULL;
    array_for_each(frame_id, &site->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *frame_id);
        if (frame_is_users(dictionary, frame)) {
            if (!runs_compiled_graph(callee))
                return frame;
            rewritten = frame;
        }
        callee = frame;
    }
    return rewritten;
}

/* The length of the path up to the end of its package's name, or 0 outside packages. */
static size_t package_length(const char *path)
{
    static const char folder[] = "-packages/";
    const char *name = path ? strstr(path, folder) : NULL;
    if (!name)
        return 0;
    name += strlen(folder);
    return (size_t)(name - path) + strcspn(name, "/") + 1;
}

/* A custom autograd function has a forward() too, but is an operator. */
static bool is_modules_forward(const struct trace_frame *frame, const struct trace_frame *caller)
{
    return frame->function && strcmp(frame->function, "forward") == 0 &&
           !name_contains_any(caller->file, "/torch/autograd/function.py|/torch/amp/");
}

/* The innermost forward() in a package, unless a frame of the user's lies further in. */
static const struct trace_frame *package_forward(const struct trace_dictionary *dictionary,
                                                 const trace_ids *ids)
{
    for (size_t i = 0; i < ids->count; i++) {
        const struct trace_frame *frame = trace_frame(dictionary, ids->items[i]);
        if (python_is_framework(frame))
            continue;
        if (frame_is_users(dictionary, frame))
            break;
        if (is_modules_forward(frame,
                               trace_frame(dictionary, i + 1 < ids->count ? ids->items[i + 1] : 0)))
            return frame;
    }
    return NULL;
}

/* The helpers in a model's own package are part of it. Those of other packages are operators. */
static const struct trace_frame *package_model_frame(const struct trace_dictionary *dictionary,
                                                     const struct trace_site *site)
{
    const struct trace_frame *forward = package_forward(dictionary, &site->python), *callee = NULL;
    if (!forward)
        return NULL;
    size_t length = package_length(forward->file);
    array_for_each(id, &site->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        if (frame->file && strncmp(frame->file, forward->file, length) == 0)
            return runs_compiled_graph(callee) ? NULL : frame;
        callee = frame;
    }
    return NULL;
}

const struct trace_frame *site_line_frame(const struct trace_dictionary *dictionary, uint32_t id)
{
    const struct trace_frame *model = package_model_frame(dictionary, trace_site(dictionary, id));
    return model ? model : site_user_frame(dictionary, id);
}

const struct trace_frame *site_user_frame(const struct trace_dictionary *dictionary, uint32_t id)
{
    const struct trace_site *site = trace_site(dictionary, id);
    const struct trace_frame *python = user_python_frame(dictionary, site);
    if (python)
        return python;
    for (size_t i = site_stub_depth(dictionary, id); i < site->native.count; i++) {
        const struct trace_frame *frame = trace_frame(dictionary, site->native.items[i]);
        if (frame_is_users(dictionary, frame))
            return frame;
    }
    const struct trace_frame *application = site_package_frame(dictionary, id);
    if (application || !site->python.count)
        return application;
    return trace_frame(dictionary, site->python.items[0]);
}

const char *frame_location(const struct trace_dictionary *dictionary,
                           const struct trace_frame *frame, struct arena *arena)
{
    const char *cell = frame_notebook_cell(frame, arena);
    if (cell)
        return words_format(arena, "%s, line %" PRIu32, cell, frame->line);
    if (frame->file && frame->line)
        return words_format(arena, "%s:%" PRIu32, name_of_file(frame->file), frame->line);
    if (frame->function)
        return words_format(arena, "%s", name_qualified(frame->function).text);
    return words_format(arena, "%s+0x%" PRIx64,
                        name_of_file(trace_module(dictionary, frame->module)->path),
                        frame->address);
}

const char *site_location(const struct trace_dictionary *dictionary, uint32_t site,
                          struct arena *arena)
{
    const struct trace_frame *frame = site_line_frame(dictionary, site);
    return frame ? frame_location(dictionary, frame, arena) : NULL;
}

/* Such as a compiled backward pass. None of its lines is one that the user could look into. */
static bool has_only_compiled_code(const struct trace_dictionary *dictionary, uint32_t site)
{
    const struct trace_frame *line = site_line_frame(dictionary, site);
    if (line->module || !python_is_framework(line))
        return false;
    array_for_each(id, &trace_site(dictionary, site)->python) {
        if (is_generated(trace_frame(dictionary, *id)))
            return true;
    }
    return false;
}

const char *site_at(struct arena *arena, const struct trace_dictionary *dictionary, uint32_t site)
{
    const char *location = site_location(dictionary, site, arena);
    if (!location || has_only_compiled_code(dictionary, site))
        return "";
    bool is_function = !site_line_frame(dictionary, site)->line && !strstr(location, "+0x");
    return words_format(arena, " %s %s", is_function ? "in" : "at", location);
}
