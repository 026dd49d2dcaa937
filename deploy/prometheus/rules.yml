# keep_firing_for bridges a restart of Kernelwatch, during which its series are missing. It is longer
# than KernelwatchDown's `for`, so that Alertmanager knows of an outage before anything seems resolved.
#
# The label sent_by is "kernelwatch" while its channels with `replaces_alertmanager` send the same alert, and is
# absent otherwise. The commands are looked up, since only Kernelwatch knows the --store or the prefix that they need.
groups:
  - name: kernelwatch-performance
    rules:
      # Its words are looked up, since a label that changed as benchmarks join would make a new alert each time.
      # It starts before the alerts that it silences and outlasts them, so that none slips through.
      - alert: IncidentOpen
        expr: kernelwatch_incident_groups{status="open"}
        keep_firing_for: 11m
        labels:
          severity: "{{ $labels.severity }}"
          sent_by: &sent_by >-
            {{ if printf "kernelwatch_sends_alerts{instance=%q} == 1" $labels.instance | query }}kernelwatch{{ end }}
        annotations: &incident
          summary: >-
            {{ range printf "kernelwatch_incident_info{instance=%q,incident=%q}" $labels.instance $labels.incident | query }}{{ .Labels.title }}{{ end }}
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            {{ $own := printf "{instance=%q,incident=%q}" $labels.instance $labels.incident -}}
            {{ range printf "kernelwatch_incident_info%s" $own | query -}}
            {{ with .Labels.last_good_revision }}Last good: {{ . }}
            {{ end }}{{ with .Labels.first_bad_revision }}First bad: {{ . }}
            {{ end }}{{ with .Labels.culprit }}Culprit: {{ . }}
            {{ end }}{{ with .Labels.owner }}Owner: {{ . }}
            {{ end }}{{ with .Labels.issue }}Issue: {{ . }}
            {{ end }}{{ end -}}
            {{ if gt $value 1.0 }}The worst:
            {{ range printf "sort_desc(topk(5, kernelwatch_incident_member_ratio%s))" $own | query -}}
            - {{ .Labels.benchmark }}{{ if ne .Labels.variant "default" }} [{{ .Labels.variant }}]{{ end }} on {{ .Labels.runner }}: {{ .Labels.subject }} {{ printf "%.2f" .Value }}×
            {{ end }}{{ end -}}
            The evidence: {{ print "report " $labels.incident | printf $run }}
            To acknowledge: {{ print "ack " $labels.incident | printf $run }}
          ended: >-
            The incident {{ $labels.incident }} in
            {{ range printf "kernelwatch_incident_info{instance=%q,incident=%q}" $labels.instance $labels.incident | query }}{{ .Labels.place }}{{ end }}

      # One update for the benchmarks that joined, once none has for an hour. Make that longer than a benchmark's run.
      # It then holds itself until the incident ends, so that both end in one message.
      - alert: IncidentGrown
        expr: |
          kernelwatch_incident_groups{status="open"} and ignoring (alertname, alertstate, sent_by) (
            kernelwatch_incident_groups > min_over_time(kernelwatch_incident_groups[1d])
            and changes(kernelwatch_incident_groups[1h]) == 0
            or ALERTS{alertname="IncidentGrown"}
          )
        keep_firing_for: 11m
        labels:
          severity: "{{ $labels.severity }}"
          sent_by: *sent_by
        annotations: *incident

      # 1.5 rather than 2, since what people call doubled is often a little less.
      # Findings must say so too, or one slow run on top of a mild finding would fire it.
      - alert: KernelDoubled
        expr: |
          kernelwatch_kernel_slowdown_ratio >= 1.5
          unless kernelwatch_kernel_regression_open == 0
          unless kernelwatch_kernel_finding_ratio < 1.5
        keep_firing_for: 10m
        labels:
          severity: critical
          sent_by: *sent_by
          subject: "{{ $labels.kernel }}"
        annotations:
          summary: '{{ $labels.kernel }} takes {{ printf "%.2f" $value }}× its usual time'
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            `{{ printf $run "check" }}` gives the evidence, the revisions and the id to acknowledge.

      # Findings of every kind. The kernels that only follow from a total, range or operator have none.
      - alert: RegressionOpen
        expr: kernelwatch_finding_ratio{status="open"}
        keep_firing_for: 10m
        labels:
          severity: "{{ $labels.severity }}"
          sent_by: *sent_by
        annotations:
          summary: >-
            {{ if eq $labels.kind "range" "operator" }}{{ $labels.kind }} {{ end }}{{ $labels.subject }}
            is {{ if eq $labels.change "new" }}new{{ else }}{{ printf "%.2f" $value }}× worse ({{ $labels.change }}){{ end }}
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            `{{ printf $run "check" }}` gives the evidence. To acknowledge: {{ print "ack " $labels.id | printf $run }}

  - name: kernelwatch-measuring
    rules:
      # Without a deadline from Kernelwatch: silent for 7 to 14 days, after Prometheus has seen a fresh run
      # for more hours than one run can give. Loaded history is never fresh, and backfill has no kernelwatch_runs.
      - alert: BenchmarkStale
        expr: |
          time() > kernelwatch_stale_timestamp_seconds
          or (
            time() - kernelwatch_last_run_timestamp_seconds > 7 * 86400 < 14 * 86400
            and count_over_time(
              (time() - kernelwatch_last_run_timestamp_seconds < 86400 and kernelwatch_runs)[21d:1h]
            ) > 24
            unless kernelwatch_stale_timestamp_seconds
          )
        keep_firing_for: 10m
        labels:
          severity: warning
          # Kernelwatch reports only a benchmark that has a deadline.
          sent_by: >-
            {{ if printf "kernelwatch_stale_timestamp_seconds{instance=%q,benchmark=%q,runner=%q,variant=%q} and on (instance) kernelwatch_sends_alerts == 1"
            $labels.instance $labels.benchmark $labels.runner $labels.variant | query }}kernelwatch{{ end }}
        annotations:
          summary: No new run has arrived
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            A regression would go unseen. `{{ printf $run "runs" }}` shows the latest run.

      - alert: CollectorFailing
        expr: kernelwatch_collection_consecutive_failures >= 2
        keep_firing_for: 10m
        labels:
          severity: warning
          sent_by: *sent_by
        annotations:
          summary: The last {{ $value }} collections gave no usable run
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            `{{ printf $run "sql 'FROM collections ORDER BY finished_at DESC LIMIT 10'" }}` gives the causes.

      - alert: BenchmarkBlindSpot
        expr: kernelwatch_blind_spot == 1
        keep_firing_for: 10m
        labels:
          severity: warning
          sent_by: *sent_by
        annotations:
          summary: Not all of it is watched ({{ $labels.cause }})
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            A regression could go unseen. `{{ printf $run "check" }}` says what is missing.

      # These two do not wait for a second time. 26 hours keep them firing from one nightly run to the next.
      - alert: BenchmarkResultWrong
        expr: increase(kernelwatch_collections_total{status="wrong result"}[26h]) > 0
        labels:
          severity: critical
          sent_by: *sent_by
        annotations:
          summary: "{{ $labels.name }} gave a wrong result in the last 26 hours"
          description: The job's `validate` command failed, so the run's times are not used.

      - alert: BuildFailing
        expr: increase(kernelwatch_collections_total{kind="build", status=~"failed|timeout"}[26h]) > 0
        labels:
          severity: warning
          sent_by: *sent_by
        annotations:
          summary: The build {{ $labels.name }} failed in the last 26 hours
          description: |-
            {{ $run := "kernelwatch %s" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.pattern }}{{ end -}}
            The jobs that need it did not run. `{{ printf $run "sql 'FROM collections ORDER BY finished_at DESC LIMIT 10'" }}` gives the cause.

  - name: kernelwatch-itself
    rules:
      - alert: NotificationsFailing
        expr: kernelwatch_notifications_waiting > 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: Messages for {{ $labels.channel }} have been waiting for 30 minutes
          description: |-
            {{ $run := "kernelwatch doctor" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.doctor }}{{ end -}}
            They are kept and retried. `{{ $run }}` checks the channel.

      - alert: JudgingFailed
        expr: kernelwatch_judging_failed == 1
        keep_firing_for: 10m
        labels:
          severity: critical
          sent_by: *sent_by
        annotations:
          summary: Kernelwatch failed to judge the latest runs
          description: |-
            {{ $run := "kernelwatch doctor" }}{{ range printf "kernelwatch_command_info{instance=%q}" $labels.instance | query }}{{ $run = .Labels.doctor }}{{ end -}}
            A regression would go unseen. `{{ $run }}` gives the cause.

      # The second half leaves in peace a site that uses a textfile or another job name.
      - alert: KernelwatchDown
        expr: |
          up{job="kernelwatch"} == 0
          or absent(
            up{job="kernelwatch"}
            or kernelwatch_service_healthy
            or kernelwatch_runs
            or node_textfile_mtime_seconds{file=~"(.*/)?kernelwatch[^/]*"}
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus gets no metrics from Kernelwatch
          description: It has stopped, cannot be reached, or cannot evaluate its store. No regression is reported.

      - alert: KernelwatchUnhealthy
        expr: kernelwatch_service_healthy == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Kernelwatch's {{ $labels.part }} loop is failing
          description: /healthz and the log give the cause.

      - alert: KernelwatchTextfileStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?kernelwatch[^/]*"} > 3600
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.file }} has not been written for an hour"
          description: "`kernelwatch metrics --output` has stopped running, so Prometheus sees old figures."
