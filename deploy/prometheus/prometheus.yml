global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rule KernelwatchDown looks for this job name.
  - job_name: kernelwatch
    static_configs:
      - targets: ["kernelwatch:9469"]
