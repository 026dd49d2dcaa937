# Set the mail server and addresses. For one channel only, delete the other's list under `receivers`.
global:
  slack_api_url_file: /run/secrets/slack_webhook_url
  smtp_smarthost: smtp.example.org:587
  smtp_from: kernelwatch@example.org
  smtp_auth_username: kernelwatch
  smtp_auth_password_file: /run/secrets/smtp_password
  smtp_require_tls: true

templates:
  - messages.tmpl

# One cause, one message: an incident, an outage, or else all alerts of one name.
route:
  receiver: team
  group_by: [alertname]
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 3d
  routes:
    # A channel with `replaces_alertmanager` in kernelwatch.toml has sent these, with their evidence.
    - matchers: ['sent_by="kernelwatch"']
      receiver: nobody

    - matchers: ['alertname=~"IncidentOpen|IncidentGrown"']
      group_by: [instance, incident]

    # An outage reaches the benchmarks one by one, as their turns come. Make group_interval as long as a night's runs.
    - matchers: ['alertname=~"BenchmarkStale|BenchmarkBlindSpot|CollectorFailing|BuildFailing"']
      group_by: [instance]
      group_wait: 15m
      group_interval: 6h

inhibit_rules:
  # An alert that Kernelwatch has taken over must not be told as a recovery.
  - source_matchers: ['sent_by="kernelwatch"']
    target_matchers: ['sent_by=""']
    equal: [alertname, instance, incident, benchmark, runner, variant]

  # An incident stands for its findings.
  - source_matchers: ['alertname="IncidentOpen"']
    target_matchers: ['alertname=~"KernelDoubled|RegressionOpen"']
    equal: [instance]

  # A warning that has turned critical must not be told as a recovery.
  - source_matchers: ['alertname="IncidentOpen"', 'severity="critical"']
    target_matchers: ['incident!=""', 'severity="warning"']
    equal: [instance, incident]

  - source_matchers: ['alertname="KernelDoubled"']
    target_matchers: ['alertname="RegressionOpen"', 'kind="kernel"', 'change!="gap"']
    equal: [instance, benchmark, runner, variant, subject]

  # The failing collector is why the benchmark is stale.
  - source_matchers: ['alertname="CollectorFailing"']
    target_matchers: ['alertname="BenchmarkStale"']
    equal: [instance, benchmark, runner, variant]

  # An outage takes the series away, which must not be told as a recovery.
  - source_matchers: ['alertname="KernelwatchDown"']
    target_matchers: ['benchmark!=""']
    equal: [instance]
  - source_matchers: ['alertname="KernelwatchDown"']
    target_matchers: ['incident!=""']
    equal: [instance]
  - source_matchers: ['alertname="KernelwatchDown"', 'instance=""']
    target_matchers: ['benchmark!=""']
  - source_matchers: ['alertname="KernelwatchDown"', 'instance=""']
    target_matchers: ['incident!=""']

receivers:
  - name: nobody
  - name: team
    slack_configs:
      - send_resolved: true
        title: '{{ template "kernelwatch.slack.title" . }}'
        fallback: '{{ template "kernelwatch.slack.title" . }}'
        text: '{{ template "kernelwatch.slack.text" . }}'
        # Leaves out `text`, where the * and _ of a kernel's name would be taken for formatting.
        mrkdwn_in: [pretext]
    email_configs:
      - to: perf@example.org
        send_resolved: true
        headers:
          Subject: '{{ template "kernelwatch.mail.subject" . }}'
        text: '{{ template "kernelwatch.mail.text" . }}'
        html: '<pre style="white-space: pre-wrap">{{ template "kernelwatch.mail.text" . }}</pre>'
