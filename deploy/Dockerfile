# In the root of the clone:
#   docker build -f deploy/Dockerfile -t foveate .
#   docker build -f deploy/Dockerfile -t foveate --build-arg EXTRAS=cluster,gpu .
FROM python:3.12-slim

# KubeRay's probes call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 foveate \
    && install -d -o foveate /data /cache

ARG EXTRAS=cluster
WORKDIR /src
COPY pyproject.toml README.md ./
COPY actors actors
COPY graph graph
COPY lib lib
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[${EXTRAS}]"

USER 1000
# Without this file, `ray start` asks cloud metadata addresses where it runs.
RUN echo '{}' > /home/foveate/ray_bootstrap_config.yaml
# With its usage reports off, Ray still posts one that says so, unless it has nowhere to send it.
ENV HOME=/home/foveate \
    FOVEATE_CACHE=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""
WORKDIR /data
ENTRYPOINT ["foveate"]
CMD ["--help"]
