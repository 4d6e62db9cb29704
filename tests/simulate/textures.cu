// Small programs for test_textures.py.
#include <cuda.h>

#include <vector>

#include "scene.h"

constexpr int W = 8, H = 4, COUNT = W * H;

template <class T>
T *managed(size_t count) {
    T *memory;
    OK(cudaMallocManaged(&memory, count * sizeof(T)));
    memset(memory, 0, count * sizeof(T));
    return memory;
}

std::vector<float> ramp(int count = COUNT) {
    std::vector<float> values(count);
    for (int i = 0; i < count; i++) values[i] = i;
    return values;
}

// Its first rows count up from 0.
cudaArray_t array(int rows = H) {
    cudaArray_t made;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    OK(cudaMallocArray(&made, &format, W, H, cudaArraySurfaceLoadStore));
    OK(cudaMemcpy2DToArray(made, 0, 0, ramp().data(), 4 * W, 4 * W, rows, cudaMemcpyHostToDevice));
    return made;
}

cudaResourceDesc resource(cudaArray_t array) {
    cudaResourceDesc made{cudaResourceTypeArray};
    made.res.array.array = array;
    return made;
}

cudaResourceDesc linear(void *memory, size_t bytes) {
    cudaResourceDesc made{cudaResourceTypeLinear};
    made.res.linear = {memory, cudaCreateChannelDesc<float>(), bytes};
    return made;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling = {}) {
    cudaTextureObject_t made;
    OK(cudaCreateTextureObject(&made, &resource, &sampling, nullptr));
    return made;
}

cudaSurfaceObject_t surface_of(cudaResourceDesc resource) {
    cudaSurfaceObject_t made;
    OK(cudaCreateSurfaceObject(&made, &resource));
    return made;
}

// ---- Sampling as the standard input says: a Request, the texels, and the points

enum Call { LINE, PLANE, VOLUME, LAYERED_LINE, LAYERED_PLANE, CUBE, LAYERED_CUBE, GATHER, LEVEL, GRADIENT };
struct Request {
    int call, width, height, depth, flags, bits, channels, kind, filter, read_mode, is_normalised, addressing, points;
};

__global__ void sample(float4 *results, cudaTextureObject_t t, const float4 *points, int call) {
    float4 p = points[threadIdx.x], &result = results[threadIdx.x];
    if (call == LINE) result = tex1D<float4>(t, p.x);
    if (call == PLANE) result = tex2D<float4>(t, p.x, p.y);
    if (call == VOLUME) result = tex3D<float4>(t, p.x, p.y, p.z);
    if (call == LAYERED_LINE) result = tex1DLayered<float4>(t, p.x, p.w);
    if (call == LAYERED_PLANE) result = tex2DLayered<float4>(t, p.x, p.y, p.w);
    if (call == CUBE) result = texCubemap<float4>(t, p.x, p.y, p.z);
    if (call == LAYERED_CUBE) result = texCubemapLayered<float4>(t, p.x, p.y, p.z, p.w);
    if (call == GATHER) result = tex2Dgather<float4>(t, p.x, p.y, 1);
    if (call == LEVEL) result = tex2DLod<float4>(t, p.x, p.y, 0);
    if (call == GRADIENT) result = tex2DGrad<float4>(t, p.x, p.y, {0, 0}, {0, 0});
}

SCENE(samples) {
    FILE *file = fopen(getenv("SAMPLES"), "r+b");
    Request r;
    EXPECT(fread(&r, sizeof r, 1, file));
    int wide = r.channels > 2 ? r.bits : 0;
    cudaChannelFormatDesc format{r.bits, r.channels > 1 ? r.bits : 0, wide, wide, (cudaChannelFormatKind)r.kind};
    cudaMemcpy3DParms copy{};
    OK(cudaMalloc3DArray(&copy.dstArray, &format, make_cudaExtent(r.width, r.height, r.depth), r.flags));
    copy.extent = make_cudaExtent(r.width, r.height ?: 1, r.depth ?: 1), copy.kind = cudaMemcpyHostToDevice;
    size_t pitch = r.width * r.channels * r.bits / 8;
    std::vector<char> texels(pitch * copy.extent.height * copy.extent.depth);
    float4 *points = managed<float4>(r.points), *results = managed<float4>(r.points);
    EXPECT(fread(texels.data(), texels.size(), 1, file) && fread(points, sizeof *points, r.points, file));
    copy.srcPtr = {texels.data(), pitch, pitch, copy.extent.height};
    OK(cudaMemcpy3D(&copy));
    cudaTextureDesc sampling{};
    for (auto &mode : sampling.addressMode) mode = (cudaTextureAddressMode)r.addressing;
    for (float &channel : sampling.borderColor) channel = 0.25;
    sampling.filterMode = (cudaTextureFilterMode)r.filter, sampling.readMode = (cudaTextureReadMode)r.read_mode;
    sampling.normalizedCoords = r.is_normalised;
    sample<<<1, r.points>>>(results, texture_of(resource(copy.dstArray), sampling), points, r.call);
    OK(cudaDeviceSynchronize());
    rewind(file);
    fwrite(results, sizeof *results, r.points, file);
}

// ---- Memory

__global__ void fetch(float *y, cudaTextureObject_t t, int shift) {
    y[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x + shift);  // fetch
}

__global__ void fetch_each(float *y, const cudaTextureObject_t *t) {
    y[threadIdx.x] = tex1Dfetch<float>(t[threadIdx.x % 2], threadIdx.x);
}

__global__ void look_up(float *y, cudaTextureObject_t t) {
    y[threadIdx.x] = tex2D<float>(t, threadIdx.x % W + 0.5f, threadIdx.x / W + 0.5f);  // look_up
}

float *on_device(int count = COUNT) {
    float *memory;
    OK(cudaMalloc(&memory, count * sizeof(float)));
    OK(cudaMemcpy(memory, ramp(count).data(), count * sizeof(float), cudaMemcpyHostToDevice));
    return memory;
}

std::vector<float> on_host(const float *memory) {
    std::vector<float> values(COUNT);
    OK(cudaMemcpy(values.data(), memory, COUNT * sizeof(float), cudaMemcpyDeviceToHost));
    return values;
}

SCENE(linear_memory_reads_zero_outside) {
    float *y = on_device();
    fetch<<<1, COUNT>>>(y, texture_of(linear(on_device(), 4 * W)), -2);
    std::vector<float> got = on_host(y);
    for (int i = 0; i < COUNT; i++) EXPECT(got[i] == (i >= 2 && i < W + 2 ? i - 2 : 0));
}

SCENE(lanes_use_their_own_objects) {
    float *y = on_device();
    cudaTextureObject_t *both = managed<cudaTextureObject_t>(2);
    both[0] = texture_of(linear(on_device(), 4 * COUNT)), both[1] = texture_of(linear(on_device(), 4));
    fetch_each<<<1, COUNT>>>(y, both);
    std::vector<float> got = on_host(y);
    for (int i = 0; i < COUNT; i++) EXPECT(got[i] == (i % 2 ? 0 : i));
}

SCENE(pitched_memory) {
    cudaResourceDesc rows{cudaResourceTypePitch2D};
    rows.res.pitch2D = {on_device(2 * COUNT), cudaCreateChannelDesc<float>(), W, H, 8 * W};
    float *y = on_device();
    look_up<<<1, COUNT>>>(y, texture_of(rows));
    std::vector<float> got = on_host(y);
    for (int i = 0; i < COUNT; i++) EXPECT(got[i] == i / W * 2 * W + i % W);
}

SCENE(copies_between_arrays) {
    cudaArray_t from = array(), to = array();
    OK(cudaMemcpy2DArrayToArray(to, 4, 1, from, 8, 2, 8, 2));
    float got[H][W];
    OK(cudaMemcpy2DFromArray(got, sizeof *got, to, 0, 0, sizeof *got, H, cudaMemcpyDeviceToHost));
    EXPECT(got[1][0] == W && got[1][1] == 2 * W + 2 && got[2][2] == 3 * W + 3 && got[2][3] == 2 * W + 3);
}

SCENE(through_the_driver) {
    float *y = on_device();
    CUDA_ARRAY_DESCRIPTOR shape{W, H, CU_AD_FORMAT_FLOAT, 1};
    CUDA_RESOURCE_DESC of_array{CU_RESOURCE_TYPE_ARRAY};
    OK(cuArrayCreate(&of_array.res.array.hArray, &shape));
    std::vector<float> values = ramp(COUNT + 1);
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = &values[1], copy.srcPitch = copy.WidthInBytes = 4 * W;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = of_array.res.array.hArray, copy.Height = H;
    CUDA_MEMCPY2D narrow = copy;
    narrow.Height = 1, narrow.srcPitch = 4;
    EXPECT(cuMemcpy2D(&narrow));
    OK(cuMemcpy2D(&copy));
    CUDA_TEXTURE_DESC sampling{};
    CUtexObject made;
    OK(cuTexObjectCreate(&made, &of_array, &sampling, nullptr));
    look_up<<<1, COUNT>>>(y, made);
    EXPECT(on_host(y)[COUNT - 1] == COUNT);
    OK(cuTexObjectDestroy(made));
    OK(cuArrayDestroy(copy.dstArray));
}

SCENE(errors) {
    cudaArray_t made, filled = array();
    cudaChannelFormatDesc three = {8, 8, 8, 0, cudaChannelFormatKindUnsigned}, bytes = cudaCreateChannelDesc<char>();
    GIVES(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&made, &three, W));
    GIVES(cudaErrorInvalidValue, cudaMallocArray(&made, &bytes, 1 << 20));
    GIVES(cudaErrorInvalidValue, cudaMalloc3DArray(&made, &bytes, {W, H, 6}, cudaArrayCubemap));
    GIVES(cudaErrorInvalidValue, cudaMemcpy2DToArray(filled, 4, 0, on_device(), 4 * W, 4 * W, H, cudaMemcpyDefault));
    cudaTextureObject_t object;
    cudaTextureDesc sampling{};
    cudaResourceDesc skewed = linear(on_device() + 1, 4);
    GIVES(cudaErrorInvalidValue, cudaCreateTextureObject(&object, &skewed, &sampling, nullptr));
    OK(cudaMallocArray(&made, &bytes, W));
    cudaResourceDesc whole_numbers = resource(made);
    sampling.filterMode = cudaFilterModeLinear;
    GIVES(cudaErrorInvalidFilterSetting, cudaCreateTextureObject(&object, &whole_numbers, &sampling, nullptr));
    cudaDeviceProp card;
    OK(cudaGetDeviceProperties(&card, 0));
    EXPECT(card.maxTexture2D[1] == 65536 && card.maxSurfaceCubemapLayered[1] == 2046 && card.surfaceAlignment == 512);
}

// ---- Surfaces

__global__ void shift_left(cudaSurfaceObject_t to, cudaSurfaceObject_t from, cudaSurfaceBoundaryMode mode) {
    int x = threadIdx.x % W * 4, y = threadIdx.x / W;
    float value = surf2Dread<float>(from, x + 4, y, mode);  // shift_left
    surf2Dwrite(value, to, x, y);
}

__global__ void reverse_channels(cudaSurfaceObject_t s) {
    uchar4 texel = surf2DLayeredread<uchar4>(s, 4 * threadIdx.x, 1, 2);
    surf2DLayeredwrite(make_uchar4(texel.w, texel.z, texel.y, texel.x), s, 4 * threadIdx.x, 1, 2);
}

float shifted_at(int x, cudaSurfaceBoundaryMode mode, bool is_in_place = false) {
    cudaArray_t to = array();
    shift_left<<<1, COUNT>>>(surface_of(resource(to)), surface_of(resource(is_in_place ? to : array())), mode);
    float value;
    OK(cudaMemcpy2DFromArray(&value, 4, to, 4 * x, 1, 4, 1, cudaMemcpyDeviceToHost));
    return value;
}

SCENE(surface_boundaries) {
    EXPECT(shifted_at(0, cudaBoundaryModeZero) == W + 1 && shifted_at(W - 1, cudaBoundaryModeZero) == 0);
    EXPECT(shifted_at(W - 1, cudaBoundaryModeClamp) == 2 * W - 1);
}

SCENE(layered_surface_in_place) {
    uchar4 texels[3][H][W] = {};
    texels[2][1][5] = {1, 2, 3, 200};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<uchar4>();
    cudaMemcpy3DParms in{}, out{};
    OK(cudaMalloc3DArray(&in.dstArray, &format, {W, H, 3}, cudaArrayLayered | cudaArraySurfaceLoadStore));
    in.srcPtr = out.dstPtr = {texels, sizeof **texels, W, H}, in.extent = out.extent = {W, H, 3};
    in.kind = out.kind = cudaMemcpyDefault, out.srcArray = in.dstArray;
    OK(cudaMemcpy3D(&in));
    reverse_channels<<<1, W>>>(surface_of(resource(in.dstArray)));
    OK(cudaMemcpy3D(&out));
    EXPECT(texels[2][1][5].x == 200 && texels[2][1][5].w == 1);
}

// ---- Faults

SCENE(past_a_surface) { shifted_at(0, bug ? cudaBoundaryModeTrap : cudaBoundaryModeZero); }
SCENE(surface_shifted_in_place) { shifted_at(0, cudaBoundaryModeZero, bug); }
SCENE(texture_larger_than_its_memory) { fetch<<<1, COUNT>>>(on_device(), texture_of(linear(on_device(), 4 * (COUNT + bug))), 1); }

__global__ void write_then_fetch(float *y, float *x, cudaTextureObject_t t) {
    x[threadIdx.x] = 7;
    __syncthreads();
    y[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x);  // write_then_fetch
}

SCENE(stale_texture) {
    float *x = on_device();
    write_then_fetch<<<1, COUNT>>>(on_device(), x, texture_of(linear(bug ? x : on_device(), 4 * COUNT)));
}

SCENE(half_filled_array) {
    cudaTextureDesc sampling{};
    sampling.filterMode = cudaFilterModeLinear;
    float *y = on_device();
    look_up<<<1, COUNT / 2 + bug>>>(y, texture_of(resource(array(H / 2)), sampling));
    on_host(y);
}

SCENE(freed_array) {
    cudaArray_t freed = array();
    cudaTextureObject_t t = texture_of(resource(freed));
    if (bug) OK(cudaFreeArray(freed));
    look_up<<<1, COUNT>>>(on_device(), t);
}

SCENE(destroyed_texture) {
    cudaTextureObject_t t = texture_of(resource(array()));
    if (bug) OK(cudaDestroyTextureObject(t));
    look_up<<<1, COUNT>>>(on_device(), t);
}

SCENE(array_refilled_on_another_stream) {
    cudaArray_t shared = array();
    float *y = on_device(), *values = on_device();
    cudaStream_t other;
    OK(cudaStreamCreateWithFlags(&other, bug ? cudaStreamNonBlocking : cudaStreamDefault));
    look_up<<<1, COUNT>>>(y, texture_of(resource(shared)));  // array_refilled_on_another_stream
    OK(cudaMemcpy2DToArrayAsync(shared, 0, 0, values, 4 * W, 4 * W, H, cudaMemcpyDefault, other));
}

SCENE(no_object) { look_up<<<1, COUNT>>>(on_device(), 0); }
SCENE(surface_as_texture) { look_up<<<1, COUNT>>>(on_device(), surface_of(resource(array()))); }
SCENE(linear_memory_sampled) { look_up<<<1, COUNT>>>(on_device(), texture_of(linear(on_device(), 4 * COUNT))); }
SCENE(too_few_coordinates) { fetch<<<1, COUNT>>>(on_device(), texture_of(resource(array())), 0); }
