#!/usr/bin/env bash
# On an NVIDIA GPU: a scheduled job meets a slow commit with unchanged registers, and should end with
# one incident, its culprit and the diagnosis bank-conflicts. It takes about four minutes.
#
#   benchmarks/slow_commit.sh NEW_FOLDER
#
# Needs git, nvcc, cuobjdump, ncu, nsys (or $NSYS), and a python3 that has Kernelwatch.
set -euo pipefail
kernelwatch() { python3 -m kernelwatch "$@"; }
commit() { git -C app add . && git -C app -c user.name=test -c user.email=test@example.org commit -q --allow-empty -m "$1"; }

mkdir "$1" && cd "$1"
git init -q -b main app
cat > app/app.cu <<'END'
constexpr int N = 8192, PAD = 1;
__global__ void transpose(float *out, const float *in) {
    __shared__ float tile[32][32 + PAD];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * N + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) out[(y + j) * N + x] = tile[threadIdx.x][threadIdx.y + j];
}
__global__ void relax(float *values) {
    float x = values[blockIdx.x * 256 + threadIdx.x];
    for (int k = 0; k < 400; k++) x = x * 0.99f + 0.01f;
    values[blockIdx.x * 256 + threadIdx.x] = x;
}
int main() {
    float *in, *out;
    cudaMalloc(&in, 4ul * N * N), cudaMalloc(&out, 4ul * N * N), cudaMemset(in, 0, 4ul * N * N);
    for (int step = 0; step < 1000; step++) {
        transpose<<<dim3(N / 32, N / 32), dim3(32, 8)>>>(out, in);
        relax<<<N * N / 256, 256>>>(out);
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
END
commit "Start"
cat > kernelwatch.toml <<END
[runners.gpu]
profiler = "nsys"
profiler_path = "${NSYS:-nsys}"

[builds.app]
repository = "./app"
command = "nvcc -O3 -arch=native -o app app.cu"

[jobs.stencil]
runners = ["gpu"]
builds = ["app"]
schedule = "$(date -u -d '+80 seconds' +%-M) * * * *"
command = '\$KERNELWATCH_BUILD_APP/app'
binary = '\$KERNELWATCH_BUILD_APP/app'
timeout = 40
bisect = true
END
kernelwatch collect
commit "Tidy the includes"
sed -i 's/PAD = 1/PAD = 0/' app/app.cu
commit "Save shared memory in the transpose"
commit "Rename a variable"

python3 -m kernelwatch serve --listen 127.0.0.1:0 &
service=$!
trap 'kill "$service"; wait' EXIT
until compgen -G '.kernelwatch/conclusions/*.json' >/dev/null || ((SECONDS > 330)); do sleep 1; done

kernelwatch sql "SELECT purpose, status, cause, seconds FROM collections WHERE kind = 'collection' ORDER BY sequence"
kernelwatch incidents
kernelwatch check || true
kernelwatch sql --format csv "SELECT count(*) = 1 AND bool_and(diagnosis[1] = 'bank-conflicts' AND culprit_subject LIKE 'Save%')
    AS is_right FROM findings WHERE severity <> 'info'" | grep -ix true
