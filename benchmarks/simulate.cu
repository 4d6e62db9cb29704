// Prints the processor time of one small launch, in milliseconds, with the given number of live allocations.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

__global__ void bump(float *y) { y[threadIdx.x] += 1; }

int main(int, char **argv) {
    int allocations = atoi(argv[1]), launches = atoi(argv[2]);
    std::vector<float *> buffers(allocations);
    for (float *&buffer : buffers)
        if (cudaMalloc(&buffer, 128 * sizeof(float)) || cudaMemset(buffer, 0, 128 * sizeof(float))) return 1;
    bump<<<1, 128>>>(buffers[0]);  // the first launch also translates the kernel
    clock_t start = clock();
    for (int i = 0; i < launches; i++) bump<<<1, 128>>>(buffers[i * 7919ll % allocations]);
    if (cudaDeviceSynchronize()) return 1;
    printf("%f\n", 1000.0 * (clock() - start) / CLOCKS_PER_SEC / launches);
}
