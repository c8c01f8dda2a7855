services:
  traefik:
    image: ${REGISTRY}/traefik
    restart: unless-stopped
    command:
      - --providers.docker=true
      - --providers.docker.exposedbydefault=false
      - --entrypoints.web.address=:80
      - --global.checknewversion=false
    ports:
      - "80:80"
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock:ro

  app:
    image: ${REGISTRY}/echo:${TAG:-v1}
    restart: unless-stopped
    deploy:
      replicas: 2
    labels:
      - traefik.enable=true
      - traefik.http.routers.app.rule=Host(`app.example.test`)

  # Traefik takes the port from `expose`, and the default hostname from Compose's labels.
  docs:
    image: ${REGISTRY}/busybox
    restart: unless-stopped
    init: true
    command: httpd -f -p 3000 -h /srv
    # Compose replaces a container for a changed variable, but not for a changed config.
    environment:
      TAG: ${TAG:-v1}
    expose:
      - 3000
    configs:
      - source: page
        target: /srv/index.html
    labels:
      traefik.enable: "true"

  haproxy:
    image: ${REGISTRY}/haproxy
    restart: unless-stopped
    ports:
      - "8404:8404"
    volumes:
      - ./haproxy.cfg:/etc/haproxy.cfg:ro
    depends_on:
      - app

configs:
  page:
    content: The manual of ${TAG:-v1}
