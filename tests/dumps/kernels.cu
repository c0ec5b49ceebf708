// The source of kernels.cubin, whose code the driver's double loads but does not run.
#include <cassert>
__constant__ long limit;
__device__ void put(int *data, int value)
{
    data[threadIdx.x] = value;
}

__global__ void store(int *data, int, int value)
{
    put(data, value);
}

__global__ void bystander(int *data, int step, int)
{
    data[step] += step;
}

__global__ void tile(int *data, int row, int)
{
    __shared__ int header[100];
    extern __shared__ int rows[];
    rows[row] = 1;
    header[row % 100] = 2;
    __syncthreads();
    *data = rows[*data] + header[data[1]];
}

__global__ void bounded(const long *indices, int count, int)
{
    assert(indices[count - 1] < limit);
}
