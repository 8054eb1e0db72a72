# shellcheck shell=sh
# probe BIN_DIR PROXY_DIR ETCD_DIR STORAGE_DIR API_ENDPOINT SYSCTL...: print all that a plan needs to know of this host, and change nothing.
# The output is sections of lines, each begun by "@name", and last a tar of the managed files.
. ./lib.sh
set +e
bin_dir=$1 proxy_dir=$2 etcd_dir=$3 storage_dir=$4 api=$5
shift 5
PATH=$bin_dir:$PATH

has() { command -v "$1" >/dev/null; }
# failed TEXT has the whole answer refused, since a gap in it would read as something that the host lacks.
failed() { printf '@failed\n%s\n' "$1"; }
# value KEY FILE prints a file's first line, if there is such a file.
value() { if [ -r "$2" ] && { IFS= read -r line || [ -n "$line" ]; } <"$2"; then printf '%s %s\n' "$1" "$line"; fi 2>/dev/null; }

echo @system
# This comes first, so that a run which changes anything that is read below also changes this time.
echo "lock-used $(stat -c %y /run/kubejet.lock 2>/dev/null || echo never)"
date '+clock %s%N'
# shellcheck disable=SC1091 # It is the host's file.
(. /etc/os-release && printf 'os-version %s\n' "${VERSION_ID:-}") 2>/dev/null
value hostname /proc/sys/kernel/hostname
value kernel /proc/sys/kernel/osrelease
value machine-id /etc/machine-id
value product-uuid /sys/class/dmi/id/product_uuid
value selinux /sys/fs/selinux/enforce
# The kernel accepts a context only if the policy has its type. containerd takes that of ordinary containers from the policy's file.
if [ -e /sys/fs/selinux/context ] && printf system_u:system_r:spc_t:s0 2>/dev/null >/sys/fs/selinux/context; then
  ! grep -qs '^process *=' "/etc/selinux/$(sed -n 's/^SELINUXTYPE=//p' /etc/selinux/config)/contexts/lxc_contexts" || echo 'selinux-containers yes'
fi
if [ -e /sys/fs/selinux/enforce ] && has matchpathcon; then echo "selinux-runtime $(matchpathcon -n "$bin_dir/containerd" | cut -d : -f 3)"; fi
[ ! -d /sys/kernel/security/apparmor ] || value apparmor /sys/module/apparmor/parameters/enabled
value astra-signed-only /sys/digsig/elf_mode
value astra-max-integrity /sys/module/parsec/parameters/max_ilev
if has pdp-id; then echo "astra-integrity $(pdp-id -i)"; fi
[ ! -e /etc/selinux/config ] || sed -n 's/^SELINUX=/selinux-at-boot /p' /etc/selinux/config
sed -n 's/^\(.*\) # kubejet$/hosts-entry \1/p' /etc/hosts
value memory /proc/meminfo
value format "$state/format"
value stage "$state/stage"
value founders "$state/founders"
value builder "$state/builder"
[ ! -L "$state/etcd-record" ] || echo "etcd-record $(readlink "$state/etcd-record")"
[ ! -L /etc/localtime ] || readlink /etc/localtime | sed 's|.*zoneinfo/|time-zone |'
echo "machine $(uname -m)"
echo "cpus $(nproc)"
getconf GNU_LIBC_VERSION 2>/dev/null
[ ! -e /sys/fs/cgroup/cgroup.controllers ] || echo 'cgroup 2'
[ ! -d /run/systemd/system ] || echo 'init systemd'
{ read -r _ && read -r _ && echo 'swap on'; } 2>/dev/null </proc/swaps
if grep -qsE '^[^#]\S*\s+\S+\s+swap\s' /etc/fstab; then echo 'swap-at-boot yes'; fi
# This only looks the route up; no packet is sent.
ip -4 route get 203.0.113.1 2>/dev/null | sed -n 's/.* src \([^ ]*\).*/default-address \1/p'
ip -6 route get 2001:db8::1 2>/dev/null | sed -n '/ src fe80:/d; s/.* src \([^ ]*\).*/default-address6 \1/p'
link=$(ip -6 route show default proto ra 2>/dev/null | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
if grep -qsx 1 "/proc/sys/net/ipv6/conf/$link/accept_ra"; then echo "advertised-link $link"; fi
if { read -r pid && read -r holder; } 2>/dev/null </run/kubejet.lock && [ "$(readlink "/proc/$pid/fd/9")" = /run/kubejet.lock ]; then
  echo "lock $holder"
fi

echo @disks
for dir in /var/lib "$storage_dir" "$etcd_dir"; do
  while [ ! -d "$dir/" ]; do dir=${dir%/*}; done
  stat -f -c '%a %S %n' "${dir:-/}"
done

echo @tools
for tool in apt-get dnf yum zypper tar gzip curl sha256sum cmp find xargs grep sed flock mount nsenter ip ss \
  modprobe iptables nft conntrack apparmor_parser systemd-run systemd-socket-activate containerd dockerd crio kubelet etcdctl etcdutl; do
  if has $tool; then echo $tool; fi
done

echo @sysctls
# dash reads a byte at a time, and the kernel gives a number only to the first read.
(cd /proc/sys && grep -HZs '' -- "$@" </dev/null) | tr '\0' ' '
echo @boot-sysctls
grep -HsE '^\s*-?\s*[a-z][^=]*=' /usr/lib/sysctl.d/*.conf /run/sysctl.d/*.conf /etc/sysctl.d/*.conf /etc/sysctl.conf

echo @modules
read -r kernel </proc/sys/kernel/osrelease
for pair in overlay:/sys/module/overlay br_netfilter:/proc/sys/net/bridge nf_conntrack:/proc/sys/net/netfilter/nf_conntrack_max \
  ip_vs:/proc/net/ip_vs ip_vs_rr: ip_vs_wrr: ip_vs_sh: ip_vs_lc: ip_vs_wlc: dummy: ipip:/sys/class/net/tunl0; do
  module=${pair%%:*}
  if [ -e "/sys/module/$module" ] || [ -e "${pair#*:}" ]; then
    echo "$module loaded"
  elif [ -d "/lib/modules/$kernel" ] && actions=$(modprobe -nv "$module" 2>/dev/null); then
    # A built-in module needs no action, and one that the site has banned ends in an "install" command that loads nothing.
    case $actions in '') echo "$module loaded" ;; *insmod*/"$module".ko* | *--ignore-install*) echo "$module loadable" ;; esac
  fi
done

echo @links
ip -o link show
echo @addresses
ip -o address show
echo @routes
ip -4 -o route show
echo @routes6
ip -6 -o route show 2>/dev/null
echo @trusted-sources
# Asking firewalld takes a second, and matters only before a node joins.
if [ ! -e /var/lib/kubelet/pki/kubelet-client-current.pem ] && has firewall-cmd && systemctl -q is-active firewalld; then
  firewall-cmd --list-all-zones | sed -n '/^ *target: ACCEPT/,/^$/s/^ *sources://p'
fi
echo @ufw
if has ufw && grep -qsix 'ENABLED=yes' /etc/ufw/ufw.conf; then
  echo on
  sed -n 's/^### tuple ### //p' /etc/ufw/user.rules /etc/ufw/user6.rules
fi
echo @input-rules
# A node has thousands of rules, and these matter only before it joins.
if [ ! -e /var/lib/kubelet/pki/kubelet-client-current.pem ]; then
  { iptables-save; nft list ruleset; } 2>/dev/null | grep -E '^:INPUT |^-A INPUT -j |hook input|-j ACCEPT|accept$|accept comment' | head -n 2000
fi
echo @listening
# Finding each socket's program is slow on a busy node, and matters only before it joins.
[ -e /var/lib/kubelet/pki/kubelet-client-current.pem ] || ss -Hltnp
echo @resolvers
sed -n 's/^\s*nameserver\s\+//p' /etc/resolv.conf
echo @search
# The last such line is the one that counts.
sed -nE 's/^\s*(search|domain)\s+//p' /etc/resolv.conf | tail -n 1
echo @resolved-upstreams
sed -n 's/^\s*nameserver\s\+//p' /run/systemd/resolve/resolv.conf 2>/dev/null

echo @units
# Each unit costs systemd a search of the disk, so those with no file are left out. Ours may run on after theirs has gone.
set -- containerd.service kubelet.service etcd.service swap.target
for unit in kubejet-bridge.service kubejet-nft-hint.service kubejet-etcd-backup.timer k8s-certs-renew.timer \
  docker.service crio.service NetworkManager.service systemd-networkd.service systemd-resolved.service firewalld.service fapolicyd.service \
  chronyd.service chrony.service ntpd.service ntpsec.service ntp.service systemd-timesyncd.service; do
  for dir in /etc/systemd/system /run/systemd/system /run/systemd/generator* /usr/local/lib/systemd/system /usr/lib/systemd/system /lib/systemd/system; do
    if [ -e "$dir/$unit" ]; then set -- "$@" $unit && break; fi
  done
done
systemctl show -p Id -p ActiveState -p UnitFileState "$@" || [ ! -d /run/systemd/system ] || failed 'systemctl does not answer'

echo @failed-timers
for timer in kubejet-etcd-backup k8s-certs-renew; do
  [ -e /etc/systemd/system/$timer.timer ] || continue
  case $(systemctl is-active $timer.service) in
    failed) echo $timer ;;
    inactive) [ ! -e "$state/failed/$timer" ] || echo $timer ;;
  esac
