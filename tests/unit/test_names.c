#include "support/suite.h"

#include "support/buffer.h"
#include "support/demangle.h"

#include <string.h>

struct shortening {
    const char *name;
    const char *expected;
};

static const struct shortening kernels[] = {
    {"void constant_pad<int, const_view>(int)", "constant_pad<int, const_view>"},
    {"void (anonymous namespace)::warp<int>(int)", "warp<int>"},
    {"_Z5scalePfi", "scale"},
    {"triton_poi_fused_add_0", "triton_poi_fused_add_0"},
    {"a name (with) <anything>", "a name (with) <anything>"},
    {"_Znot_mangled", "_Znot_mangled"},
    {"", "(unnamed kernel)"},
    {NULL, "(unnamed kernel)"},
    {"_ZN2at6native24vectorized_gather_kernelILi16ElEEvPcS2_PT0_illllb",
     "vectorized_gather_kernel<16, long>"},
    {"void at::native::(anonymous namespace)::softmax<float, (at::Mode)2, true>(float*, int)",
     "softmax<float, 2, true>"},
    {"void at::native::vectorized_elementwise_kernel<4, at::native::sin_kernel_cuda("
     "at::TensorIteratorBase&)::{lambda()#2}::operator()() const::{lambda()#2}::operator()() "
     "const::{lambda(float)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)",
     "vectorized_elementwise_kernel<4, sin_kernel_cuda::lambda, array<char*, 2>>"},
    {"void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, "
     "at::native::func_wrapper_t<float, at::native::sum_functor<float, float, float>>, "
     "unsigned int, float, 4> >(int)",
     "reduce_kernel<512, 1, ReduceOp<sum_functor>>"},
    {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float const>(int)",
     "kernel<int, float>"},
};

START_TEST(kernels_lose_their_noise)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ck_assert_str_eq(name_short_kernel(&arena, kernels[_i].name), kernels[_i].expected);
}
END_TEST

static const struct shortening functions[] = {
    {"main", "main"},
    {"_ZL4stepPfi", "step"},
    {"_ZN6solver4Grid4stepEi.cold", "solver::Grid::step"},
    {"_ZNK6solver4GridclEv", "solver::Grid::operator()"},
    {"_ZZ4mainENKUlvE_clEv", "main::lambda"},
    {"void solver::run<float, std::vector<int> >(int) const", "solver::run"},
    {"bool solver::operator<(solver::Cell const&, int)", "solver::operator<"},
    {"solver::name[abi:cxx11]()", "solver::name"},
};

START_TEST(functions_keep_their_namespaces)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ck_assert_str_eq(name_short_function(&arena, functions[_i].name), functions[_i].expected);
}
END_TEST

START_TEST(a_name_too_long_for_the_cxx_runtime_is_demangled)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(buffer_deinit) struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z4gemmI");
    for (int i = 0; i < 600; i++)
        buffer_printf(&symbol, "7Tile%03d", i);
    buffer_printf(&symbol, "Evv");
    const char *full = name_demangle(&arena, buffer_text(&symbol));
    ck_assert_ptr_nonnull(strstr(full, "void gemm<Tile000, Tile001"));
    ck_assert_ptr_nonnull(strstr(full, "Tile599>()"));
    ck_assert_ptr_nonnull(strstr(name_short_kernel(&arena, buffer_text(&symbol)), "Tile007, ...>"));
}
END_TEST

START_TEST(a_name_that_expands_without_end_is_left_mangled)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(buffer_deinit) struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1f1AIiiE");
    for (const char *digit = digits; *digit; digit++)
        buffer_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    const char *mangled = buffer_text(&symbol);
    ck_assert_ptr_eq(name_demangle(&arena, mangled), mangled);
}
END_TEST

START_TEST(unbalanced_names_are_survived)
{
    static const char *const names[] = {"a::<<<<<<<<b", "a::>>>>b<", "a::((",
                                        "a::{",         "::",        "void "};
    CLEANUP(arena_deinit) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert_uint_gt(strlen(name_short_kernel(&arena, names[i])), 0);
        ck_assert_uint_gt(strlen(name_short_function(&arena, names[i])), 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("names", a_name_too_long_for_the_cxx_runtime_is_demangled,
                 a_name_that_expands_without_end_is_left_mangled, unbalanced_names_are_survived);
    suite_add_loop(suite, kernels_lose_their_noise, COUNT_OF(kernels));
    suite_add_loop(suite, functions_keep_their_namespaces, COUNT_OF(functions));
    return suite;
}
