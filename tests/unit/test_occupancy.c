#include "record/profile/timing/occupancy.h"
#include "support/suite.h"

#include <cuda_occupancy.h>

static const struct gpu {
    int minor;
    struct sm_limits sm;
} gpus[] = {
    {0, {7, 2048, 32, 65536, 96 * 1024, 0}},     /* V100 */
    {5, {7, 1024, 16, 65536, 64 * 1024, 0}},     /* T4 */
    {0, {8, 2048, 32, 65536, 164 * 1024, 1024}}, /* A100 */
    {9, {8, 1536, 24, 65536, 100 * 1024, 1024}}, /* L4 */
    {0, {9, 2048, 32, 65536, 228 * 1024, 1024}}, /* H100 */
};

static uint32_t nvidias_answer(const struct gpu *gpu, int threads, int registers, size_t shared)
{
    const struct sm_limits *sm = &gpu->sm;
    cudaOccDeviceProp device = {
        .computeMajor = sm->compute_major,
        .computeMinor = gpu->minor,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = sm->threads,
        .regsPerBlock = sm->registers,
        .regsPerMultiprocessor = sm->registers,
        .warpSize = 32,
        .sharedMemPerBlock = 48 * 1024,
        .sharedMemPerMultiprocessor = (size_t)sm->shared_bytes,
        .numSms = 1,
        .sharedMemPerBlockOptin = (size_t)(sm->shared_bytes - sm->reserved_shared_bytes),
        .reservedSharedMemPerBlock = (size_t)sm->reserved_shared_bytes,
    };
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = 1024,
                                      .numRegs = registers,
                                      .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                      .maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin};
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result = {0};
    ck_assert_int_eq(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state,
                                                             threads, shared),
                     CUDA_OCC_SUCCESS);
    int warps = result.activeBlocksPerMultiprocessor * ((threads + 31) / 32);
    return (uint32_t)(warps * 32 * 10000LL / gpu->sm.threads);
}

START_TEST(agrees_with_nvidias_calculator)
{
    static const int threads[] = {1, 32, 33, 96, 128, 200, 256, 384, 640, 1024};
    static const int registers[] = {8, 32, 33, 40, 64, 72, 128, 168, 255};
    static const uint32_t shared[] = {0, 100, 6200, 16384, 32768, 49152, 65536, 200000};
    for (size_t t = 0; t < COUNT_OF(threads); t++)
        for (size_t r = 0; r < COUNT_OF(registers); r++)
            for (size_t s = 0; s < COUNT_OF(shared); s++)
                ck_assert_uint_eq(occupancy_of(&gpus[_i].sm, threads[t], registers[r], shared[s]),
                                  nvidias_answer(&gpus[_i], threads[t], registers[r], shared[s]));
}
END_TEST

START_TEST(is_zero_when_nothing_is_known)
{
    ck_assert_uint_eq(occupancy_of(&(struct sm_limits){0}, 128, 32, 0), 0);
    ck_assert_uint_eq(occupancy_of(&gpus[0].sm, 0, 0, 0), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("occupancy", is_zero_when_nothing_is_known);
    suite_add_loop(suite, agrees_with_nvidias_calculator, COUNT_OF(gpus));
    return suite;
}
