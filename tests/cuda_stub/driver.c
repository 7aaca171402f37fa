/* The driver's own functions, which torch, Triton and our back end for other libraries call. */
#include "stub.h"
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The errors that the stub returns have the same numbers in the driver as in the runtime. */
#define RESULT(error) ((CUresult)(error))

CUresult cuInit(unsigned flags) { return RESULT(start_cuda()); }

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = "an error of the CUDA stub";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    if (!has_started())
        return CUDA_ERROR_NOT_INITIALIZED;
    *device = index;
    return index < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

#undef cuDeviceGetUuid /* We call it by this name, which cuda.h replaces by a newer one. */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    struct cudaDeviceProp properties;
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    *uuid = properties.uuid;
    return RESULT(error);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    return RESULT(cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device));
}

/* Contexts. There is only each device's primary one, whose handle is the device's number plus 1. */

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    *flags = 0;
    *is_active = has_context(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)(device + 1L);
    return RESULT(open_context(device));
}

CUresult cuCtxSetCurrent(CUcontext context) { return RESULT(cudaSetDevice((long)context - 1)); }

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = has_context(current_device()) ? (CUcontext)(current_device() + 1L) : NULL;
    return has_started() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxSynchronize(void) {
    if (!has_context(current_device()))
        return CUDA_ERROR_INVALID_CONTEXT;
    return RESULT(cudaDeviceSynchronize());
}

/* Kernels that are compiled at run time, as Triton's are. */

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = (CUfunction)strdup(name); /* Any address of its own will do. */
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction kernel) {
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        return CUDA_ERROR_NOT_SUPPORTED;
    *(CUdeviceptr *)value = address;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    double blocks = (double)grid_x * grid_y * grid_z;
    return RESULT(launch_threads(kernel, stream, blocks * block_x * block_y * block_z));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction kernel, void **arguments,
                          void **extra) {
    return cuLaunchKernel(kernel, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                          c->blockDimZ, c->sharedMemBytes, c->hStream, arguments, extra);
}

static CUresult not_supported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

/* torch looks up many functions at once, and calls few of them. */
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    void *own = dlsym(RTLD_DEFAULT, name);
    *function = own ? own : not_supported;
    if (result)
        *result = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}
