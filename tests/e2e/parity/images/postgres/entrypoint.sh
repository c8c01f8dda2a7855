#!/bin/sh
# Sets a new database up on a server that has no network. A set-up that is cut short is not redone.
set -e
if [ "$(id -u)" = 0 ]; then
  mkdir -p /var/run/postgresql
  chown postgres "$PGDATA" /var/run/postgresql
  exec su postgres -c "PATH=$PATH exec sh /entrypoint.sh $*"
fi
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  initdb --no-sync --pwfile="$POSTGRES_PASSWORD_FILE"
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  pg_ctl --options="-c listen_addresses=''" start
  psql --command="CREATE DATABASE $POSTGRES_DB"
  pg_ctl stop
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
fi
exec "$@"
