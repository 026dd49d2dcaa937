// A latency-bound table lookup for CUDA and HIP, with a switch that plants a register regression.

#ifndef PLANT_REGRESSION
#define PLANT_REGRESSION 0
#endif

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
using DeviceProperties = hipDeviceProp_t;
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
using DeviceProperties = cudaDeviceProp;
#endif

constexpr unsigned TABLE_SIZE = 1 << 20;  // 4 MiB: too large for L1, small enough for L2
constexpr unsigned THREADS = 256;
constexpr unsigned LOOKUPS = 8192;
constexpr unsigned WEIGHTS = 200;
constexpr unsigned BATCHES = 200;
constexpr unsigned CHECK_EVERY = 61;

__host__ __device__ inline unsigned scramble(unsigned x) {
    x = (x ^ (x >> 15)) * 2654435761u;
    return x ^ (x >> 13);
}

// Each address depends on the last load. Neighbouring particles share a path, which keeps the
// traffic far below the cache's bandwidth, so only more resident threads can hide the wait.
__host__ __device__ inline unsigned walk(const unsigned* table, unsigned particle) {
    unsigned energy = scramble(particle / 64), total = 0;
#pragma unroll 1
    for (unsigned step = 0; step < LOOKUPS; ++step) {
        unsigned cross_section = table[energy % TABLE_SIZE];
        energy = scramble(energy + cross_section + step);
        total += cross_section ^ particle;
    }
    return total;
}

__host__ __device__ inline unsigned weighted_walk(const unsigned* table, unsigned particle) {
    unsigned total = walk(table, particle);
#pragma unroll 4
    for (unsigned i = 0; i < WEIGHTS; ++i) total = scramble(total + table[particle % THREADS + i * THREADS]);
    return total;
}

__global__ void fill_table(unsigned* table) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    table[i] = scramble(i + 1);
}

__global__ void __launch_bounds__(THREADS) lookup_cross_sections(const unsigned* table, unsigned* results) {
    unsigned particle = blockIdx.x * blockDim.x + threadIdx.x;
#if PLANT_REGRESSION
    // The weights are loaded before the walk and so stay in registers throughout it.
    // Volatile stops the compiler from moving the loads back to where they are used.
    const volatile unsigned* early = table + particle % THREADS;
    unsigned weights[WEIGHTS];
#pragma unroll
    for (unsigned i = 0; i < WEIGHTS; ++i) weights[i] = early[i * THREADS];
    unsigned total = walk(table, particle);
#pragma unroll
    for (unsigned i = 0; i < WEIGHTS; ++i) total = scramble(total + weights[i]);
    results[particle] = total;
#else
    results[particle] = weighted_walk(table, particle);
#endif
}

__global__ void tally_results(const unsigned* results, unsigned* tally) {
    atomicAdd(tally, results[blockIdx.x * blockDim.x + threadIdx.x]);
}

static void check(GPU(Error_t) status) {
    if (status == GPU(Success)) return;
    std::fprintf(stderr, "GPU error: %s\n", GPU(GetErrorString)(status));
    std::exit(1);
}

// The host repeats a sample of the walks, and the whole tally.
static bool agrees_with_host(const std::vector<unsigned>& results, unsigned tally) {
    std::vector<unsigned> table(TABLE_SIZE);
    for (unsigned i = 0; i < TABLE_SIZE; ++i) table[i] = scramble(i + 1);
    for (unsigned particle = 0; particle < results.size(); particle += CHECK_EVERY)
        if (results[particle] != weighted_walk(table.data(), particle)) return false;
    return tally == BATCHES * std::accumulate(results.begin(), results.end(), 0u);
}

int main() {
    DeviceProperties device;
    check(GPU(GetDeviceProperties)(&device, 0));
    // Sixteen warps a multiprocessor. All are resident at once, but only eight with the regression.
    const unsigned blocks = device.multiProcessorCount * 16 * device.warpSize / THREADS;
    std::vector<unsigned> results(blocks * THREADS);
    const size_t result_bytes = results.size() * sizeof(unsigned);

    unsigned *gpu_table, *gpu_results, *gpu_tally, tally;
    check(GPU(Malloc)(&gpu_table, TABLE_SIZE * sizeof(unsigned)));
    check(GPU(Malloc)(&gpu_results, result_bytes));
    check(GPU(Malloc)(&gpu_tally, sizeof tally));
    check(GPU(Memset)(gpu_tally, 0, sizeof tally));
    fill_table<<<TABLE_SIZE / THREADS, THREADS>>>(gpu_table);
    check(GPU(GetLastError)());
    check(GPU(DeviceSynchronize)());

    const auto start = std::chrono::steady_clock::now();
    for (unsigned batch = 0; batch < BATCHES; ++batch) {
        lookup_cross_sections<<<blocks, THREADS>>>(gpu_table, gpu_results);
        tally_results<<<blocks, THREADS>>>(gpu_results, gpu_tally);
        check(GPU(GetLastError)());
    }
    check(GPU(DeviceSynchronize)());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    check(GPU(Memcpy)(results.data(), gpu_results, result_bytes, GPU(MemcpyDeviceToHost)));
    check(GPU(Memcpy)(&tally, gpu_tally, sizeof tally, GPU(MemcpyDeviceToHost)));
    if (!agrees_with_host(results, tally)) {
        std::fprintf(stderr, "checksum wrong\n");
        return 1;
    }
    std::printf("checksum ok\n");
    std::printf("Lookup rate = %.4e lookups/s\n", 1.0 * BATCHES * LOOKUPS * results.size() / elapsed.count());
}
