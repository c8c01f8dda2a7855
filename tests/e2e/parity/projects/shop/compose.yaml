x-app: &app
  build:
    context: ./app
    args:
      - REGISTRY
  environment:
    DATABASE: host=db user=postgres dbname=shop
  secrets:
    - db_password

services:
  web:
    <<: *app
    restart: unless-stopped
    init: true
    ports:
      - 8000:8000
    networks: [default, backend]
    depends_on:
      migrate:
        condition: service_completed_successfully
      redis:
        condition: service_started

  worker:
    <<: *app
    command: php8.2 worker.php
    restart: always
    init: true
    deploy:
      replicas: 2
    networks: [backend]
    depends_on: [db, redis]

  migrate:
    <<: *app
    command: php8.2 migrate.php
    networks: [backend]
    depends_on:
      db:
        condition: service_healthy

  db:
    image: ${REGISTRY}/postgres
    restart: unless-stopped
    shm_size: 128mb
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD_FILE: /run/secrets/db_password
    secrets:
      - db_password
    volumes:
      - db-data:/var/lib/postgresql/data
    networks: [backend]
    healthcheck:
      test: ["CMD-SHELL", "pg_isready -h db -U postgres"]
      interval: 2s
      retries: 60

  redis:
    image: ${REGISTRY}/redis
    command: redis-server --protected-mode no --appendonly yes --appendfsync always
    restart: unless-stopped
    volumes:
      - redis-data:/data
    networks: [backend]

networks:
  backend:
    internal: true

volumes:
  db-data:
  redis-data:

secrets:
  db_password:
    file: ./db_password.txt
