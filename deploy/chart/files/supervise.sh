#!/bin/sh
# Restarts a program inside its container. A container that exited would take the pod out of its Service.
trap 'stopping=1; kill -TERM "$child" 2>/dev/null' TERM INT
pause=0
until [ "$stopping" ]; do
  started=$(date +%s)
  (sleep "$pause" && exec "$@") &
  child=$!
  wait "$child"
  status=$?
  [ "$stopping" ] && break
  if [ $(($(date +%s) - started - pause)) -gt 60 ]; then pause=0; elif [ "$pause" -lt 10 ]; then pause=$((pause + 1)); fi
  echo "{\"level\":\"error\",\"time\":\"$(date -u +%FT%TZ)\",\"name\":\"$0\",\"status\":$status,\"msg\":\"exited; starting again in $pause s\"}"
done
wait
