# A lab's server. Put the two passwords, and any HHODMD_* settings, in .env: see docs/operations.md.
name: hhodmd

x-hhodmd: &hhodmd
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: .env, required: false}
  environment:
    HHODMD_DATA_DIR: /data
    HHODMD_DATABASE_URL: postgresql://hhodmd:${POSTGRES_PASSWORD:?put a random hex string in .env}@postgres:5432/hhodmd
    HHODMD_BROKER_URL: redis://:${REDIS_PASSWORD:?put a random hex string in .env}@redis:6379/0
  volumes:
    - data:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-checked: &checked
  interval: 15s
  timeout: 15s
  retries: 4
  start_period: 60s

services:
  api:
    <<: *hhodmd
    command: [hhodmd, api, --host, 0.0.0.0, --port, "8765"]
    ports:
      - 127.0.0.1:8765:8765 # for a TLS proxy on this host
    healthcheck:
      <<: *checked
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get('http://127.0.0.1:8765/readyz', trust_env=False).raise_for_status()

  worker:
    <<: *hhodmd
    command: [hhodmd, worker]
    healthcheck:
      <<: *checked
      test: [CMD, hhodmd, worker, --check]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -p, "5432"]
    environment:
      POSTGRES_USER: hhodmd
      POSTGRES_DB: hhodmd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a random hex string in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      # Over TCP: while the image sets the database up, it answers on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, hhodmd]

  redis:
    image: redis:8
    restart: unless-stopped
    # It saves nothing: the queue is in the database, and a message only wakes a worker.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?put a random hex string in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, redis-cli -h 127.0.0.1 -p 6379 ping | grep -q PONG]

volumes:
  data:
  database:
