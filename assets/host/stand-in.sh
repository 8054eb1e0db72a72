# shellcheck shell=sh
# stand-in VERB PORT [ROLE SERVER...]: have another API server answer the clients that dial 127.0.0.1:PORT on this host.
#   begin      start the unit of stand-in-unit.sh, whose text is on standard input, with one of the servers, and print a line if it works
#   end        stop that unit, which sends its clients back to the host's own port
#   hand-over  the same, but fail if nothing listens there within five seconds
verb=$1 port=$2
shift 2
unit=kubejet-stand-in

stop() { systemctl stop $unit 2>/dev/null || true; }

# is_fit SERVER: it is ready, and its certificate has the name that the clients dial.
is_fit() {
  curl -q -gfs --noproxy '*' --connect-timeout 1 -m 3 -o /dev/null --cacert /etc/kubernetes/pki/ca.crt --connect-to "::$1" "https://127.0.0.1:$port/readyz"
}

begin() {
  role=$1
  shift
  # One that runs has the clients already.
  if systemctl -q is-active $unit; then echo running && return; fi
  for server; do
    is_fit "$server" || continue
    cat >/run/$unit.sh
    # systemd takes the redirect away however the unit ends, and ends it by itself if kubejet is killed.
    systemd-run -q --unit $unit --collect -p Type=forking -p RuntimeMaxSec=300 -p GuessMainPID=no -p "ExecStopPost=/bin/sh /run/$unit.sh stop $port" \
      /bin/sh /run/$unit.sh start "$port" "$server" "$role" || return 0
    # A firewall that drops the redirected connections would keep the clients waiting.
    if is_fit "127.0.0.1:$port"; then echo "$server"; else stop; fi
    return
  done
}

await_listener() {
  for _ in $(seq 35); do
    [ -z "$(ss -Hltn "sport = :$port")" ] || return 0
    sleep 0.15
  done
  echo "nothing listens on port $port" >&2
  return 1
}

case $verb in
  begin) begin "$@" ;;
  end) stop ;;
  hand-over) await_listener && stop ;;
esac
