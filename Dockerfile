# docker build -t esci .                                   for a CPU
# docker build -t esci:cuda --build-arg VARIANT=cuda .     for an NVIDIA GPU
ARG BUILD_BASE=rust:1.95-slim-bookworm
ARG RUN_BASE=debian:bookworm-slim

# hadolint ignore=DL3006
FROM ${BUILD_BASE} AS build
ARG VARIANT=cpu
ENV ESCI_CACHE_DIR=/opt/esci
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends g++ make python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY scripts scripts
RUN case "$VARIANT" in \
      cpu) scripts/setup runtime ;; \
      cuda) scripts/setup cuda ;; \
      *) echo "VARIANT must be cpu or cuda" >&2; exit 2 ;; \
    esac > /libtorch
COPY . .
# Explaining fetches a model's weights, so that a container needs no network for these models.
ARG MODELS="default fast deep"
RUN LIBTORCH="$(cat /libtorch)" make build \
    && for model in $MODELS; do \
         printf '{"prompt": "Ready?", "response": "Ready.", "support": true, "model": "%s"}\n' "$model"; \
       done > /requests.jsonl \
    && HF_HUB_CACHE=/hub target/release/esci explain /requests.jsonl \
    && rm -rf /opt/esci/installer /opt/esci/pip /opt/esci/rattler

# hadolint ignore=DL3006
FROM ${RUN_BASE}
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 esci \
    && install --directory --owner esci /data
COPY --from=build /opt/esci /opt/esci
COPY --from=build --chown=esci /hub /home/esci/hub
COPY --from=build /source/target/release/esci /usr/local/bin/esci
USER 10001
ENV ESCI_HOST=0.0.0.0 ESCI_DATA_DIR=/data ESCI_LOG_FORMAT=json ESCI_METRICS_PORT=9090 \
    HF_HUB_CACHE=/home/esci/hub NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 8080 9090
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:9090/health"]
ENTRYPOINT ["esci"]
CMD ["serve"]
