/* Functions that only need to return a status. With no header, they need no arguments. */

#define SUCCEEDS(name) int name(void) { return 0; }
#define UNSUPPORTED_BY_NVML(name) int name(void) { return 3; }

SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)

SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuModuleLoad)
SUCCEEDS(cuModuleLoadData)

SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasLtMatmulDescCreate)
SUCCEEDS(cublasLtMatmulDescDestroy)
SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceCreate)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatrixLayoutSetAttribute)

SUCCEEDS(nvmlInit)
SUCCEEDS(nvmlInit_v2)
SUCCEEDS(nvmlInitWithFlags)
SUCCEEDS(nvmlShutdown)
/* torch needs these to exist when it words an out-of-memory error. */
UNSUPPORTED_BY_NVML(nvmlDeviceGetGpuFabricInfoV)
UNSUPPORTED_BY_NVML(nvmlDeviceGetNvLinkRemoteDeviceType)
UNSUPPORTED_BY_NVML(nvmlDeviceGetNvLinkRemotePciInfo_v2)
