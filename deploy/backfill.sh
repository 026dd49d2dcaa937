#!/bin/sh
# Gives the running Compose stack's Prometheus the runs from before it began to scrape.
set -eu
cd "$(dirname "$0")"
past=$(mktemp)
trap 'rm -f "$past"' EXIT

# These are the labels that the scrape in prometheus/prometheus.yml adds.
docker compose exec -T kernelwatch \
    kernelwatch backfill --label job=kernelwatch --label instance=kernelwatch:9469 > "$past"

# That container starts in Prometheus's data folder. Each block is moved there whole.
docker compose exec -T prometheus sh -ec '
    work=$(mktemp -d backfill.XXXXXX)
    trap "rm -r $work" EXIT
    cat > "$work/past.txt"
    promtool tsdb create-blocks-from openmetrics --max-block-duration=486h "$work/past.txt" "$work/blocks"
    for block in "$work"/blocks/*; do
        if [ -d "$block" ]; then mv "$block" .; fi
    done
' < "$past"