done

echo @fapolicyd
if [ -d /etc/fapolicyd ] && systemctl -q is-active fapolicyd && ! grep -qsE '^permissive *= *1' /etc/fapolicyd/fapolicyd.conf; then
  grep -hsE '^(allow|deny)' /etc/fapolicyd/compiled.rules /etc/fapolicyd/fapolicyd.rules
fi

echo @owed
ls "$state/owed" 2>/dev/null
echo @staged
ls "$state/staged" 2>/dev/null
echo @owned
grep -Hs . "$state"/owned/*

echo @programs
set --
for stamps in "$state"/programs/*.stamps; do [ ! -e "${stamps%.*}" ] || set -- "$@" "${stamps%.*}"; done
[ "$(stamps "$@")" = "$(for receipt; do printf '%s.stamps\n' "$receipt"; done | xargs -r cat)" ] && untouched=yes || untouched=
for receipt in "$state"/programs/*; do
  case $receipt in *.stamps | *'*') continue ;; esac
  value "${receipt##*/} is" "$receipt"
  if [ -e "$receipt.stamps" ] && { [ "$untouched" ] || [ "$(stamps "$receipt")" = "$(cat "$receipt.stamps")" ]; }; then continue; fi
  tail -n +2 "$receipt" | while read -r crc size path; do
    [ -x "$path" ] && [ "$(cksum <"$path")" = "$crc $size" ] || echo "${receipt##*/} damaged $path"
  done
done

echo @images
list_images 2>/dev/null || printf '@system\nimages unknown\n'

echo @processes
[ ! -e /etc/kubernetes/pki/ca.crt ] || processes

echo @health
if [ -e /etc/kubernetes/pki/ca.crt ]; then
  health=$(ask_health -o /dev/null "https://$(own_api "$api")/readyz" -o /dev/null http://127.0.0.1:10248/healthz -o - http://127.0.0.1:2381/health)
  printf '%s\n' "$health"
  # A kubelet whose page for health is moved or off is asked at its main port, where any answer counts.
  case $health in *'/healthz 000'*)
    main=$(ss -Hltn 'sport = :10250' | awk '{sub(/^\*/, "127.0.0.1", $4); print $4; exit}')
    if [ -n "$main" ] && curl -q -gsk --noproxy '*' -m 2 -o /dev/null "https://$main/"; then echo 'main port/healthz 200'; fi
    ;;
  esac
