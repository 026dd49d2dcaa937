# Uploads each run of the default branch to a Kernelwatch server, and holds merge requests against that history.
# For .gitlab-ci.yml of the project to watch. Set BUILD, RUNNER, the matrix and the tags, and these CI/CD variables:
#   KERNELWATCH_SOURCE      a checkout on the runner, or git+https://HOST/kernelwatch.git@COMMIT
#   KERNELWATCH_SERVER      the server's https:// address
#   KERNELWATCH_TOKEN       the server's token, which uploads; masked and protected
#   KERNELWATCH_READ_TOKEN  its read token, which only gates; masked
#   GITLAB_TOKEN            a project access token with the role Reporter and the scope api; masked
# A request's job fails until main has a run. Retry main's job until it has five, and only then require the pipeline.
.benchmark:
  tags: [gpu]
  timeout: 1h
  parallel:
    matrix:
      - BENCHMARK: [gemm, attention]
  variables:
    GIT_DEPTH: "200" # deep enough to reach a commit of the target branch that has a run
    BUILD: make -j 16
    RUNNER: h100
  before_script:
    - work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
    - python3 -m venv "$work/venv"
    - |
      "$work/venv/bin/pip" install --quiet "${KERNELWATCH_SOURCE:?set this CI/CD variable}"
    - bash -c "$BUILD"
    # A request runs twice, and fails only if both runs are slow.
    # On AMD: rocprofv3 --kernel-trace --output-format csv -d "$out" -- ./bench "$BENCHMARK"
    - |
      if [ "$CI_PIPELINE_SOURCE" = merge_request_event ]; then runs=2; else runs=1; fi
      for run in $(seq $runs); do
        out="$work/out/$run"
        mkdir -p "$out"
        nsys profile -t cuda,nvtx -s none --cpuctxsw=none --cuda-graph-trace=node \
          -f true --export=sqlite -o "$out/report" ./bench "$BENCHMARK"
        rm -f "$out/report.nsys-rep"
      done

upload:
  extends: .benchmark
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      "$work/venv/bin/kernelwatch" ingest "$work/out/1" --benchmark "$BENCHMARK" --runner "$RUNNER" \
        --revision "$CI_COMMIT_SHA" --server "$KERNELWATCH_SERVER"

gate:
  extends: .benchmark
  rules:
    # A fork's code does not get to run on your machine.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    # A merged results pipeline builds the request on its target's tip, and only it sets the first variable.
    # A plain one builds the branch as it is, whose base is where it left the target.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - |
      KERNELWATCH_TOKEN=$KERNELWATCH_READ_TOKEN "$work/venv/bin/kernelwatch" gate "$work/out"/* \
        --benchmark "$BENCHMARK" --runner "$RUNNER" --base "$base" \
        --revision "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" --server "$KERNELWATCH_SERVER" --comment
