#!/bin/sh
# POST leaves an entry for the worker, and GET lists those that it has taken in.
if [ "$REQUEST_METHOD" = POST ]; then
  page=$(head -c "${CONTENT_LENGTH:-0}" | redis-cli -e -h db -x rpush inbox >/dev/null && echo Thanks)
else
  page=$(echo Guestbook && redis-cli -e -h db lrange entries 0 -1)
fi || printf 'Status: 503 Service Unavailable\r\n'
printf 'Content-Type: text/plain\r\n\r\n%s\n' "$page"
