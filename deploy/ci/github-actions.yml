# Holds a pull request against its base, built and run on the same GPU. It needs no server.
# For .github/workflows/ of the project to watch. Set BUILD, BENCHMARK and the runner's labels, and the
# repository variable KERNELWATCH_SOURCE: a checkout on the runner, or git+https://HOST/kernelwatch.git@COMMIT
name: GPU kernel performance
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  compare:
    # A fork's code does not get to run on your machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      KERNELWATCH_SOURCE: ${{ vars.KERNELWATCH_SOURCE }}
      BUILD: make -j 16
      BENCHMARK: ./bench
    steps:
      - uses: actions/checkout@v4
        with:
          path: branch
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: base
          fetch-depth: 2
          persist-credentials: false

      # The checkout is the request merged into its target, which is HEAD^1. The event's base.sha can be
      # older, and would blame this request for what was merged since.
      - name: Go back to the base
        run: git -C base checkout --quiet --detach HEAD^1

      - name: Install Kernelwatch
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "${KERNELWATCH_SOURCE:?set this repository variable}"

      - name: Build
        run: |
          for side in base branch; do
            (cd "$side" && bash -c "$BUILD")
          done

      # On AMD: rocprofv3 --kernel-trace --output-format csv -d "$out" -- $BENCHMARK
      - name: Profile
        run: |
          for side in base branch; do
            out="$RUNNER_TEMP/traces/$side"
            mkdir -p "$out"
            (cd "$side" && nsys profile -t cuda -s none --cpuctxsw=none --cuda-graph-trace=node \
              -f true --export=sqlite -o "$out/report" $BENCHMARK)
            rm -f "$out/report.nsys-rep"
          done

      - name: Compare
        working-directory: ${{ runner.temp }}/traces
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          status=0
          ../venv/bin/kernelwatch compare base branch --comment --format markdown \
            | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          case $status in
            0) ;;
            1) echo "::error::GPU performance regressed. The job summary says where." ;;
            *) echo "::error::The traces could not be compared. The log says why." ;;
          esac
          exit $status
