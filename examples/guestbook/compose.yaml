# A web app built from source, a worker, a migration, a nightly job and Redis. See README.md.
name: guestbook

x-app: &app
  build: app
  image: guestbook/app

services:
  db:
    build: db
    volumes: [data:/data]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
    x-backup:
      check: test "$$(redis-cli get schema)" = 1

  migrate:
    <<: *app
    command: [migrate]
    depends_on:
      db: {condition: service_healthy}

  web:
    <<: *app
    command: [web]
    x-ports: [8080/http]
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:8080/health"]
    depends_on:
      migrate: {condition: service_completed_successfully}

  worker:
    <<: *app
    command: [worker]
    healthcheck:
      test: [CMD, redis-cli, -e, -h, db, ping]
    depends_on:
      migrate: {condition: service_completed_successfully}

jobs:
  trim:
    <<: *app
    command: [trim]
    triggers:
      schedule: ["0 4 * * *"]

volumes:
  data:
