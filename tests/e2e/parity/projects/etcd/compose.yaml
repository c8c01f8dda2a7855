x-member: &member
  image: ${REGISTRY}/etcd
  restart: always
  environment:
    ETCD_DATA_DIR: /data/etcd
    ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
    ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
    ETCD_INITIAL_CLUSTER: etcd1=http://etcd1:2380,etcd2=http://etcd2:2380,etcd3=http://etcd3:2380
    ETCD_QUOTA_BACKEND_BYTES: ${QUOTA:-100000000}
  # The check passes only with quorum, so no member is healthy alone.
  healthcheck:
    test: ["CMD", "etcdctl", "endpoint", "health"]
    interval: 10s
    timeout: 10s
    retries: 6

services:
  etcd1:
    <<: *member
    command: etcd --name etcd1 --initial-advertise-peer-urls http://etcd1:2380 --advertise-client-urls http://etcd1:2379
    ports: ["12379:2379"]
    volumes: ["etcd1:/data"]

  etcd2:
    <<: *member
    command: etcd --name etcd2 --initial-advertise-peer-urls http://etcd2:2380 --advertise-client-urls http://etcd2:2379
    ports: ["22379:2379"]
    volumes: ["etcd2:/data"]

  etcd3:
    <<: *member
    command: etcd --name etcd3 --initial-advertise-peer-urls http://etcd3:2380 --advertise-client-urls http://etcd3:2379
    ports: ["32379:2379"]
    volumes: ["etcd3:/data"]

volumes:
  etcd1:
  etcd2:
  etcd3:
