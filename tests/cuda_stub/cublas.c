/* Matrix products, which take about as long as on an H100. */
#include "stub.h"
#include <cublasLt.h>
#include <cublas_v2.h>
#include <stdlib.h>

#define FLOAT32_SPEED 50e12 /* Operations per second. */
#define FLOAT16_SPEED 600e12

struct cublasContext {
    cudaStream_t stream;
};

static cublasStatus_t multiply(cudaStream_t stream, cudaDataType type, double products) {
    double speed = type == CUDA_R_32F ? FLOAT32_SPEED : FLOAT16_SPEED;
    cudaError_t error = launch(multiply, stream, 2 * products / speed);
    return error ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = calloc(1, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
    *mode = CUBLAS_DEFAULT_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,
                           const float *alpha, const float *a, int a_step, const float *x,
                           int x_step, const float *beta, float *y, int y_step) {
    return multiply(handle->stream, CUDA_R_32F, (double)m * n);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                           int m, int n, int k, const float *alpha, const float *a, int a_step,
                           const float *b, int b_step, const float *beta, float *c, int c_step) {
    return multiply(handle->stream, CUDA_R_32F, (double)m * n * k);
}

cublasStatus_t cublasSgemmStridedBatched(
    cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
    const float *alpha, const float *a, int a_step, long long a_stride, const float *b, int b_step,
    long long b_stride, const float *beta, float *c, int c_step, long long c_stride, int batch) {
    return multiply(handle->stream, CUDA_R_32F, (double)m * n * k * batch);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int a_step, const void *b, cudaDataType b_type,
                            int b_step, const void *beta, void *c, cudaDataType c_type, int c_step,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm) {
    return multiply(handle->stream, a_type, (double)m * n * k);
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
    const void *alpha, const void *a, cudaDataType a_type, int a_step, long long a_stride,
    const void *b, cudaDataType b_type, int b_step, long long b_stride, const void *beta, void *c,
    cudaDataType c_type, int c_step, long long c_stride, int batch,
    cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm) {
    return multiply(handle->stream, a_type, (double)m * n * k * batch);
}

/* cuBLASLt, which torch uses for a linear layer with a bias. */

struct layout {
    cudaDataType type;
    double rows, columns;
};

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t step) {
    *layout = malloc(sizeof **layout);
    *(struct layout *)*layout = (struct layout){type, rows, columns};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    free(layout);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int wanted, cublasLtMatmulHeuristicResult_t results[],
    int *found) {
    results[0] = (cublasLtMatmulHeuristicResult_t){0};
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *method,
                              void *workspace, size_t workspace_bytes, cudaStream_t stream) {
    struct layout *left = (struct layout *)a_layout, *result = (struct layout *)d_layout;
    return multiply(stream, left->type, left->rows * left->columns * result->columns);
}
