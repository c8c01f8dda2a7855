FROM guestbook/base
WORKDIR /data
CMD ["redis-server", "--appendonly", "yes", "--appendfsync", "always", "--protected-mode", "no"]
