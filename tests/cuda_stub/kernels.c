/* Kernels, which take time and compute nothing. */
#include "stub.h"
#include <stdint.h>
#include <string.h>

#define SHORTEST_KERNEL 1e-6
#define LOADING_COST 0.02   /* CUDA loads each kernel when it is first launched. */
#define BYTES_PER_THREAD 64 /* What a thread of torch's elementwise kernels reads and writes. */
#define BANDWIDTH 3e12
#define CYCLES_PER_SECOND 1.98e9
#define MOST_KERNELS 4093

static const void *spin_kernel; /* The one behind torch.cuda._sleep. */
static _Atomic long launches;

long stub_launches(void) { return launches; }

static void load(const void *kernel) {
    static const void *loaded[MOST_KERNELS]; /* A hash set. */
    size_t place = (uintptr_t)kernel % MOST_KERNELS;
    while (loaded[place] && loaded[place] != kernel)
        place = (place + 1) % MOST_KERNELS;
    if (!loaded[place])
        spend(LOADING_COST);
    loaded[place] = kernel;
}

cudaError_t launch(const void *kernel, cudaStream_t stream, double seconds) {
    load(kernel);
    launches++;
    return enqueue(stream, seconds);
}

/* A kernel that runs twice in a row finds its data in the L2 cache, if that fits. */
cudaError_t launch_threads(const void *kernel, cudaStream_t stream, double threads) {
    static const void *previous;
    double bytes = threads * BYTES_PER_THREAD;
    bool is_cached = kernel == previous && bytes <= L2_BYTES;
    previous = kernel;
    return launch(kernel, stream, SHORTEST_KERNEL + bytes / BANDWIDTH / (is_cached ? 2 : 1));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    *attributes = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90};
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    *blocks = 4;
    return cudaSuccess;
}

/* The rest is what nvcc makes of `kernel<<<grid, block, shared_bytes, stream>>>(...)`. */

static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pushed;

void **__cudaRegisterFatBinary(void *binary) {
    static void *handle;
    return &handle;
}

void __cudaRegisterFunction(void **binary, const char *kernel, char *on_device, const char *name) {
    if (strstr(name, "11spin_kernel")) /* The name is mangled, so its length comes first. */
        spin_kernel = kernel;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream) {
    pushed = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    if (kernel == spin_kernel)
        return launch(kernel, stream, *(long *)arguments[0] / CYCLES_PER_SECOND);
    double blocks = (double)grid.x * grid.y * grid.z;
    return launch_threads(kernel, stream, blocks * block.x * block.y * block.z);
}
