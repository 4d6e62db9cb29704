// Heat spreading around a ring, with the streams, events and pinned memory of an ordinary CUDA program.
// With the argument `hasty`, the host reads each result without waiting for its copy.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>

constexpr int CELLS = 64, STEPS = 40, STEPS_A_LINE = 10;

__global__ void spread(float *next, const float *now) {
    int i = threadIdx.x;
    next[i] = (now[(i + CELLS - 1) % CELLS] + 2 * now[i] + now[(i + 1) % CELLS]) / 4;
}

int main(int argc, char **argv) {
    bool is_hasty = argc > 1 && !strcmp(argv[1], "hasty");
    float *host, *now, *next;
    cudaStream_t stream;
    cudaEvent_t copied;
    cudaStreamCreate(&stream);
    cudaEventCreate(&copied);
    cudaMallocHost(&host, CELLS * sizeof(float));
    cudaMalloc(&now, CELLS * sizeof(float));
    cudaMalloc(&next, CELLS * sizeof(float));

    for (int i = 0; i < CELLS; i++) host[i] = cos(2 * M_PI * i / CELLS);
    cudaMemcpyAsync(now, host, CELLS * sizeof(float), cudaMemcpyHostToDevice, stream);
    for (int step = 1; step <= STEPS; step++) {
        spread<<<1, CELLS, 0, stream>>>(next, now);
        std::swap(now, next);
        if (step % STEPS_A_LINE) continue;
        cudaMemcpyAsync(host, now, CELLS * sizeof(float), cudaMemcpyDeviceToHost, stream);
        cudaEventRecord(copied, stream);
        if (!is_hasty) cudaEventSynchronize(copied);
        printf("step %d peak %.7f\n", step, host[0]);
    }
    return cudaDeviceSynchronize();
}
