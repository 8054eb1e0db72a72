# shellcheck shell=sh
# Functions that the host scripts share. Every script runs as root under `set -eu`.
state=/var/lib/kubejet relay=/var/lib/kubejet-relay
. ./runtime.sh
# The first line of a file that kubejet writes for another tool to read.
# shellcheck disable=SC2034 # The scripts use it.
own_mark='# Written by kubejet.'

set_stage() {
  printf '%s\n' "$1" >"$state/.stage"
  sync "$state/.stage"
  mv -f "$state/.stage" "$state/stage"
}

# claim starts kubejet's records on a host, and notes whether a container runtime was there first.
claim() {
  [ ! -e "$state/format" ] || return 0
  (umask 077 && mkdir -p "$state/owed" "$state/owned" "$state/programs" "$state/rendered" "$state/incoming" "$state/turns")
  if command -v containerd >/dev/null || command -v dockerd >/dev/null; then : >"$state/shared-runtime"; fi
  echo 1 >"$state/format"
  sync "$state/format"
}

# take_turn NAME waits for a script of a killed run that still works on the same thing. It lasts until the next call.
take_turn() {
  exec 8>>"$state/turns/$1"
  flock 8
}

# set_pending NAME...: record, before a change, what has to succeed after it.
set_pending() {
  for pending; do : >"$state/owed/$pending"; done
  sync "$state/owed"
}

# keep PART PATH: note how PATH is before PART changes it, for a rollback and for the day the node is removed.
# The first copy wins, so that a rollback after an interrupted run goes to the last state that worked.
keep() {
  [ -d "$state/previous/$1/files" ] || mkdir -p "$state/previous/$1/files"
  if [ -e "$state/previous/$1/files$2" ] || has_line "$state/previous/$1/absent" "$2"; then
    :
  elif [ -e "$2" ]; then
    cp -a --parents "$2" "$state/previous/$1/files"
  else
    printf '%s\n' "$2" >>"$state/previous/$1/absent"
  fi
  case $2 in "$state"/*) return ;; esac
  has_line "$state/owned/$1" "$2" && return
  # Kubespray's files go with the node, so there is nothing to put back.
  if [ -e "$2" ] && [ ! -e "$state/kubespray-host" ] && ! grep -qsxF -e "$2" "$state"/owned/*; then
    mkdir -p "$state/original${2%/*}"
    cp -a --parents "$2" "$state/original"
  fi
  printf '%s\n' "$2" >>"$state/owned/$1"
}

# has_line FILE LINE starts no program, which counts for an archive of twenty files.
has_line() {
  [ -e "$1" ] || return 1
  while IFS= read -r each_line; do [ "$each_line" != "$2" ] || return 0; done <"$1"
  return 1
}

# place FROM TO: move a file into place so that a reader sees the old one or the whole new one.
# The temporary name is one that neither the kubelet nor containerd picks up.
place() {
  beside=${2%/*}/.${2##*/}.kubejet
  [ -d "${2%/*}" ] || mkdir -p "${2%/*}"
  # fapolicyd remembers a file by its inode, under the path at which it first saw it, and would judge a moved program by that.
  if [ -e /run/fapolicyd ]; then
    cp -pPT --remove-destination "$1" "$beside"
    rm "$1"
  else
    mv -fT "$1" "$beside"
  fi
  sync "$beside"
  mv -fT "$beside" "$2"
  # restorecon may not use the files that the locks hold open, and each would be a denial in the audit log.
  if [ -e /sys/fs/selinux/enforce ] && command -v restorecon >/dev/null; then restorecon -F "$2" 7>&- 8>&-; fi
}

# set_hosts_entry LINE: make LINE kubejet's one line in /etc/hosts, or with an empty one take it out.
# The file is written in place, since it may be a mount.
set_hosts_entry() {
  [ -n "$1" ] || grep -qs ' # kubejet$' /etc/hosts || return 0
  others=$(grep -v ' # kubejet$' /etc/hosts) || true
  printf '%s\n' "$others" ${1:+"$1 # kubejet"} >/etc/hosts
  sync /etc/hosts
}

