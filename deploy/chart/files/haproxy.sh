#!/bin/sh
# Starts HAProxy from files that the agent has finished, and turns either stop signal into a soft stop.
state=/var/lib/hawser
# A soft stop also closes the sockets of authentication and other inner hops, which a kept-alive client's next request
# may need. So first each response ends its connection, until the workers say only `unused`, or for 80 s.
# shellcheck disable=SC2329 # The trap calls it.
stop() {
  trap '' TERM USR1
  touch "$state/stopping"
  for _ in $(seq 80); do
    rm -f "$state/in-use" "$state/unused"
    sleep 1
    [ -e "$state/unused" ] && [ ! -e "$state/in-use" ] && break
    kill -0 "$master" 2>/dev/null || break
  done
  kill -USR1 "$master"
}
trap 'exit 0' TERM USR1
rm -f "$state/stopping"
until [ -f "$state/haproxy.cfg" ] && [ ! -e "$state/untried" ]; do sleep 0.1; done
"$@" &
master=$!
trap stop TERM USR1
while kill -0 "$master" 2>/dev/null; do wait "$master"; status=$?; done
exit "${status:-1}"