elif [ -e /etc/etcd.env ]; then
  ask_health http://127.0.0.1:2381/health
fi
if [ -e /etc/kubejet/bridge.sh ]; then
  if has iptables; then iptables -w -t nat -C POSTROUTING -j KUBEJET-POSTROUTING; else nft list table ip kubejet; fi >/dev/null 2>&1 && echo masquerade
fi

echo @present
for path in /etc/kubernetes/*.conf /etc/kubernetes/pki/*.* /etc/kubernetes/pki/etcd/*.* /var/lib/kubelet/pki/kubelet-client-current.pem \
  /var/lib/kubelet/pki/kubelet-server-current.pem "$etcd_dir/member" /etc/ssl/etcd/ssl/* \
  /opt/cni/bin/* /etc/cni/net.d/*kubeconfig; do
  [ ! -s "$path" ] || printf '%s\n' "$path"
done

# These files also hold keys, which stay on the host.
echo @certificates
grep -Hs 'client-certificate-data:' /etc/kubernetes/*.conf
find /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet-*-current.pem /etc/ssl/etcd/ssl/*-*.pem ! -name '*-key.pem' \
  -exec sed -sn -e '1F' -e '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' {} + 2>/dev/null

# A component may be set to use a file anywhere.
echo @named-certificates
if [ -e /etc/kubernetes/pki/ca.crt ] || [ -e /etc/etcd.env ]; then
  set -- /etc/kubernetes/manifests/kube-*.yaml /etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/kubelet.conf /etc/kubernetes/controller-manager.conf \
    /etc/kubernetes/scheduler.conf /etc/kubernetes/kubelet-config.yaml /var/lib/kubelet/config.yaml /etc/etcd.env
  naming='--(tls-cert-file|kubelet-client-certificate|etcd-certfile|proxy-client-cert-file|(peer-)?cert-file|kubeconfig)=|client-certificate: |tlsCertFile: |ETCD_(PEER_)?CERT_FILE='
  { sed -nE "s/^[ -]*($naming)\"?(\/[^\"]*).*/\5/p" "$@"; printf '%s\n' /etc/kubernetes/kubelet.conf /etc/calico/certs/cert.crt /etc/cilium/certs/cert.crt; } 2>/dev/null |
    sort -u | while IFS= read -r path; do
      # A link, such as etcd's node.pem, is no certificate of its own. Renewing it by itself would put an old key's certificate beside the new key.
      [ ! -L "$path" ] || path=$(readlink -f "$path") || continue
      [ ! -f "$path" ] || printf '%s\0' "$path"
    done |
    xargs -0r sed -sn -e '1F' -e '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' -e 's/^ *client-certificate-data:/:/p'
fi

echo @files
{
  find "$state/written" -type f 2>/dev/null
  printf '%s\n' /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/* /etc/kubernetes/pki/*.crt \
    /etc/kubernetes/pki/etcd/*.crt /etc/kubernetes/pki/secrets_encryption.yaml /etc/cni/net.d/*.conf* /etc/containerd/config.toml \
    "$proxy_dir/nginx.conf" "$proxy_dir/haproxy.cfg" /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml \
    /etc/etcd.env /etc/ssl/etcd/ssl/ca.pem "$state/etcd-start.env" "$state/etcd-founders" "$state/inherited.json" "$state/restore" "$state/reboot" \
    "$state/api-names" "$state/rotation" "$state/moves" "$state/last-backup" "$state/cluster.json" "$state"/inputs/* "$state"/rendered/* \
    /etc/resolv.conf /etc/dhcp/dhclient.conf /etc/chrony.conf /etc/chrony/chrony.conf /etc/ntp.conf /etc/ntpsec/ntp.conf
  cat "$state"/owned/* 2>/dev/null | grep -vF -e "$bin_dir/" -e /bin/ -e /sbin/
} | pack_files
exit 0
