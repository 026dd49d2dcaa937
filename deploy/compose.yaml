# docs/deployment.md says what to set first.
services:
  kernelwatch:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # An image from before a `git pull` would refuse the new settings in kernelwatch.toml.
    pull_policy: build
    # The commands in alerts name it.
    container_name: kernelwatch
    # With the same name, a new container can tell that the one that held the store is gone.
    hostname: kernelwatch
    environment:
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}
      SMTP_PASSWORD: ${SMTP_PASSWORD:-}
      GRAFANA_TOKEN: ${GRAFANA_TOKEN:-}
      KERNELWATCH_TOKEN: ${KERNELWATCH_TOKEN:-}
      KERNELWATCH_READ_TOKEN: ${KERNELWATCH_READ_TOKEN:-}
    init: true
    restart: unless-stopped
    stop_grace_period: 2m
    ports: ["127.0.0.1:9469:9469"]
    volumes:
      - kernelwatch:/var/lib/kernelwatch
      - ./kernelwatch/kernelwatch.toml:/var/lib/kernelwatch/kernelwatch.toml:ro
      - ${KERNELWATCH_TRACES:-./traces}:/traces:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # Prometheus deletes backfilled runs that are older than this.
      - --storage.tsdb.retention.time=${PROMETHEUS_RETENTION:-5y}
      - --web.external-url=http://localhost:9090
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus:/etc/prometheus:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    environment:
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}
      SMTP_PASSWORD: ${SMTP_PASSWORD:-}
    # Alertmanager reads secrets only from files. Each is the value in .env, or else the file in secrets/.
    tmpfs: ["/run/secrets:mode=1777"]
    entrypoint:
      - sh
      - -ec
      - |
        secret() {
          if [ -z "$$2" ] && [ -f "/run/mounted/$$1" ]; then ln -sf "/run/mounted/$$1" "/run/secrets/$$1"
          else printf %s "$$2" > "/run/secrets/$$1"; fi
        }
        secret slack_webhook_url "$$SLACK_WEBHOOK_URL"
        secret smtp_password "$$SMTP_PASSWORD"
        exec alertmanager "$$@"
      - alertmanager
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - alertmanager:/alertmanager
      - ./alertmanager:/etc/alertmanager:ro
      # One by one, since only its owner may enter the folder. Docker makes an empty folder for a missing file,
      # where `secrets:` would refuse to start.
      - ./secrets/slack_webhook_url:/run/mounted/slack_webhook_url:ro
      - ./secrets/smtp_password:/run/mounted/smtp_password:ro

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?choose one and put it in deploy/.env}
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards/grafana/json:/etc/grafana/kernelwatch:ro

volumes:
  kernelwatch:
  prometheus:
  alertmanager:
  grafana:
