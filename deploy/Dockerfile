# From the repository's root: docker build --file deploy/Dockerfile --tag kernelwatch .
FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY kernelwatch kernelwatch
# kernelwatch/ holds only symbolic links to these three.
COPY ingest ingest
COPY monitors monitors
COPY dashboards dashboards
RUN python -m venv /opt/kernelwatch \
    && /opt/kernelwatch/bin/pip install --no-cache-dir --constraint constraints.txt '.[grafana]'

FROM python:3.11.13-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/kernelwatch kernelwatch
COPY --from=build /opt/kernelwatch /opt/kernelwatch
ENV PATH=/opt/kernelwatch/bin:$PATH
USER 10001
# The store, kernelwatch.toml and .ssh are here, where every command finds them without options.
WORKDIR /var/lib/kernelwatch
VOLUME /var/lib/kernelwatch
EXPOSE 9469
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9469); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["kernelwatch"]
CMD ["serve", "--listen", "0.0.0.0:9469"]
