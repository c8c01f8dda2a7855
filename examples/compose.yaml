# Three replicas behind every machine's ingress. tools/demo deploys this in the lab.
name: demo

services:
  web:
    image: ${REGISTRY:?set it to the registry's address, which uc-lab status shows}/echo:v1
    deploy:
      replicas: 3
    healthcheck:
      test: ["CMD", "echo-server", "--check"]
      interval: 5s
    x-ports:
      # Also published as web.CLUSTER_DOMAIN, which is web.lab.test in the lab.
      - hello.example.com:8080/http
