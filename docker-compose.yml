# Temporal on PostgreSQL, its Web UI, and Qanat workers on one volume. See docs/fleet.md.
#   docker compose up --build --detach --scale worker=3
name: qanat

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.30.1
  entrypoint: [/bin/sh, -ec]
  restart: on-failure:10

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Check over TCP, because the port opens only after the image has set up the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  # These commands do not change what already exists, so it is safe to run them at every start.
  schema:
    <<: *temporal-tools
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PASSWORD: *password
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    depends_on:
      schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: config/dynamicconfig/qanat.yaml
    volumes:
      - ./docker/dynamic-config.yaml:/etc/temporal/config/dynamicconfig/qanat.yaml:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, localhost, "7233"]
      interval: 2s
      retries: 60

  namespace:
    <<: *temporal-tools
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 8760h || true
          sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8080:8080

  worker:
    build: .
    # A command can run longer than the process that started it, so an init process must reap it.
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    depends_on:
      namespace: {condition: service_completed_successfully}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      QANAT_UI_URL: http://127.0.0.1:8080
    # For webhooks. Each worker takes one port of the range.
    ports: ['127.0.0.1:8787-8796:8787']
    env_file:
      - {path: .env, required: false}
    volumes:
      - workspace:/workspace
      - ${QANAT_PIPELINES:-./examples}:/workspace/pipelines:ro
      - ${QANAT_CONFIG:-./docker/qanat.yaml}:/workspace/qanat.yaml:ro

volumes:
  database:
  workspace:
