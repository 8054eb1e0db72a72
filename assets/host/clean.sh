# shellcheck shell=sh
# clean BIN_DIR LINKS CHAINS FILES DIRS: take Kubernetes off this host. What to delete is read from the host, not from an inventory that may have changed.
# It can be run again from any point, never deletes across a mount, and leaves the site's own firewall rules.
# The last four arguments list, with blanks between, what pod networks leave behind.
. ./lib.sh
PATH=$1:$PATH network_links=$2 network_chains=$3 network_files=$4 network_dirs=$5
has() { command -v "$1" >/dev/null; }

# shares_cni succeeds if Podman or the site's nerdctl is installed. They use the same CNI plugins and names, which must then be left alone.
shares_cni() { has podman || { has nerdctl && [ ! -e "$state/kubespray-host" ]; }; }

stop_pods() {
  systemctl -q --no-reload disable --now kubelet 2>/dev/null || true
  systemctl stop kubejet-stand-in 2>/dev/null || true
  drop_stale_relay
  runtime=$(runtime_name)
  [ "$runtime" != containerd ] || { has crictl && has ctr; } || return 0
  systemctl start "$runtime" 2>/dev/null || return 0
  # Stop kube-vip and the DNS cache gracefully, so that they remove their addresses and rules from the host.
  ! grep -qsxE 'kube-vip|node-cache' /proc/[0-9]*/comm || stop_containers 10 kube-vip node-cache 2>/dev/null || true
  case $runtime in
    containerd) remove_containerd_pods ;;
    docker) remove_docker_pods ;;
    crio) remove_pods 120 ;;
  esac
  # Only kube-proxy knows which IPVS services and ipsets are its own, and the host may lack the tools for its rules.
  if [ -e /sys/class/net/kube-ipvs0 ] || ! has iptables; then clean_up_kube_proxy "$runtime" >&2 || true; fi
}

remove_containerd_pods() {
  # crictl cannot remove a pod whose network plugin is gone, so ctr then kills whatever is left.
  timeout 600 crictl rmp -fa >/dev/null 2>&1 || true
  # Kill each task before deleting it. delete kills by cgroup, which can miss a task whose start was interrupted, and then waits forever.
  for task in $(timeout 60 ctr -n k8s.io tasks ls -q); do
    timeout 10 ctr -n k8s.io tasks kill -s KILL "$task" || true
    timeout 10 ctr -n k8s.io tasks delete -f "$task" || true
  done >/dev/null 2>&1
}

# clean_up_kube_proxy RUNTIME mounts the host's modules, since kube-proxy --cleanup skips IPVS unless its modprobe finds the module.
clean_up_kube_proxy() {
  image=$(list_images | grep -m 1 '/kube-proxy:') || return 0
  [ -d /lib/modules ] && modules=/lib/modules || modules=
  case $1 in
    containerd)
      timeout --foreground 120 ctr -n k8s.io run --rm --privileged --net-host ${modules:+--mount "type=bind,src=$modules,dst=$modules,options=rbind:ro"} \
        "$image" kubejet-cleanup /usr/local/bin/kube-proxy --cleanup
      ;;
    docker)
      timeout --foreground 120 docker run --rm --privileged --net host ${modules:+-v "$modules:$modules:ro"} --entrypoint /usr/local/bin/kube-proxy "$image" --cleanup
      ;;
    crio) ! has ipvsadm || ipvsadm --clear ;;
  esac
}

stop_runtime() {
  [ ! -e "$state/shared-runtime" ] || return 0
  systemctl -q --no-reload disable containerd 2>/dev/null || true
  systemctl stop containerd 2>/dev/null || true
  systemctl kill -s KILL containerd 2>/dev/null || true
  wipe /run/containerd
  storage=$(sed -n "/^ *\[/q; s/^ *root *= *['\"]\([^'\"]*\)['\"].*/\1/p" /etc/containerd/config.toml 2>/dev/null) || true
  [ ! -e "$state/builder" ] || storage=${storage:-/var/lib/containerd}
  if [ -n "$storage" ]; then
    for dir in "$storage"/io.containerd.* "$storage/tmpmounts"; do wipe "$dir"; done
    rmdir "$storage" 2>/dev/null || true
  fi
  rmdir /opt/containerd/bin /opt/containerd/lib /opt/containerd 2>/dev/null || true
}

drop_etcd() {
  data=$(cat /etc/kubernetes/manifests/etcd.yaml "$state/rendered/etcd.yaml" 2>/dev/null | sed -n 's/^ *- --data-dir=//p' | tail -n 1)
  if [ -e "$state/host-etcd" ]; then
    if grep -qsx /etc/etcd.env "$state"/owned/* || [ -e "$state/kubespray-host" ]; then
      systemctl -q --no-reload disable --now etcd 2>/dev/null || true
      remove_etcd_container
      data=$(sed -n 's/^ETCD_DATA_DIR=//p' /etc/etcd.env 2>/dev/null) || true
    fi
    if [ -e "$state/kubespray-host" ] && [ -e /etc/etcd-events.env ]; then
      systemctl -q --no-reload disable --now etcd-events 2>/dev/null || true
      events=$(sed -n 's/^ETCD_DATA_DIR=//p' /etc/etcd-events.env)
      [ -z "$events" ] || wipe "$events/member"
      rm -f /etc/systemd/system/etcd-events.service /etc/etcd-events.env
    fi
    wipe /etc/ssl/etcd/ssl
    rmdir /etc/ssl/etcd 2>/dev/null || true
  fi
  [ -n "$data" ] || return 0
  for dir in "$data/member" "$data"/member.before-restore-* "$data/kubejet-restore"; do wipe "$dir"; done
  rmdir "$data" 2>/dev/null || true
}

# our_chains prints a pattern for the start of our chains' names.
our_chains() {
  pattern=KUBE-
  for start in $network_chains; do pattern="$pattern|$start"; done
  if shares_cni; then echo "($pattern)"; else echo "($pattern|CNI-)"; fi
}

# drop_chains TOOL deletes our chains and the jumps to them, and leaves every other rule as it is.
drop_chains() {
  has "$1-save" || return 0
  ours=$(our_chains)
  for table in $("$1-save" 2>/dev/null | sed -n 's/^\*//p'); do
    rules=$("$1-save" -t "$table")
    chains=$(printf '%s\n' "$rules" | sed -nE "s/^:(${ours}[^ ]*) .*/\1/p")
    [ -n "$chains" ] || continue
    {
      echo "*$table"
      printf '%s\n' "$rules" | grep -vE "^-A $ours" | grep -E "^-A .* (-[jg] $ours|--comment \"cali:)" | sed 's/^-A/-D/'
      printf '%s\n' "$chains" | sed 's/^/-F /'
      printf '%s\n' "$chains" | sed 's/^/-X /'
      echo COMMIT
    } | "$1-restore" -w --noflush
  done
}

# drop_calico_routes deletes Calico's routes. It keeps BIRD's routes if the site has its own BIRD installed.
drop_calico_routes() {
  for family in -4 -6; do
    ip $family route flush proto 80 2>/dev/null || true
    has bird || ip $family route flush proto bird 2>/dev/null || true
  done
  [ ! -e /sys/class/net/tunl0 ] || ip address flush dev tunl0
}

drop_cilium_routes() {
  for family in -4 -6; do
    for table in 2004 2005; do
      while ip $family rule delete table $table 2>/dev/null; do :; done
      ip $family route flush table $table 2>/dev/null || true
    done
  done
  for link in /sys/class/net/*; do
    for way in ingress egress; do
      ! tc filter show dev "${link##*/}" $way 2>/dev/null | grep -q ' cil_' || tc filter delete dev "${link##*/}" $way
    done
  done
}

# drop_nft_chains FAMILY TABLE is drop_chains for a host with no iptables, whose pods have brought their own.
drop_nft_chains() {
  ours=$(our_chains)
  rules=$(nft -a list table "$1" "$2" 2>/dev/null) || return 0
  chains=$(printf '%s\n' "$rules" | sed -nE "s/^\s*chain (${ours}[^ ]*) .*/\1/p")
  [ -n "$chains" ] || return 0
  {
    printf '%s\n' "$rules" | while read -r first second rest; do
      [ "$first" != chain ] || chain=$second
      case $first in chain | table | '}' | '') continue ;; esac
      echo "$chain $first $second $rest"
    done | grep -vE "^$ours" | grep -E " (jump|goto) $ours|\"cali:" | sed -E "s/^([^ ]*) .* # handle ([0-9]+)$/delete rule $1 $2 \1 handle \2/"
    printf '%s\n' "$chains" | sed "s/^/flush chain $1 $2 /"
    printf '%s\n' "$chains" | sed "s/^/delete chain $1 $2 /"
  } | nft -f -
}

# drop_ufw_rules deletes the rules that have our comment.
drop_ufw_rules() {
  ufw show added | sed -n "s/^ufw \(route \)\{0,1\}\(.*\) comment 'kubejet'$/\1delete \2/p" | xargs -r -L 1 ufw >&2
}

drop_network() {
  for unit in kubejet-bridge kubejet-nft-hint; do systemctl -q --no-reload disable --now $unit 2>/dev/null || true; done
  if has ufw; then drop_ufw_rules; fi
  for family in -4 -6; do ip $family route flush proto 107 2>/dev/null || true; done
  if [ -d /var/lib/calico ]; then drop_calico_routes; fi
  if [ -d /run/cilium ]; then drop_cilium_routes; fi
  shares_cni || ip netns list | cut -d' ' -f1 | grep '^cni-' | xargs -r -n 1 ip netns delete
  (
    # The patterns expand to the names in this folder.
    cd /sys/class/net 2>/dev/null || exit 0
    for link in kube-ipvs0 nodelocaldns $network_links; do
      # A pod's link goes by itself, a moment after its namespace.
      [ ! -e "$link" ] || ip link delete "$link" || [ ! -e "$link" ]
    done
  )
  for tool in iptables-nft iptables-legacy iptables ip6tables-nft ip6tables-legacy ip6tables; do drop_chains $tool; done
  if has ipset; then ipset list -n | grep '^cali[46]' | xargs -r -n 1 ipset destroy || true; fi
  has nft || return 0
  has iptables || for family in ip ip6; do
    for table in raw mangle nat filter; do drop_nft_chains $family $table; done
  done
  nft list tables | grep -E ' (kube-proxy|kubejet|flannel-ipv[46]|cni_hostport|calico)$' | while read -r _ family table; do
    nft delete table "$family" "$table"
  done
}