# firewalld_entries [--permanent] prints one line for each thing that firewalld allows or forbids.
firewalld_entries() (
  set -f
  firewall-cmd "$@" --direct --get-all-rules 2>/dev/null || true
  { firewall-cmd "$@" --list-all-zones && firewall-cmd "$@" --list-all-policies; } 2>/dev/null | while read -r key values; do
    case $key in
      interfaces: | rich | '') ;;
      *:) for value in $values; do echo "$owner, $key $value"; done ;;
      rule | port=*) echo "$owner, $key $values" ;;
      *) owner=$key ;;
    esac
  done
)

# firewalld_unsaved prints what a reload would forget.
firewalld_unsaved() { firewalld_entries | grep -vxF -e "$(firewalld_entries --permanent)" || true; }

# mirror_curl CA CLIENT ARG... runs curl with the config on standard input. CA and CLIENT are PEM text, or empty.
mirror_curl() (
  ca=$1 client=$2
  shift 2
  [ -n "$ca$client" ] || exec curl -q -K - "$@"
  # This folder is in memory, so that the key reaches no disk.
  pems=$(mktemp -d -p /dev/shm)
  trap 'rm -rf "$pems"' EXIT
  if [ -n "$ca" ]; then printf '%s\n' "$ca" >"$pems/ca" && set -- "$@" --cacert "$pems/ca"; fi
  if [ -n "$client" ]; then printf '%s\n' "$client" >"$pems/client" && set -- "$@" --cert "$pems/client"; fi
  curl -q -K - "$@"
)

# checksum_of ALGORITHM FILE prints the hex. OpenSSL uses the processor's SHA instructions, which older coreutils do not.
checksum_of() {
  sum=$(openssl dgst -r "-$1" <"$2" 2>/dev/null || "${1}sum" <"$2")
  echo "${sum%% *}"
}

# drop_stale_relay deletes the blobs that a power cut has left.
drop_stale_relay() { [ ! -e $relay ] || [ -e /run/kubejet-relay.sh ] || rm -rf $relay; }

# pack_files prints a tar of those paths on standard input that are files.
pack_files() {
  sort -u | while IFS= read -r path; do
    [ ! -f "$path" ] || printf '%s\n' "$path"
  done | tar -cPhf - --hard-dereference -T - 2>/dev/null
}

# stamps RECEIPT... prints what changes whenever one of an installed program's files does.
stamps() {
  for receipt; do
    shift
    { read -r _ && while read -r _ _ path; do set -- "$@" "$path"; done; } <"$receipt"
  done
  stat -c '%i %s %a %y %z' "$@" 2>&1 || true
}

# await_kubeadm waits for a kubeadm that an interrupted run left working.
await_kubeadm() {
  while systemctl show -p ActiveState kubejet-kubeadm | grep -qE '=(de)?activating'; do sleep 0.2; done
}

# lasting_kubeadm BIN_DIR ARG...: run kubeadm as a unit, so that it outlives a dropped connection.
lasting_kubeadm() {
  bin_dir=$1
  shift
  # shellcheck disable=SC2016 # The unit's shell expands it.
  systemd-run -q --unit kubejet-kubeadm --collect -p Type=oneshot --setenv "PATH=$bin_dir:$PATH" \
    /bin/sh -c 'exec "$@" >/var/lib/kubejet/kubeadm.log 2>&1' sh "$bin_dir/kubeadm" "$@" 2>"$state/kubeadm.err" && return
  cat "$state/kubeadm.err" "$state/kubeadm.log" >&2
  return 1
}

# take_config saves standard input as $config until the script ends. It is in memory, since it may hold a token.
take_config() {
  config=$(mktemp /run/kubejet-config.XXXXXX)
  trap 'rm -f "$config"' EXIT
  cat >"$config"
}

# ask_etcd ENDPOINT ARG... runs the etcdctl of the host or, with kubeadm's etcd, of its container.
ask_etcd() (
  if [ -e "$state/host-etcd" ]; then
    pair=$(sed -n 's/^ETCDCTL_CERT=//p' /etc/etcd.env 2>/dev/null) || true
    pair=${pair:-/etc/ssl/etcd/ssl/node.pem}
    exec etcdctl --cacert /etc/ssl/etcd/ssl/ca.pem --cert "$pair" --key "${pair%.pem}-key.pem" --endpoints "$@"
  fi
  pki=/etc/kubernetes/pki/etcd
  cri exec "$(newest running etcd)" etcdctl --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key --endpoints "$@"
)

# patience is the seconds for a question of health. A busy server that is taken for a dead one would be restarted, and one that is down refuses at once.
patience=12

# own_api HOST:PORT prints where to ask this host's own API server or proxy. A stand-in answers only on 127.0.0.1.
own_api() { if [ -e /run/kubejet-redirected ] && [ "${1%:*}" = 127.0.0.1 ]; then echo "127.0.0.2:${1##*:}"; else echo "$1"; fi; }

# api_login is a control plane's certificate and key that any API server of the cluster accepts.
api_login=/etc/kubernetes/pki/apiserver-kubelet-client

# ask_health ARG... prints each URL with its status. It asks up to three times while one says that it is unwell, so that no plan rests on one bad moment.
# A server that has needed seconds to say so is past a moment.
ask_health() {
  asked=$(date +%s)
  for _ in 1 2 3; do
    answers=$(curl -q -gsk --noproxy '*' -m "$patience" -w '%{url_effective} %{http_code}\n' "$@") || true
    printf '%s\n' "$answers"
    case $answers in
      *'"reason":"'[A-Z]*) return ;;
      # This API server answers no anonymous client.
      *'/readyz 401'*) [ "$1" != --cert ] && [ -e $api_login.key ] && set -- --cert $api_login.crt --key $api_login.key "$@" && continue || return 0 ;;
      *' 5'[0-9][0-9]*) sleep 0.3 ;;
      *) return ;;
    esac
    [ $(($(date +%s) - asked)) -lt 2 ] || return 0
  done
}

# renew_all KUBEADM ARG... renews a control plane's certificates, and root's copy of admin.conf with them.
renew_all() {
  kubeadm=$1
  shift
  ca=$(grep certificate-authority-data /etc/kubernetes/admin.conf)
  "$kubeadm" certs renew all "$@"
  refresh_roots_copy /etc/kubernetes/admin.conf "$ca"
  sync -f /etc/kubernetes
}

# refresh_roots_copy FILE CA_LINE replaces root's kubeconfig, if that is a copy of an admin.conf with this CA.
refresh_roots_copy() {
  copy=/root/.kube/config
  if [ ! -L $copy ] && [ "$(grep -s certificate-authority-data $copy)" = "$2" ] && grep -qs 'name: kubernetes-admin$' $copy; then
    cp "$1" $copy
  fi
}

# need_room DIR BYTES fails unless that much can be written with a tenth of the disk, or a gigabyte, to spare. A full disk stops etcd.
need_room() {
  # shellcheck disable=SC2046 # They are numbers.
  set -- "$1" "$2" $(stat -f -c '%a %b %S' "$1")
  spare=$(($4 * $5 / 10 < 1 << 30 ? $4 * $5 / 10 : 1 << 30))
  [ $(($3 * $5)) -lt $(($2 + spare)) ] || return 0
  echo "$1 has $(($3 * $5 >> 20)) MB free, and this needs $((($2 + spare >> 20) + 1)) MB" >&2
  return 1
}

# A timer's run counts as failed until it has ended well. systemd would forget a failure at the next boot.
begin_timer() { mkdir -p "$state/failed" && : >"$state/failed/$1"; }
end_timer() { rm -f "$state/failed/$1"; }

# record_etcd REVISION:UID notes which etcd is the cluster's. A link is written in one step, and needs no room on the disk.
record_etcd() { ln -sfn "$1" "$state/etcd-record"; }

# is_cluster_data ENDPOINT REVISION fails if the member's data is empty, older than the record, or another cluster's. It notes what it finds good.
is_cluster_data() {
  recorded=$(readlink "$state/etcd-record") || recorded=0:
  uid=$(ask_etcd "$1" get /registry/namespaces/kube-system --print-value-only | grep -aoE '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}' | head -n 1)
  if ! ask_etcd "$1" get /registry/configmaps/kube-system/kubeadm-config --keys-only | grep -q .; then
    echo "the data of etcd at $1 holds no cluster" >&2
  elif [ -n "$uid" ] && [ -n "${recorded#*:}" ] && [ "$uid" != "${recorded#*:}" ]; then
    echo "the data of etcd at $1 is another cluster's" >&2
  elif [ "$2" -lt "${recorded%%:*}" ]; then
    echo "the data of etcd at $1 is older than it was" >&2
  else
    record_etcd "$2:$uid"
    return 0
  fi
  return 1
}

# save_snapshot DATA_DIR FILE takes a snapshot from a member that has a quorum and the cluster's data: this host's, or another that its API server dials.
save_snapshot() (
  umask 077
  servers=$(sed -n 's/^ *- --etcd-servers=//p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null | tr , ' ')
  [ ! -d "$1/member" ] || servers="https://127.0.0.1:2379 $servers"
  # The container sees only etcd's own folder.
  [ -e "$state/host-etcd" ] && taken=$state/incoming/snapshot.db || taken=$1/kubejet-snapshot.db
  trap 'rm -f "$taken" "$taken.part"' EXIT
  field() { printf '%s\n' "$status" | sed -n "s/^\"$1\" : //p" | head -n 1; }
  for server in $servers; do
    # A member with an alarm is not healthy, and still answers a read. One that is cut off does not.
    ask_etcd "$server" get /kubejet >&2 || continue
    status=$(ask_etcd "$server" endpoint status -w fields) || continue
    is_cluster_data "$server" "$(field Revision)" || continue
    need_room "${taken%/*}" "$(field DBSize)"
    need_room "${2%/*}" "$(field DBSize)"
    ask_etcd "$server" --command-timeout 15m snapshot save "$taken" >&2 || continue
    # It ends with the checksum of all before.
    sum=$(head -c -32 "$taken" | sha256sum)
    [ "${sum%% *}" = "$(tail -c 32 "$taken" | od -An -vtx1 | tr -d ' \n')" ] || continue
    chmod 600 "$taken"
    place "$taken" "$2"
    return
  done
  echo "no member of etcd with a quorum and the cluster's data gave a snapshot" >&2
  return 1
)

# processes prints the command lines of the kubelet and the control plane, with tabs between their words. A pod's own etcd has another network.
processes() {
  grep -lsxE 'kubelet|kube-(apiserver|controller|scheduler)|etcd' /proc/[0-9]*/comm | while read -r name; do
    # shellcheck disable=SC3013 # dash and bash both have -ef.
    if [ "${name%/*}/ns/net" -ef /proc/self/ns/net ]; then tr '\0\n' '\t ' <"${name%/*}/cmdline" && echo; fi 2>/dev/null || true
  done
}

# mounts_under DIR prints the mount points below DIR, the last mounted first, with odd characters as \NNN.
# It uses the shell alone, so that no missing tool can make it find none.
mounts_under() {
  found=
  while read -r _ _ _ _ point _; do
    case $point in "$1"/*) found="$point
$found" ;; esac
  done </proc/self/mountinfo || exit 1
  printf '%s' "$found"
}

# unmount_limit is the seconds for one unmount, which writes out all that is cached. With a dead NFS server it would never end.
unmount_limit=120

# unmount POINT fails only if it hangs. It does not wait for the end of a umount that cannot even be killed.
unmount() {
  echo "unmounting $1" >&2
  umount "$1" </dev/null >/dev/null 2>&1 7>&- 8>&- &
  for _ in $(seq 10); do kill -0 $! 2>/dev/null && sleep 0.01 || return 0; done
  for _ in $(seq $((unmount_limit * 10))); do kill -0 $! 2>/dev/null && sleep 0.1 || return 0; done
  kill -s KILL $!
  echo "umount has hung for $unmount_limit seconds on $1, as it does when the volume's server is gone" >&2
  return 1
}

# wipe DIR unmounts all below DIR, and deletes its content only if that worked. DIR itself may be a mount.
wipe() {
  [ -d "$1" ] || return 0
  dir=$(readlink -f "$1")
  mounts_under "$dir" | while read -r point; do unmount "$(printf '%b' "$(printf '%s' "$point" | sed 's/\\/\\0/g')")" || break; done
  left=$(mounts_under "$dir")
  if [ -n "$left" ]; then
    printf 'still mounted, so nothing under %s was deleted:\n%s\n' "$dir" "$left" >&2
    exit 76
  fi
  find "$dir" -xdev -mindepth 1 ! -path "$dir/lost+found" ! -path "$dir/lost+found/*" -delete
  rmdir "$1" 2>/dev/null || true
}

# wipe_kubelet_root DIR takes only the kubelet's own out of its --root-dir, which the site may use for more.
wipe_kubelet_root() {
  for name in pods plugins plugins_registry pod-resources checkpoints; do wipe "$1/$name"; done
  rm -f "$1"/cpu_manager_state "$1"/memory_manager_state "$1"/dra_manager_state "$1"/allocated_pods_state "$1"/actuated_pods_state
}
