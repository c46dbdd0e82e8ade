# docker/.env holds the variables marked with ?, and any other setting of esci's. See docs/production.md.
name: esci

x-esci: &esci
  image: esci
  restart: unless-stopped
  init: true
  stop_grace_period: 70s
  env_file: .env
  depends_on:
    postgres: {condition: service_healthy}

x-database: &database
  DATABASE_URL: postgres://esci@postgres/esci
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
  GRAFANA_PASSWORD: ""

services:
  api:
    <<: *esci
    build: ..
    command: [serve, --no-worker]
    environment:
      <<: *database
      ESCI_API_KEYS: ${ESCI_API_KEYS:?give at least one key, as KEY:admin}
      OPENAI_API_KEY: "" # Only the worker calls the LLM.
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *esci
    build: ..
    image: esci-worker
    command: [worker]
    environment:
      <<: *database
      ESCI_UPSTREAM_MODEL:
      OPENAI_BASE_URL:
      OPENAI_API_KEY:

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: esci
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, esci]
      interval: 5s
      retries: 20
    volumes: ["postgres:/var/lib/postgresql"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/esci.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/esci.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/esci.json:ro

volumes:
  postgres:
  prometheus:
