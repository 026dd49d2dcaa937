# docs/deployment.md says what to set first.
services:
  kernelwatch:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # With the same name, a new container can tell that the one that held the store is gone.
    hostname: kernelwatch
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
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    secrets: [slack_webhook_url, smtp_password]
    volumes:
      - alertmanager:/alertmanager
      - ./alertmanager:/etc/alertmanager:ro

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

secrets:
  slack_webhook_url:
    file: ./secrets/slack_webhook_url
  smtp_password:
    file: ./secrets/smtp_password

volumes:
  kernelwatch:
  prometheus:
  alertmanager:
  grafana:
