# shellcheck shell=sh
# stand-in-unit start PORT SERVER ROLE | stop PORT: the commands of the transient unit kubejet-stand-in.
# It passes new connections to 127.0.0.1:PORT on to SERVER, until it stops.
# On a control plane it takes no more once a program listens on PORT anew.
set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/systemd:/lib/systemd
port=$2 forwarder=127.0.0.1:10247 mark=/run/kubejet-redirected
has() { command -v "$1" >/dev/null; }
rule() { iptables -w -t nat "$1" OUTPUT -d 127.0.0.1 -p tcp --dport "$port" -j DNAT --to-destination $forwarder; }

redirect() {
  : >$mark
  if has iptables; then
    rule -I
  else
    nft "add table ip kubejet-stand-in; add chain ip kubejet-stand-in output { type nat hook output priority -101; };
      add rule ip kubejet-stand-in output ip daddr 127.0.0.1 tcp dport $port dnat to $forwarder"
  fi
}

# With nft the empty chain stays, since the kernel translates the open connections only while it has one.
lift() {
  [ -e $mark ] || return 0
  if has iptables; then rule -D; else nft flush chain ip kubejet-stand-in output; fi || true
  rm -f $mark
}

# listener prints the inode of the socket that listens on PORT, if one does.
listener() {
  socket=$(ss -Hltne "sport = :$port")
  socket=${socket#* ino:}
  echo "${socket%% *}"
}

forwarder_listens() { [ -n "$(ss -Hltn "sport = :${forwarder#*:}")" ]; }

# A new API server dials itself on this port as it starts, so the redirect must be gone by then.
lift_for_new_listener() {
  while now=$(listener) && { [ -z "$now" ] || [ "$now" = "$1" ]; }; do sleep 0.2; done
  lift
}

start() {
  program=$(command -v systemd-socket-proxyd)
  ! forwarder_listens || exit 1
  [ "$2" = worker ] || old=$(listener)
  systemd-socket-activate -l $forwarder "$program" "$1" &
  until forwarder_listens; do kill -0 $! && sleep 0.02 || exit 1; done
  redirect
  if [ "$2" != worker ]; then lift_for_new_listener "$old" & fi
}

case $1 in
  start) start "$3" "$4" ;;
  stop)
    lift
    has iptables || nft delete table ip kubejet-stand-in || true
    rm -f "$0"
    ;;
esac
