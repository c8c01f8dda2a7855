#!/bin/sh
# Sets a new database up on a server that has no network. A set-up that is cut short is not redone.
set -e
if [ ! -d /var/lib/mysql/mysql ]; then
  mariadb-install-db --skip-test-db --basedir=/usr
  mariadbd --skip-networking &
  until mariadb -e 'SELECT 1' >/dev/null 2>&1; do sleep 0.2; done
  mariadb -e "CREATE DATABASE $MARIADB_DATABASE;
    GRANT ALL ON $MARIADB_DATABASE.* TO $MARIADB_USER IDENTIFIED BY '$MARIADB_PASSWORD'"
  cat /docker-entrypoint-initdb.d/*.sql | mariadb "$MARIADB_DATABASE"
  mariadb -e SHUTDOWN
  wait
fi
exec "$@"
