# shellcheck shell=sh
# listen PORT...: accept connections on these ports until standard input ends, or for half a minute.
last=
for port; do
  shift
  set -- "$@" -l "0.0.0.0:$port"
  last=$port
done
timeout 30 systemd-socket-activate "$@" --accept /bin/true 2>/dev/null &
trap 'kill $! 2>/dev/null && wait $! || true' EXIT
while kill -0 $! && ! ss -Hltn "sport = :$last" | grep -q .; do sleep 0.02; done
kill -0 $!
echo listening
read -r _ || true
