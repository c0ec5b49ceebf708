/* Each piece of advice with a case that gets it, and a near one that must not. */
#include "analyze/scene.h"
#include "report/words/advice.h"
#include "report/words/findings.h"
#include "support/suite.h"

#include <string.h>

#define OWN "_Z5scalev"
#define PYTORCHS "_ZN2at6native18elementwise_kernelEv"

static const struct {
    const char *advice;
    uint32_t error;
    uint32_t other_error;
    const char *kernel;
    const char *other_kernel;
} rows[] = {
    {"outside 0 to 1, or NaN", ERROR_ASSERT, ERROR_ASSERT, "binary_cross_entropy_out",
     "cross_entropy_out"},
    {"class label", ERROR_ASSERT, ERROR_ILLEGAL_ADDRESS, "nll_loss_forward", "nll_loss_forward"},
    {"logits that are sampled", ERROR_ASSERT, ERROR_ASSERT, "multinomial", "softmax"},
    {"A check on a tensor", ERROR_ASSERT, ERROR_ASSERT, "_assert_async", "assert_positive"},
    {"The mask", ERROR_ASSERT, ERROR_ASSERT, "masked_scatter_check", "scatter_add"},
    {"outside its table", ERROR_ASSERT, ERROR_MISALIGNED, "gather_rows", "gather_rows"},
    {"compiled function", ERROR_ASSERT, ERROR_ASSERT, "triton_poi_fused_0", "my_triton_kernel"},
    {"kernel's assertion", ERROR_ASSERT, ERROR_LAUNCH_FAILED, OWN, OWN},
    {"indices and grid", ERROR_ILLEGAL_ADDRESS, ERROR_ILLEGAL_ADDRESS, OWN, PYTORCHS},
    {"still have their memory", ERROR_ILLEGAL_ADDRESS, ERROR_ILLEGAL_ADDRESS, PYTORCHS, OWN},
    {"wider type", ERROR_MISALIGNED, ERROR_ILLEGAL_ADDRESS, OWN, OWN},
    {"watchdog", ERROR_TIMEOUT, ERROR_LAUNCH_FAILED, OWN, OWN},
    {"recursion", ERROR_STACK, ERROR_STACK, OWN, PYTORCHS},
    {"misused barrier", ERROR_ILLEGAL_INSTRUCTION, ERROR_ILLEGAL_INSTRUCTION, OWN, PYTORCHS},
    {"atomic", ERROR_ADDRESS_SPACE, ERROR_ADDRESS_SPACE, "_Z10atomic_sumv", OWN},
    {"wrong kind of memory", ERROR_ADDRESS_SPACE, ERROR_ADDRESS_SPACE, OWN, PYTORCHS},
    {"function pointer", ERROR_INVALID_PC, ERROR_INVALID_PC, OWN, PYTORCHS},
    {"a trap", ERROR_LAUNCH_FAILED, ERROR_LAUNCH_FAILED, OWN, PYTORCHS},
};

/* Never NULL. */
static const char *advice_now(void)
{
    struct diagnosis diagnosis = scene_diagnose(NULL);
    const char *advice = advice_for(&diagnosis, &scene.arena);
    return advice ? advice : "";
}

static const char *advice_on(uint32_t error, const char *kernel)
{
    scene_start(error);
    CALL(.kernel = KERNEL(kernel, 0), .line = 7);
    return advice_now();
}

START_TEST(each_row_fits_its_case_and_not_its_neighbour)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_contains(advice_on(rows[i].error, rows[i].kernel), rows[i].advice);
        const char *other = advice_on(rows[i].other_error, rows[i].other_kernel);
        ck_assert_msg(!strstr(other, rows[i].advice), "%s got: %s", rows[i].other_kernel, other);
    }
}
END_TEST

static const char *advice_without_python(const char *kernel)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(kernel, 0));
    return advice_now();
}

START_TEST(leading_dimensions_are_for_those_who_pass_them)
{
    const char *gemm = "_ZN7cutlass11gemm_kernelEv";
    const char *attention = "_ZN7cutlass13device_kernelIN5flash4gemmEEEvv";
    assert_contains(advice_without_python(gemm), "leading dimensions");
    ck_assert_ptr_null(strstr(advice_without_python(attention), "leading"));
    ck_assert_ptr_null(strstr(advice_on(ERROR_ILLEGAL_ADDRESS, gemm), "leading"));
}
END_TEST

START_TEST(nobody_is_told_to_edit_a_frameworks_kernel)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(PYTORCHS, 8), .line = 7, .words = {ALLOCATE(9ULL << 30, .line = 1)});
    assert_contains(advice_now(), "Try the call at app.py:7 on smaller pieces");
    ck_assert_str_eq(advice_on(ERROR_STACK, PYTORCHS), "");
}
END_TEST

START_TEST(the_drivers_record_tells_a_trap_from_a_shared_overrun)
{
    ck_assert_str_eq(advice_on(ERROR_LAUNCH_FAILED, OWN),
                     "Look for a trap in the kernel launched at app.py:7.");
    scene.incident.recovery_ns = 0;
    assert_contains(advice_now(), "a trap, or an access outside shared memory");
    scene.incident.fault.kind = GTRACE_FAULT_SHARED;
    assert_contains(advice_now(), "Check the indices into shared memory");
}
END_TEST

static const char *advice_on_range(const char *first, const char *second)
{
    scene_start(ERROR_ASSERT);
    CALL(.kernel = KERNEL(first, 0), .line = 7);
    CALL(.kernel = KERNEL(second, 0), .line = 8, .stream = SIDE);
    ck_assert_int_eq(scene_diagnose(NULL).blame.confidence, CONFIDENCE_RANGE);
    return advice_now();
}

START_TEST(advice_on_a_range_holds_for_every_suspect)
{
    assert_contains(advice_on_range("gather_rows", "scatter_rows"), "at the suspects' lines.");
    ck_assert_str_eq(advice_on_range("gather_rows", "nll_loss_forward"), "");
}
END_TEST

START_TEST(a_pointer_is_not_a_changed_integer)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint32_t kernel = KERNEL("_Z4fillPfl", 8, 8);
    DONE(.kernel = kernel, .line = 7, .words = {0, 5});
    CALL(.kernel = kernel, .line = 7, .words = {0x800, 6});
    const struct finding *changed = finding_of(scene_blame().suspects.items, FINDING_CHANGED);
    assert_contains(finding_words(changed, &scene.arena),
                    "from this line: parameter 2 from 5 to 6.");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("advice", each_row_fits_its_case_and_not_its_neighbour,
                    leading_dimensions_are_for_those_who_pass_them,
                    nobody_is_told_to_edit_a_frameworks_kernel,
                    the_drivers_record_tells_a_trap_from_a_shared_overrun,
                    advice_on_a_range_holds_for_every_suspect, a_pointer_is_not_a_changed_integer);
}
