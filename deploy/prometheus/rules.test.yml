# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  - name: a doubled kernel fires, unless it is acknowledged or only a little slower
    interval: 5m
    input_series:
      - {series: 'kernelwatch_kernel_slowdown_ratio{kernel="fuel<a&b>"}', values: 1 1.882 1.882 1x4}
      - {series: 'kernelwatch_kernel_regression_open{kernel="fuel<a&b>"}', values: 0 1 1 0x4}
      - {series: 'kernelwatch_kernel_slowdown_ratio{kernel="acknowledged"}', values: 3x7}
      - {series: 'kernelwatch_kernel_regression_open{kernel="acknowledged"}', values: 0x7}
      - {series: 'kernelwatch_kernel_slowdown_ratio{kernel="mild"}', values: 1.49x7}
      - {series: 'kernelwatch_kernel_regression_open{kernel="mild"}', values: 1x7}
    alert_rule_test:
      - {alertname: KernelDoubled, eval_time: 0m}
      - alertname: KernelDoubled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, kernel: fuel<a&b>, subject: fuel<a&b>}
            exp_annotations:
              summary: fuel<a&b> takes 1.88× its usual time
              description: "`kernelwatch check` gives the evidence, the revisions and the id to acknowledge."
      - {alertname: KernelDoubled, eval_time: 30m}

  - name: open findings fire with their own severity, and last through a restart
    interval: 5m
    input_series:
      - series: kernelwatch_finding_ratio{subject="a", change="step", severity="critical", status="open", id="1"}
        values: 1.6 stale 1.6 stale
      - series: kernelwatch_finding_ratio{subject="b", change="new", severity="warning", status="open", id="2"}
        values: 1000 stale 1000 stale
      - series: kernelwatch_finding_ratio{subject="c", change="step", severity="warning", status="acknowledged", id="3"}
        values: 1.2x6
    alert_rule_test:
      - alertname: RegressionOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {subject: a, change: step, severity: critical, status: open, id: "1"}
            exp_annotations:
              summary: a is 1.60× worse (step)
              description: "`kernelwatch check` gives the evidence. To acknowledge: kernelwatch ack 1"
          - exp_labels: {subject: b, change: new, severity: warning, status: open, id: "2"}
            exp_annotations:
              summary: b is new
              description: "`kernelwatch check` gives the evidence. To acknowledge: kernelwatch ack 2"
      - {alertname: RegressionOpen, eval_time: 30m}

  - name: a total, a range or an operator fires once, and the kernels within it do not
    interval: 5m
    input_series:
      - series: kernelwatch_finding_ratio{kind="total", subject="kernel time", change="step", severity="critical", status="open", id="1"}
        values: 1.84x2
      - series: kernelwatch_finding_ratio{kind="range", subject="<load> & go", change="step", severity="warning", status="open", id="2"}
        values: 1.2x2
      - series: kernelwatch_finding_ratio{kind="operator", subject="aten::mm", change="drift", severity="critical", status="open", id="3"}
        values: 2.3x2
      - {series: kernelwatch_run_kernel_slowdown_ratio, values: 1.84x2}
      - {series: 'kernelwatch_operator_slowdown_ratio{operator="aten::mm"}', values: 2.3x2}
      - {series: 'kernelwatch_kernel_slowdown_ratio{kernel="gemm"}', values: 2.3x2}
      - {series: 'kernelwatch_kernel_regression_open{kernel="gemm"}', values: 0x2}
    alert_rule_test:
      - {alertname: KernelDoubled, eval_time: 5m}
      - alertname: RegressionOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {kind: total, subject: kernel time, change: step, severity: critical, status: open, id: "1"}
            exp_annotations:
              summary: kernel time is 1.84× worse (step)
              description: "`kernelwatch check` gives the evidence. To acknowledge: kernelwatch ack 1"
          - exp_labels: {kind: range, subject: <load> & go, change: step, severity: warning, status: open, id: "2"}
            exp_annotations:
              summary: range <load> & go is 1.20× worse (step)
              description: "`kernelwatch check` gives the evidence. To acknowledge: kernelwatch ack 2"
          - exp_labels: {kind: operator, subject: "aten::mm", change: drift, severity: critical, status: open, id: "3"}
            exp_annotations:
              summary: operator aten::mm is 2.30× worse (drift)
              description: "`kernelwatch check` gives the evidence. To acknowledge: kernelwatch ack 3"

  - name: an incident is one alert as it grows, and one more once it has stopped growing
    interval: 5m
    input_series:
      - series: kernelwatch_incident_groups{instance="k", incident="i1", severity="critical", status="open"}
        values: 1x5 2x5 3x400 stale
      - series: kernelwatch_incident_info{instance="k", incident="i1", title="a slower", place="a", first_bad_revision="c5"}
        values: 1x5 stale
      - series: kernelwatch_incident_info{instance="k", incident="i1", title="all slower", place="3 benchmarks", last_good_revision="c4", first_bad_revision="c5", culprit="abc", owner="ada", issue="https://forge.example/1"}
        values: _x6 1x406 stale
      - series: kernelwatch_incident_member_ratio{instance="k", incident="i1", benchmark="a", runner="r", variant="default", subject="k"}
        values: 1.5x412 stale
      - series: kernelwatch_incident_member_ratio{instance="k", incident="i1", benchmark="b", runner="r", variant="sycl", subject="k"}
        values: _x6 2x406 stale
      - {series: 'kernelwatch_incident_info{instance="another store", incident="i1", title="other"}', values: 1x412}
      - {series: 'kernelwatch_incident_groups{incident="i2", severity="warning", status="acknowledged"}', values: 1 2x411}
    alert_rule_test:
      - alertname: IncidentOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: &incident {instance: k, incident: i1, severity: critical, status: open}
            exp_annotations:
              summary: a slower
              description: |-
                First bad: c5
                The evidence: kernelwatch report i1
                To acknowledge: kernelwatch ack i1
              ended: The incident i1 in a
      - {alertname: IncidentGrown, eval_time: 110m}
      - alertname: IncidentGrown
        eval_time: 125m
        exp_alerts: &grown
          - exp_labels: *incident
            exp_annotations:
              summary: all slower
              description: |-
                Last good: c4
                First bad: c5
                Culprit: abc
                Owner: ada
                Issue: https://forge.example/1
                The worst:
                - b [sycl] on r: k 2.00×
                - a on r: k 1.50×
                The evidence: kernelwatch report i1
                To acknowledge: kernelwatch ack i1
              ended: The incident i1 in 3 benchmarks
      - {alertname: IncidentOpen, eval_time: 2070m, exp_alerts: *grown}
      - {alertname: IncidentGrown, eval_time: 2070m, exp_alerts: *grown}
      - {alertname: IncidentOpen, eval_time: 2080m}
      - {alertname: IncidentGrown, eval_time: 2080m}

  - name: an alert says whether its own store has sent it, and offers that store's commands
    interval: 5m
    input_series:
      - {series: 'kernelwatch_finding_ratio{instance="a", subject="k", change="new", severity="warning", status="open", id="1"}', values: 2x1}
      - {series: 'kernelwatch_finding_ratio{instance="b", subject="k", change="new", severity="warning", status="open", id="2"}', values: 2x1}
      - {series: 'kernelwatch_sends_alerts{instance="a"}', values: 1x1}
      - {series: 'kernelwatch_sends_alerts{instance="b"}', values: 0x1}
      - {series: 'kernelwatch_command_info{instance="a", pattern="docker exec kernelwatch kernelwatch %s"}', values: 1x1}
      - {series: 'kernelwatch_command_info{instance="b", pattern="kernelwatch %s --store /100%%", doctor="kernelwatch doctor --config /k.toml"}', values: 1x1}
      - {series: 'kernelwatch_judging_failed{instance="b"}', values: 1x1}
    alert_rule_test:
      - alertname: RegressionOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, subject: k, change: new, severity: warning, status: open, id: "1", sent_by: kernelwatch}
            exp_annotations:
              summary: k is new
              description: "`docker exec kernelwatch kernelwatch check` gives the evidence. To acknowledge: docker exec kernelwatch kernelwatch ack 1"
          - exp_labels: {instance: b, subject: k, change: new, severity: warning, status: open, id: "2"}
            exp_annotations:
              summary: k is new
              description: "`kernelwatch check --store /100%` gives the evidence. To acknowledge: kernelwatch ack 2 --store /100%"
      - alertname: JudgingFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: b, severity: critical}
            exp_annotations:
              summary: Kernelwatch failed to judge the latest runs
              description: A regression would go unseen. `kernelwatch doctor --config /k.toml` gives the cause.

  - name: an incident that arrives whole has not grown
    interval: 5m
    input_series:
      - {series: 'kernelwatch_incident_groups{incident="i1", severity="critical", status="open"}', values: 40x30}
    alert_rule_test:
      - {alertname: IncidentGrown, eval_time: 2h}

  - name: a benchmark is stale once its deadline has passed
    interval: 5m
    input_series:
      - {series: 'kernelwatch_stale_timestamp_seconds{benchmark="late"}', values: 400x2}
      - {series: 'kernelwatch_stale_timestamp_seconds{benchmark="punctual"}', values: 400 700 1000}
    alert_rule_test:
      - {alertname: BenchmarkStale, eval_time: 5m}
      - alertname: BenchmarkStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, benchmark: late}
            exp_annotations: &stale
              summary: No new run has arrived
              description: A regression would go unseen. `kernelwatch runs` shows the latest run.

  - name: without a deadline, only a benchmark that was seen running on two days goes stale
    interval: 1h
    input_series:
      - {series: 'kernelwatch_last_run_timestamp_seconds{benchmark="stopped"}', values: 0x23 86400x180}
      - {series: 'kernelwatch_runs{benchmark="stopped"}', values: 1x23 2x180}
      - {series: 'kernelwatch_last_run_timestamp_seconds{benchmark="once"}', values: 0x204}
      - {series: 'kernelwatch_runs{benchmark="once"}', values: 1x204}
      - {series: 'kernelwatch_last_run_timestamp_seconds{benchmark="loaded"}', values: -900000 -500000 -200000x202}
      - {series: 'kernelwatch_runs{benchmark="loaded"}', values: 1 5 9x202}
      - {series: 'kernelwatch_last_run_timestamp_seconds{benchmark="backfilled"}', values: 0x23 86400x180}
      - {series: 'kernelwatch_runs{benchmark="backfilled"}', values: _x100 2x104}
      - {series: 'kernelwatch_last_run_timestamp_seconds{benchmark="monthly"}', values: 0x23 86400x180}
      - {series: 'kernelwatch_runs{benchmark="monthly"}', values: 1x23 2x180}
      - {series: 'kernelwatch_stale_timestamp_seconds{benchmark="monthly"}', values: 5000000x204}
      # Kernelwatch's channels report the one with a deadline, and Alertmanager has to report the other.
      - {series: 'kernelwatch_stale_timestamp_seconds{benchmark="late"}', values: 690000x204}
      - {series: kernelwatch_sends_alerts, values: 1x204}
    alert_rule_test:
      - {alertname: BenchmarkStale, eval_time: 191h}
      - alertname: BenchmarkStale
        eval_time: 193h
        exp_alerts:
          - {exp_labels: {severity: warning, benchmark: stopped}, exp_annotations: *stale}
          - {exp_labels: {severity: warning, benchmark: late, sent_by: kernelwatch}, exp_annotations: *stale}

  - name: one failed collection is forgiven, two are not
    interval: 5m
    input_series:
      - {series: 'kernelwatch_collection_consecutive_failures{benchmark="b"}', values: 1 2 0x4}
    alert_rule_test:
      - {alertname: CollectorFailing, eval_time: 0m}
      - alertname: CollectorFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, benchmark: b}
            exp_annotations:
              summary: The last 2 collections gave no usable run
              description: "`kernelwatch sql 'FROM collections ORDER BY finished_at DESC LIMIT 10'` gives the causes."
      - {alertname: CollectorFailing, eval_time: 25m}

  - name: a blind spot fires at once, since Kernelwatch exports only those that have lasted
    interval: 5m
    input_series:
      - {series: 'kernelwatch_blind_spot{benchmark="b",cause="ranks"}', values: _ 1}
    alert_rule_test:
      - {alertname: BenchmarkBlindSpot, eval_time: 0m}
      - alertname: BenchmarkBlindSpot
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, benchmark: b, cause: ranks}
            exp_annotations:
              summary: Not all of it is watched (ranks)
              description: A regression could go unseen. `kernelwatch check` says what is missing.

  - name: a failure to judge fires at once
    interval: 5m
    input_series:
      - {series: 'kernelwatch_judging_failed{benchmark="b"}', values: 0 1}
    alert_rule_test:
      - {alertname: JudgingFailed, eval_time: 0m}
      - alertname: JudgingFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, benchmark: b}
            exp_annotations:
              summary: Kernelwatch failed to judge the latest runs
              description: A regression would go unseen. `kernelwatch doctor` gives the cause.

  - name: a new wrong result or failed build fires at once, an old one does not
    interval: 5m
    input_series:
      - {series: 'kernelwatch_collections_total{kind="collection", name="b", status="wrong result"}', values: 4 4 5}
      - {series: 'kernelwatch_collections_total{kind="collection", name="b", status="failed"}', values: 0 1 2}
      - {series: 'kernelwatch_collections_total{kind="build", name="llvm", status="failed"}', values: 4 4 5}
      - {series: 'kernelwatch_collections_total{kind="build", name="llvm", status="ok"}', values: 0 1 2}
    alert_rule_test:
      - {alertname: BenchmarkResultWrong, eval_time: 5m}
      - {alertname: BuildFailing, eval_time: 5m}
      - alertname: BenchmarkResultWrong
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, kind: collection, name: b, status: wrong result}
            exp_annotations:
              summary: b gave a wrong result in the last 26 hours
              description: The job's `validate` command failed, so the run's times are not used.
      - alertname: BuildFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: build, name: llvm, status: failed}
            exp_annotations:
              summary: The build llvm failed in the last 26 hours
              description: The jobs that need it did not run. `kernelwatch sql 'FROM collections ORDER BY finished_at DESC LIMIT 10'` gives the cause.

  - name: messages that stay in the outbox fire, those that a retry delivers do not
    interval: 5m
    input_series:
      - {series: 'kernelwatch_notifications_waiting{channel="slack"}', values: 1x6}
      - {series: 'kernelwatch_notifications_waiting{channel="email"}', values: 1 1 0x4}
    alert_rule_test:
      - {alertname: NotificationsFailing, eval_time: 25m}
      - alertname: NotificationsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, channel: slack}
            exp_annotations:
              summary: Messages for slack have been waiting for 30 minutes
              description: They are kept and retried. `kernelwatch doctor` checks the channel.

  - name: failing scrapes fire, a restart does not
    interval: 5m
    input_series:
      - {series: 'up{job="kernelwatch", instance="k"}', values: 1 0 1 0 0}
      - {series: 'up{job="other"}', values: 0x4}
    alert_rule_test:
      - {alertname: KernelwatchDown, eval_time: 5m}
      - {alertname: KernelwatchDown, eval_time: 10m}
      - alertname: KernelwatchDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: kernelwatch, instance: k}
            exp_annotations: &down
              summary: Prometheus gets no metrics from Kernelwatch
              description: It has stopped, cannot be reached, or cannot evaluate its store. No regression is reported.

  - name: under another job name, Kernelwatch is down when its series are gone
    interval: 5m
    input_series:
      - {series: 'kernelwatch_service_healthy{job="perf", part="evaluation"}', values: 1 1 stale}
    alert_rule_test:
      - {alertname: KernelwatchDown, eval_time: 5m}
      - alertname: KernelwatchDown
        eval_time: 15m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}

  - name: a textfile counts as up, and goes stale after an hour
    interval: 5m
    input_series:
      - {series: 'node_textfile_mtime_seconds{file="/textfiles/kernelwatch.prom"}', values: 0x13}
      - {series: 'node_textfile_mtime_seconds{file="/textfiles/apt.prom"}', values: 0x13}
    alert_rule_test:
      - {alertname: KernelwatchDown, eval_time: 30m}
      - {alertname: KernelwatchTextfileStale, eval_time: 60m}
      - alertname: KernelwatchTextfileStale
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical, file: /textfiles/kernelwatch.prom}
            exp_annotations:
              summary: /textfiles/kernelwatch.prom has not been written for an hour
              description: "`kernelwatch metrics --output` has stopped running, so Prometheus sees old figures."

  - name: a loop that keeps failing fires, one that recovers does not
    interval: 5m
    input_series:
      - {series: 'kernelwatch_service_healthy{part="schedule"}', values: 0x3}
      - {series: 'kernelwatch_service_healthy{part="delivery"}', values: 0 0 1 1}
    alert_rule_test:
      - {alertname: KernelwatchUnhealthy, eval_time: 10m}
      - alertname: KernelwatchUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, part: schedule}
            exp_annotations:
              summary: Kernelwatch's schedule loop is failing
              description: /healthz and the log give the cause.
