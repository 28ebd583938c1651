# `make secrets` writes the passwords to .env. See docs/reference/deployment.md.
x-fitscope: &fitscope
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  command: [fitscope, worker]
  shm_size: 1gb
  networks: [workers]
  depends_on:
    server: {condition: service_healthy}
  healthcheck:
    test: [CMD, fitscope, health, --worker]
    # Seldom, since each check takes a second of CPU beside runs that are being timed.
    interval: 5m
    timeout: 30s
    start_period: 1m

x-worker-environment: &worker-environment
  FITSCOPE_URL: http://server:8600
  FITSCOPE_TOKEN: ${FITSCOPE_WORKER_TOKEN:?Run make secrets}
  FITSCOPE_BROKER_URL: redis://:${REDIS_PASSWORD:?Run make secrets}@redis:6379/0
  # One for both workers, so that a CPU run and a GPU run never share the machine.
  FITSCOPE_HOST_ID: ${FITSCOPE_HOST_ID:-docker}
  FITSCOPE_LOG_FORMAT: json
  FITSCOPE_HANG_SECONDS: ${FITSCOPE_HANG_SECONDS:-}
  FITSCOPE_ENVIRONMENTS_GIGABYTES: ${FITSCOPE_ENVIRONMENTS_GIGABYTES:-}
  UV_DEFAULT_INDEX: ${UV_DEFAULT_INDEX:-}
  # Docker's default profile forbids the overlay, which leaves Landlock.
  FITSCOPE_CONFINEMENT: ${FITSCOPE_CONFINEMENT:-auto}

services:
  server:
    <<: *fitscope
    command: [fitscope, serve, --no-worker]
    environment:
      FITSCOPE_HOST: 0.0.0.0
      FITSCOPE_PORT: "8600"
      # The workers', so that pages spare the CPU while a run on this machine is timed on it.
      FITSCOPE_HOST_ID: ${FITSCOPE_HOST_ID:-docker}
      FITSCOPE_URL: ${FITSCOPE_PUBLIC_URL:-}
      FITSCOPE_ALLOWED_HOSTS: server,${FITSCOPE_ALLOWED_HOSTS:-}
      FITSCOPE_TOKEN: ${FITSCOPE_TOKEN:?Run make secrets}
      FITSCOPE_WORKER_TOKEN: ${FITSCOPE_WORKER_TOKEN:?Run make secrets}
      FITSCOPE_DATABASE_URL: postgresql://fitscope:${POSTGRES_PASSWORD:?Run make secrets}@postgres:5432/fitscope
      FITSCOPE_BROKER_URL: redis://:${REDIS_PASSWORD:?Run make secrets}@redis:6379/0
      FITSCOPE_NOTIFY: ${FITSCOPE_NOTIFY:-}
      FITSCOPE_RETENTION_DAYS: ${FITSCOPE_RETENTION_DAYS:-}
      FITSCOPE_LOG_FORMAT: json
    ports: ["${FITSCOPE_PUBLISH:-127.0.0.1:8600}:8600"]
    volumes: ["server:/data"]
    networks: [workers, database]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, fitscope, health]
      interval: 30s
      timeout: 20s
      start_period: 1m

  cpu-worker:
    <<: [*fitscope, *worker]
    environment:
      <<: *worker-environment
      FITSCOPE_DEVICES: cpu
    volumes: ["cpu-worker:/data", "locks:/data/locks"]

  gpu-worker:
    <<: [*worker, *fitscope]
    profiles: [gpu]
    build:
      context: .
      args: {EXTRAS: "scripts,cuda"}
    environment:
      <<: *worker-environment
      FITSCOPE_DEVICES: gpu
    volumes: ["gpu-worker:/data", "locks:/data/locks"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # It keeps nothing: what it loses is queued again from the database.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Run make secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Run make secrets}
    networks: [workers]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 10s

  postgres:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitscope
      POSTGRES_DB: fitscope
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run make secrets}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fitscope]
      interval: 10s

networks:
  workers: {}
  # Scripts run on the workers, which cannot reach it.
  database: {internal: true}

volumes:
  server: {}
  cpu-worker: {}
  gpu-worker: {}
  # For both workers, so that neither's doctor runs beside the other's run.
  locks: {}
  postgres: {}
