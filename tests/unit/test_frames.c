#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/incident/prototype.h"
#include "support/build.h"
#include "support/suite.h"

static struct arena arena;
static struct trace_dictionary dictionary;

static uint32_t native_site(const char *module, const char *const *functions)
{
    array_push(&arena, &dictionary.sites);
    uint32_t site = (uint32_t)dictionary.sites.count;
    for (; *functions; functions++)
        build_native_frame(&arena, &dictionary, site, module, 0x1000, *functions);
    return site;
}
#define NATIVE_SITE(module, ...) native_site((module), (const char *const[]){__VA_ARGS__, NULL})

START_TEST(mangled_and_plain_names_read_alike)
{
    static const char *const names[][2] = {
        {"_ZN2at6native12_GLOBAL__N_16gatherILi16ElEEvPc", "at::native::gather"},
        {"void at::native::(anonymous namespace)::gather<16, long>(char*)", "at::native::gather"},
        {"std::tuple<int, long> at::native::sort(at::Tensor const&)", "at::native::sort"},
        {"_ZZN2at6native3sinERNS_4IterEENKUlvE_clEv", "at::native::sin"},
        {"_ZL5scalePf", "scale"},
        {"add_bias", "add_bias"},
        {"_Z99short", "_Z99short"},
        {NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct name name = name_qualified(names[i][0]);
        ck_assert_str_eq(name.text, names[i][1]);
    }
}
END_TEST

/* A letter a parameter: n for a number, ? for unknown, and a pointer's alignment in base 17. */
START_TEST(prototypes_tell_pointers_from_numbers)
{
    static const char *const kernels[][2] = {
        {"_Z3addPfS_PKfm", "444n"},
        {"_Z3addPKdS0_Pci", "881n"},
        {"_Z5scaleIfEvPT_S1_S0_", "44n"},
        {"_ZN2ns4copyI6float4Li8EEEvPKT_PS2_4Argsl", "gg?n"},
        {"_ZN12_GLOBAL__N_14stepENS_4ArgsEPS0_PPv", "?08"},
        {"_Z5applyIZ4mainEUlvE_EvPfT_", "??"},
        {"_Z3addPfS5_Pf", "4??"},
        {"add", "??"},
    };
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct trace_kernel kernel = {.name = kernels[i][0]};
        for (const char *letter = kernels[i][1]; *letter; letter++)
            (void)array_append(&arena, &kernel.parameters, (struct trace_parameter){.size = 8});
        struct prototype prototype;
        prototype_read(&prototype, &kernel);
        char letters[8] = "";
        for (size_t j = 0; j < kernel.parameters.count; j++) {
            struct type type = prototype.parameters[j];
            const char by_class[] = {'?', 'n', "0123456789abcdefg"[type.alignment]};
            letters[j] = by_class[type.class];
        }
        ck_assert_str_eq(letters, kernels[i][1]);
    }
}
END_TEST

START_TEST(library_python_is_passed_over)
{
    static const char *const files[] = {
        "/venv/lib/python3.12/site-packages/torch/nn/functional.py",
        "/usr/lib/python3/dist-packages/cupy/_core/core.py",
        "/venv/lib/python3.12/site-packages/transformers/modeling.py",
        "/usr/lib/python3.11/threading.py",
        "<frozen runpy>",
        "<codegen:runtime_wrapper>",
        "fx_generated__1a2b.py",
        "/tmp/torchinductor_me/ab/cabc.py",
        "/cache/ab/cabcdefghijklmnopqrstuvwxyz234567abcdefghijklmnopqrs.py",
        "/src/triton/python/triton/runtime/jit.py",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint32_t site = build_site(&arena, &dictionary, files[i], 1, "call");
        build_python_frame(&arena, &dictionary, site, "/home/me/torch/model.py", 19, "forward");
        ck_assert_str_eq(site_location(&dictionary, site, &arena), "model.py:19");
    }
}
END_TEST

START_TEST(an_installed_application_stands_in_for_the_user)
{
    uint32_t site = build_site(&arena, &dictionary, "/v/site-packages/torch/_ops.py", 1, "call");
    build_python_frame(&arena, &dictionary, site, "/v/site-packages/serve/run.py", 8, "step");
    build_python_frame(&arena, &dictionary, site, "/v/bin/serve", 5, "<module>");
    ck_assert_str_eq(site_location(&dictionary, site, &arena), "run.py:8");
    ck_assert_ptr_null(site_location(&dictionary, 0, &arena));
}
END_TEST

START_TEST(no_sentence_sends_the_user_to_generated_code)
{
    static const char launcher[] = "/v/site-packages/torch/_inductor/runtime/launcher.py";
    uint32_t site = build_site(&arena, &dictionary, "/tmp/torchinductor_me/ab/cabc.py", 91, "call");
    ck_assert_str_eq(site_at(&arena, &dictionary, site), "");
    site = build_site(&arena, &dictionary, launcher, 7, "run");
    build_python_frame(&arena, &dictionary, site, "/tmp/torchinductor_me/ab/cabc.py", 91, "call");
    ck_assert_str_eq(site_at(&arena, &dictionary, site), "");
    build_native_frame(&arena, &dictionary, site, "/tmp/torchinductor_me/ab/cabc.so", 0x10, "run");
    ck_assert_str_eq(site_at(&arena, &dictionary, site), "");
    build_python_frame(&arena, &dictionary, site, "<stdin>", 2, "step");
    ck_assert_str_eq(site_at(&arena, &dictionary, site), " at <stdin>:2");
}
END_TEST

START_TEST(notebook_frames_are_cells)
{
    uint32_t numbered = build_site(&arena, &dictionary, "<ipython-input-12-ab34>", 3, "<module>");
    uint32_t hashed = build_site(&arena, &dictionary, "/tmp/ipykernel_7/123456.py", 4, "f");
    ck_assert_str_eq(site_location(&dictionary, numbered, &arena), "cell 12, line 3");
    ck_assert_str_eq(site_location(&dictionary, hashed, &arena), "cell, line 4");
}
END_TEST

START_TEST(launch_stubs_are_passed_over)
{
    uint32_t sites[] = {
        NATIVE_SITE("/home/me/app", "libcudart_static_1f", "cudaLaunchKernel",
                    "_Z24__device_stub__Z5scalePfPf", "_Z5scalePf", "_Z3runv"),
        NATIVE_SITE("/home/me/app", "__wrapper__device_stub_scale<float>", "scale<float>", "run"),
        NATIVE_SITE("/home/me/app", "_Z24__device_stub__Z5scalePfPf", "_Z3runv", "main"),
    };
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        ck_assert_str_eq(site_location(&dictionary, sites[i], &arena), "run");
}
END_TEST

START_TEST(the_operator_and_the_autograd_node_are_found)
{
    uint32_t site = NATIVE_SITE(
        "/v/site-packages/torch/lib/libtorch_cpu.so", "_ZN2at6native11scatter_addEv",
        "at::native::gather_backward(at::Tensor const&)",
        "_ZN5torch8autograd9generated15GatherBackward05applyEOSt6vectorIN2at6TensorESaIS5_EE",
        "_ZN5torch8autograd6Engine11thread_mainEv", "_ZN2at6native9_backwardEv");
    ck_assert_str_eq(site_operator(&dictionary, site, &arena), "at::native::gather_backward");
    ck_assert_str_eq(site_autograd_node(&dictionary, site, &arena), "GatherBackward0");
    ck_assert(launch_is_library_code(&dictionary, &(struct trace_signature){.site = site}));
    ck_assert_ptr_null(site_autograd_node(&dictionary, NATIVE_SITE("app", "main"), &arena));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("frames", mangled_and_plain_names_read_alike,
                    prototypes_tell_pointers_from_numbers, library_python_is_passed_over,
                    an_installed_application_stands_in_for_the_user, notebook_frames_are_cells,
                    no_sentence_sends_the_user_to_generated_code, launch_stubs_are_passed_over,
                    the_operator_and_the_autograd_node_are_found);
}
