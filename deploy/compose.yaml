name: dozhim

x-dozhim: &dozhim
  image: dozhim
  pull_policy: never
  env_file: .env
  environment:
    DATABASE_URL: postgres://dozhim:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/dozhim
    REDIS_URL: redis://redis:6379/0
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  migrate:
    <<: *dozhim
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: dozhim migrate --no-input
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *dozhim
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *dozhim
    command: celery --app=billing_project.celery --quiet worker --queues=customers,gateways,messages --concurrency=8
    # Long enough for a call to a gateway to be answered and recorded.
    stop_grace_period: 3m

  beat:
    <<: *dozhim
    command: celery --app=billing_project.celery --quiet beat --schedule=/tmp/beat-schedule

  watchdog:
    <<: *dozhim
    command: dozhim watch_billing
    volumes: ["watchdog:/var/lib/dozhim"]
    # It waits for migrate to start, not to succeed: a failed upgrade is something to tell staff about.
    depends_on:
      migrate: {condition: service_started}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: dozhim
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=icu --icu-locale=ru-RU
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      # Over TCP, which the image opens only once it has finished setting up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dozhim]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    # It carries only wake-up calls, so nothing is saved.
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  postgres:
  watchdog:
