# Uploads each run of main to a Kernelwatch server, and holds pull requests against that history.
# For .github/workflows/ of the project to watch. Set BUILD, RUNNER, the matrix and the runner's labels, and:
#   variable KERNELWATCH_SOURCE      a checkout on the runner, or git+https://HOST/kernelwatch.git@COMMIT
#   variable KERNELWATCH_SERVER      the server's https:// address
#   secret KERNELWATCH_TOKEN         the server's token, which uploads
#   secret KERNELWATCH_READ_TOKEN    its read token, which only gates
# A request's job fails until main has a run. Re-run main's job until it has five, and only then require the check.
name: GPU kernel performance
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  benchmark:
    # A fork's code does not get to run on your machine.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        benchmark: [gemm, attention]
    defaults:
      run:
        shell: bash
    env:
      KERNELWATCH_SOURCE: ${{ vars.KERNELWATCH_SOURCE }}
      KERNELWATCH_SERVER: ${{ vars.KERNELWATCH_SERVER }}
      BUILD: make -j 16
      BENCHMARK: ${{ matrix.benchmark }}
      RUNNER: h100
    steps:
      # Deep enough to reach a commit of main that has a run.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 200
          persist-credentials: false

      - name: Install Kernelwatch
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "${KERNELWATCH_SOURCE:?set this repository variable}"

      - name: Build
        run: bash -c "$BUILD"

      # A request runs twice, and fails only if both runs are slow.
      # On AMD: rocprofv3 --kernel-trace --output-format csv -d "$out" -- ./bench "$BENCHMARK"
      - name: Profile
        run: |
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then runs=2; else runs=1; fi
          for run in $(seq $runs); do
            out="$RUNNER_TEMP/out/$run"
            mkdir -p "$out"
            nsys profile -t cuda,nvtx -s none --cpuctxsw=none --cuda-graph-trace=node \
              -f true --export=sqlite -o "$out/report" ./bench "$BENCHMARK"
            rm -f "$out/report.nsys-rep"
          done

      - name: Upload
        if: github.event_name == 'push'
        env:
          KERNELWATCH_TOKEN: ${{ secrets.KERNELWATCH_TOKEN }}
        run: |
          "$RUNNER_TEMP/venv/bin/kernelwatch" ingest "$RUNNER_TEMP/out/1" --benchmark "$BENCHMARK" \
            --runner "$RUNNER" --revision "$GITHUB_SHA" --server "$KERNELWATCH_SERVER"

      # The checkout is the request merged into its target, which is HEAD^1.
      - name: Gate
        if: github.event_name == 'pull_request'
        env:
          KERNELWATCH_TOKEN: ${{ secrets.KERNELWATCH_READ_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
          PUSHED: ${{ github.event.pull_request.head.sha }}
        run: |
          status=0
          "$RUNNER_TEMP/venv/bin/kernelwatch" gate "$RUNNER_TEMP/out"/* --benchmark "$BENCHMARK" \
            --runner "$RUNNER" --base HEAD^1 --revision "$PUSHED" --server "$KERNELWATCH_SERVER" \
            --comment --format markdown | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          case $status in
            0) ;;
            1) echo "::error::GPU performance regressed. The job summary says where." ;;
            *) echo "::error::The run could not be judged. The log says why." ;;
          esac
          exit $status
