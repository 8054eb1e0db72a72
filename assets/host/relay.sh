# shellcheck shell=sh
# relay VERB TOKEN ARG...: hold blobs for the other hosts of this run. TOKEN names their folder, and is the secret in their URLs.
#   begin ADDRESS:PORT          start the unit of relay-unit.sh, whose text is on standard input
#   reach ADDRESS:PORT          succeed if that host's unit answers
#   take DIGEST ROOM            keep the blob on standard input
#   copy DIGEST ROOM FROM       keep the blob that the host at ADDRESS:PORT has
#   drop HEX...                 delete those blobs
#   end                         stop the unit, which deletes all
# It exits with 71 if the disk is too full, and with 72 if the blob does not arrive whole.
. ./lib.sh
verb=$1 token=$2
shift 2
unit=kubejet-relay

# get FROM NAME FILE [OPTION...] keeps the token off the command line.
get() (
  from=$1 name=$2 file=$3
  shift 3
  printf 'url = "http://%s/%s/%s"\n' "$from" "$token" "$name" |
    curl -q -K - -gfsS --noproxy '*' --connect-timeout 2 --speed-limit 10000 --speed-time 20 -o "$file" "$@"
)

# reach gives up soon, since a Service may have that port and never answer.
reach() { get "$1" here /dev/null -m 3; }

begin() {
  systemctl stop $unit 2>/dev/null || true
  # The unit lives as long as the process that holds this run's lock.
  read -r holder </run/kubejet.lock
  [ "$(readlink "/proc/$holder/fd/9")" = /run/kubejet.lock ]
  cat >/run/$unit.sh
  rm -rf "$relay"
  mkdir -m 711 "$relay"
  mkdir "$relay/$token"
  : >"$relay/$token/here"
  systemd-run -q --unit $unit --collect -p MemoryMax=512M -p TasksMax=128 -p "ExecStopPost=/bin/rm -rf $relay /run/$unit.sh" \
    /bin/sh /run/$unit.sh serve "$relay" "$1" "$holder"
  deadline=$(($(date +%s) + 5))
  until reach "$1" 2>/dev/null; do
    [ "$(date +%s)" -lt $deadline ] && systemctl -q is-active $unit || return 1
    sleep 0.05
  done
}

# keep_blob DIGEST ROOM COMMAND... keeps what the command writes to the file part. It needs ROOM bytes beyond a fifth of the disk: at 15% the kubelet evicts pods.
keep_blob() {
  cd "$relay/$token" || exit
  digest=$1 room=$2 part=${1#*:}.part
  shift 2
  read -r free all block <<END
$(stat -f -c '%a %b %S' .)
END
  [ $((free * block - room)) -gt $((all * block / 5)) ] || exit 71
  if ! "$@" "$part" || [ "$(checksum_of "${digest%%:*}" "$part")" != "${digest#*:}" ]; then
    rm -f "$part"
    exit 72
  fi
  mv "$part" "${digest#*:}"
}

save() { cat >"$1"; }

case $verb in
  begin) begin "$1" ;;
  reach) reach "$1" ;;
  take) keep_blob "$1" "$2" save ;;
  copy) keep_blob "$1" "$2" get "$3" "${1#*:}" ;;
  drop) cd "$relay/$token" && rm -f "$@" ;;
  end) systemctl stop $unit 2>/dev/null || rm -rf "$relay" /run/$unit.sh ;;
esac
