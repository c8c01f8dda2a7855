# Sets as many keys as Docker 20.10 can honour in the lab.
x-idle: &idle
  image: ${REGISTRY}/busybox
  restart: always
  init: true
  command: sleep 1d

services:
  full:
    image: ${REGISTRY}/echo:v1
    container_name: the-full-one
    hostname: box
    domainname: example.test
    entrypoint: [sh, -c]
    command:
      - trap 'echo SIGUSR1 >>/data/stops; exit' USR1; echo-server & wait
    restart: unless-stopped
    user: "65534:65534"
    group_add: [root, 44]
    working_dir: /tmp
    init: true
    tty: true
    stdin_open: true
    read_only: true
    pull_policy: missing
    env_file:
      - full.env
      - {path: missing.env, required: false}
    environment:
      RELEASE: ${RELEASE:-1}
      OVERRIDDEN: by the service
      EMPTY: ""
      DOLLAR: $$5
      UNSET:
    labels:
      example.plain: text
      example.empty: ""
    label_file: full.labels
    logging:
      driver: json-file
      options: {max-size: 1m, max-file: "2"}
    healthcheck:
      test: echo-server --check
      interval: 3s
      timeout: 20s
      retries: 20
      start_period: 5s
    stop_signal: SIGUSR1
    stop_grace_period: 25s
    post_start:
      - command: sh -c 'echo "$$(id -u) $$PWD $$WORD" >/data/post_start'
        user: root
        working_dir: /etc
        environment: [WORD=hello]
      - command: sh -c 'touch /data/stops; chmod a+w /data /data/stops /anonymous'
        user: root
    pre_stop:
      - command: sh -c 'echo pre_stop >>/data/stops'
    cpus: 1.5
    cpu_shares: 512
    cpuset: "0"
    mem_limit: 200m
    mem_reservation: 20m
    memswap_limit: 300m
    mem_swappiness: 10
    oom_score_adj: 300
    pids_limit: 200
    shm_size: 32m
    ulimits:
      nproc: 2000
      nofile: {soft: 1000, hard: 2000}
    cap_drop: [ALL]
    cap_add: [FOWNER, NET_ADMIN]
    security_opt: ["no-new-privileges:true"]
    sysctls:
      net.core.somaxconn: 777
    devices: ["/dev/zero:/dev/nothing:r"]
    device_cgroup_rules: ["c 1:7 r"]
    ipc: shareable
    cgroup: private
    runtime: runc
    dns_search: [corp.test]
    dns_opt: ["attempts:1"]
    extra_hosts:
      - "printer=198.18.0.200"
      - "printer6:::1"
      - "host.docker.internal:host-gateway"
    networks:
      default:
        aliases: [front-door]
      back:
    expose: [3000, 3001/udp]
    ports:
      - 8081:8080
      - 8081:8080/udp
      - 127.0.0.1:8082:8080
    tmpfs:
      - /scratch
      - /small:size=1m,mode=700,uid=65534
    volumes:
      - data:/data
      - /anonymous
      - ./site:/site:ro
      - /etc/hostname:/host-name:ro
      - {type: volume, source: copied, target: /root, read_only: true}
      - {type: tmpfs, target: /long, tmpfs: {size: 2m, mode: 0750}}
      - {type: tmpfs, target: /long-plain}
    configs:
      - from_file
    secrets:
      - {source: from_file, target: renamed}

  # What a container gets when its file says nothing.
  plain:
    <<: *idle
    scale: 2

  files:
    <<: *idle
    configs:
      - {source: inline, target: /etc/inline.conf, uid: "33", gid: "44", mode: 0440}
    secrets:
      - from_variable
      - {source: from_variable, target: /etc/token, uid: "33", mode: 0400}
    command: sh -c "trap 'echo dependent >>/data/stops; exit' TERM; sleep 1d & wait"
    depends_on: [full]
    volumes:
      - data:/data
      - copied:/etc-copy
      - {type: volume, source: uncopied, target: /root, volume: {nocopy: true}}

  quota:
    <<: *idle
    cpu_period: 50000
    cpu_quota: 25000
    uts: host
    pid: host
    userns_mode: host
    dns: 198.18.0.1
    logging: {driver: none}
    healthcheck: {disable: true}
    deploy:
      resources:
        limits: {memory: 50m, pids: 50}
        reservations: {memory: 10m}

  apart:
    <<: *idle
    networks: [back]
    links: ["full:linked"]

  offline:
    <<: *idle
    network_mode: none

  debug:
    <<: *idle
    profiles: [debug]

  spare:
    <<: *idle
    deploy: {replicas: 0}

networks:
  back:

volumes:
  data:
    labels: {example.backup: daily}
  copied:
    name: a-fixed-name
  uncopied:

configs:
  from_file: {file: ./site/index.html}
  inline:
    content: release=${RELEASE:-1}

secrets:
  from_file: {file: ./secret.txt}
  from_variable: {environment: TOKEN}
