/* Streams, events and captured graphs. A stream is no more than the moment at which it runs dry. */
#include "stub.h"
#include <stdlib.h>

#define LAUNCH_COST 4e-6
#define QUERY_COST 1e-6 /* Or a loop that polls an event would never end. */

struct CUgraph_st {
    double seconds;
    unsigned long long id;
};

struct CUevent_st {
    double moment;
};

struct CUstream_st {
    int device;
    double busy_until;
    cudaGraph_t capture; /* While it is set, work goes into this graph and does not run. */
};

static struct CUstream_st default_streams[CARDS] = {{.device = 0}, {.device = 1}};
static double device_busy_until[CARDS];

static cudaStream_t resolved(cudaStream_t stream) {
    bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    return is_default ? &default_streams[current_device()] : stream;
}

static double later(double a, double b) { return a > b ? a : b; }

cudaError_t enqueue(cudaStream_t stream, double seconds) {
    stream = resolved(stream);
    spend(LAUNCH_COST);
    if (stream->capture) {
        stream->capture->seconds += seconds;
    } else {
        stream->busy_until = later(stream->busy_until, stub_now()) + seconds;
        double *of_device = &device_busy_until[stream->device];
        *of_device = later(*of_device, stream->busy_until);
    }
    return open_context(stream->device);
}

cudaError_t cudaDeviceSynchronize(void) {
    wait_until(device_busy_until[current_device()]);
    return open_context(current_device());
}

/* Streams */

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    *stream = calloc(1, sizeof **stream);
    (*stream)->device = current_device();
    return open_context(current_device());
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    if (resolved(stream)->capture)
        return remember(cudaErrorStreamCaptureUnsupported);
    wait_until(resolved(stream)->busy_until);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    resolved(stream)->busy_until = later(resolved(stream)->busy_until, event->moment);
    return cudaSuccess;
}

/* Events */

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = calloc(1, sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    cudaError_t error = enqueue(stream, 0);
    event->moment = resolved(stream)->busy_until;
    return error;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    spend(QUERY_COST);
    return stub_now() < event->moment ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    wait_until(event->moment);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    *milliseconds = (end->moment - start->moment) * 1e3;
    return cudaEventQuery(end);
}

/* Graphs. Replaying one costs a single launch. */

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    static unsigned long long captures;
    stream->capture = calloc(1, sizeof *stream->capture);
    stream->capture->id = ++captures;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = stream->capture;
    stream->capture = NULL;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    bool is_capturing = resolved(stream)->capture;
    *status = is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                                     size_t *count) {
    if (id && resolved(stream)->capture)
        *id = resolved(stream)->capture->id;
    return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    *count = graph->seconds > 0; /* torch only asks whether there are any. */
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long flags) {
    *ready = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    return enqueue(stream, ((cudaGraph_t)ready)->seconds);
}