# drop_files deletes what kubejet wrote, and puts back what it had replaced.
drop_files() {
  [ ! -e "$state/owned/other-runtimes" ] || xargs -rd '\n' rm -rf <"$state/owned/other-runtimes"
  cat "$state"/owned/* 2>/dev/null | sort -u | while IFS= read -r path; do
    if [ -e "$state/original$path" ] || [ -L "$state/original$path" ]; then
      cp -a "$state/original$path" "$state/copy"
      place "$state/copy" "$path"
    else
      rm -f "$path"
    fi
  done
  # Reload firewalld now that kubejet's files are gone, unless the site has unsaved rules that a reload would drop.
  # kubejet's rules then stay active until the site's next reload.
  if grep -qs . "$state/owned/firewalld" && systemctl -q is-active firewalld && ! firewalld_unsaved | grep -qv '^kubejet'; then
    firewall-cmd -q --reload
  fi
  set_hosts_entry ''
  if grep -qs '^#kubejet: ' /etc/fstab; then sed -i --follow-symlinks 's/^#kubejet: //' /etc/fstab; fi
  [ ! -e "$state/masked-swap" ] || systemctl -q --no-reload unmask swap.target
  rm -f /var/backups/kubejet-etcd-before-change.db
  ! grep -qsxF "$own_mark" /etc/kubernetes/kubeadm-config.yaml || rm /etc/kubernetes/kubeadm-config.yaml
  [ "$(readlink /root/.kube/config)" != /etc/kubernetes/admin.conf ] || rm /root/.kube/config
  for path in $network_files; do rm -f "$path"; done
  # Multus's config comes before any other, and would fail every pod of a later cluster.
  shares_cni || rm -rf /etc/cni/net.d/00-multus.conf* /etc/cni/net.d/multus.d /opt/cni/bin/multus
  # The kubelet writes this, to give its pods time to end at a shutdown.
  rm -f /etc/systemd/logind.conf.d/99-kubelet.conf
  for aside in /etc/cni/net.d/*.cilium_bak; do [ ! -e "$aside" ] || mv -n "$aside" "${aside%.*}"; done
  for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do rm -f "/etc/kubernetes/manifests/$name.yaml"; done
  for name in admin super-admin controller-manager scheduler kubelet bootstrap-kubelet; do rm -f "/etc/kubernetes/$name.conf"; done
}

# drop_cluster_dns takes the cluster's name server, which kubespray puts first, out of the host's own resolver.
drop_cluster_dns() {
  server=$(sed -n '/^clusterDNS:/{n;s/^ *- //p}' /etc/kubernetes/kubelet-config.yaml 2>/dev/null) || true
  [ -n "$server" ] || return 0
  ! grep -qs '^# Ansible entries' /etc/resolv.conf || sed -i --follow-symlinks "/^nameserver $server$/d" /etc/resolv.conf
  rm -f /etc/systemd/resolved.conf.d/kubespray.conf /etc/dhcp/dhclient-exit-hooks.d/zdnsupdate /etc/dhcp/dhclient.d/zdnsupdate.sh
  ! grep -qsF "$server" /etc/NetworkManager/conf.d/dns.conf || rm /etc/NetworkManager/conf.d/dns.conf
  for file in /etc/systemd/resolved.conf /etc/dhcp/dhclient.conf; do
    ! grep -qsF "$server" $file || sed -i -E "s/$server(,? |\$)//; /^supersede domain-name-servers $server;/d" $file
  done
  systemctl try-restart systemd-resolved 2>/dev/null || true
}

# drop_kubespray deletes what kubespray installed. Its packages, users and sysctls stay, and so do etcd's snapshots in /var/backups.
drop_kubespray() {
  systemctl -q --no-reload disable --now k8s-certs-renew.timer 2>/dev/null || true
  drop_cluster_dns
  [ -e "$state/shared-runtime" ] || {
    (cd "$1" && rm -f containerd containerd-shim containerd-shim-runc-v? containerd-stress ctr runc nerdctl)
    rm -rf --one-file-system /etc/containerd /etc/nerdctl /etc/systemd/system/containerd.service /etc/systemd/system/containerd.service.d
  }
  (cd "$1" && rm -rf kubelet kubeadm kubectl crictl calicoctl calicoctl.sh k8s-certs-renew.sh kubernetes-scripts)
  if [ -e "$state/host-etcd" ]; then
    (cd "$1" && rm -rf etcd etcdctl etcdutl etcdctl.sh etcd-scripts)
    rm -rf /etc/etcd.env /etc/systemd/system/etcd.service /usr/local/share/ca-certificates/etcd-ca.crt /etc/pki/ca-trust/source/anchors/etcd-ca.crt
  fi
  for config in /etc/nginx/nginx.conf /etc/haproxy/haproxy.cfg; do
    ! grep -qs kube_api $config || { rm $config* && rmdir "${config%/*}" 2>/dev/null; } || true
  done
  rm -f /etc/systemd/system/kubelet.service /etc/systemd/system/k8s-certs-renew.* /etc/crictl.yaml /etc/bash_completion.d/kubectl.sh \
    /etc/NetworkManager/conf.d/k8s.conf /etc/NetworkManager/conf.d/calico.conf
  for dir in /etc/ssl/etcd /etc/calico /etc/cilium /etc/kubernetes; do wipe $dir; done
  has podman || for dir in /etc/cni/net.d /opt/cni/bin; do wipe $dir; done
}

# Wait for any clean.sh that a killed run left running.
exec 8</var/lib
flock 8
claim
set_stage leaving
await_kubeadm
for timer in kubejet-etcd-backup k8s-certs-renew; do
  ! grep -qs "/$timer.timer" "$state"/owned/* || systemctl -q --no-reload disable --now $timer.timer 2>/dev/null || true
done
kubelet_root=$({ cat /etc/kubernetes/kubelet.env /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet /etc/sysconfig/kubelet || true; systemctl cat kubelet || true; } 2>/dev/null |
  sed -nE '/^#/!s/.*--root-dir["= ]+(\/[^" \\]+).*/\1/p' | tail -n 1)
stop_pods
if [ -n "$kubelet_root" ]; then
  wipe_kubelet_root "$kubelet_root"
  rmdir "$kubelet_root" 2>/dev/null || true
fi
# The kubelet's folder comes before anything else is deleted: it is where the user's volumes are mounted.
wipe /var/lib/kubelet
stop_runtime
drop_etcd
drop_network
# kubejet links root's kubeconfig to admin.conf, but other tools copy it. Delete such a copy if it has this cluster's CA.
ca=$(grep -s certificate-authority-data /etc/kubernetes/admin.conf) || true
if [ -n "$ca" ] && [ "$(grep -s certificate-authority-data /root/.kube/config)" = "$ca" ]; then rm /root/.kube/config; fi
[ ! -e "$state/kubespray-host" ] || drop_kubespray "$1"
drop_files
shares_cni || wipe /var/lib/cni
for dir in /var/lib/kubelet /run/cni-ipam /var/log/pods /var/log/containers /etc/kubernetes/tmp $network_dirs; do wipe "$dir"; done
# Cilium's BPF programs stay attached while they are pinned here, and would go on rewriting the host's connections.
rm -rf /sys/fs/bpf/cilium /sys/fs/bpf/tc/globals/cilium_*
wipe /etc/kubernetes/pki
[ ! -e "$state/builder" ] || [ ! -L /etc/kubernetes/pki ] || rm /etc/kubernetes/pki
for dir in /etc/kubernetes /etc/kubejet /etc/containerd /etc/systemd/system/kubelet.service.d /etc/cni /opt/cni; do
  [ ! -d $dir ] || find $dir -xdev -depth -type d -empty -delete 2>/dev/null || true
done
systemctl daemon-reload
systemctl reset-failed kubelet containerd etcd 2>/dev/null || true
wipe "$state"
sync -f /etc /var/lib
