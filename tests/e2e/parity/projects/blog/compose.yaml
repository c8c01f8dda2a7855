version: "3.8"

services:
  nginx:
    image: ${REGISTRY}/nginx
    restart: unless-stopped
    ports:
      - "8080:80"
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf
      - ./html:/var/www/html
      - uploads:/var/www/uploads:ro
    depends_on:
      - php

  php:
    image: ${REGISTRY}/php
    container_name: php
    restart: unless-stopped
    env_file: .env
    volumes:
      - ./html:/var/www/html
      - uploads:/var/www/uploads
    command: sh -c "chown www-data /var/www/uploads && exec php-fpm8.2"
    links:
      - db:mysql

  db:
    image: ${REGISTRY}/mariadb
    container_name: blog-db
    restart: always
    environment:
      - MARIADB_DATABASE=blog
      - MARIADB_USER=blog
      - MARIADB_PASSWORD=${DB_PASSWORD}
    volumes:
      - ./data:/var/lib/mysql
      - ./db:/docker-entrypoint-initdb.d

volumes:
  uploads:
