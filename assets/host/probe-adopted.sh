# shellcheck shell=sh
# probe-adopted BIN_DIR API_ENDPOINT: print what a plan needs to know of a host that another tool set up, in the probe's form.
. ./lib.sh
set +e
PATH=$1:$PATH api=$2

# found NAME PATH ARG... prints where a program is, and its version if it tells one.
found() {
  name=$1 path=$2
  shift 2
  [ ! -x "$path" ] || echo "$name ${path%/*} $("$path" "$@" 2>&1 </dev/null | head -n 1 | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1)"
}

echo @found
for name in kubelet containerd runc crictl; do found $name "$(command -v $name)" --version & done
found kubeadm "$(command -v kubeadm)" version -o short &
found kubectl "$(command -v kubectl)" version --client &
found helm "$(command -v helm)" version --short &
if etcd_in_docker; then echo "etcd ${etcd_program%/*} $(etcd_version)"; else found etcd "$(command -v etcd)" --version; fi &
# Calico brings its own build of most others.
if [ -x /opt/cni/bin/bridge ]; then found cni-plugins /opt/cni/bin/bridge; elif [ -x /opt/cni/bin/loopback ]; then echo 'cni-plugins /opt/cni/bin'; fi
wait

echo @lacking-plugins
[ -e /opt/cni/bin/flannel ] && needed='loopback bridge host-local portmap' || needed=loopback
for name in $needed; do [ -x "/opt/cni/bin/$name" ] || echo "/opt/cni/bin/$name"; done

echo @runtime
runtime=$(runtime_name)
echo "name $runtime"
if etcd_in_docker; then echo 'etcd docker'; fi
case $runtime in
  containerd) containerd config dump 2>/dev/null | tr -d "'\"" | sed -nE 's/^ *(sandbox|snapshotter)(_image)? = (.+)/\1 \3/p' ;;
  crio) grep -rhs '^ *pause_image *=' /etc/crio | sed -n '$s/.*"\(.*\)".*/sandbox \1/p' ;;
  docker)
    { cat /etc/kubernetes/kubelet.env /var/lib/kubelet/kubeadm-flags.env; systemctl cat cri-dockerd cri-docker; } 2>/dev/null |
      sed -nE '/^#/!s/.*--pod-infra-container-image[= ]([^" \\]+).*/sandbox \1/p' | head -n 1
    ;;
esac
if [ "$runtime" = docker ] && systemctl -q is-active docker; then
  echo @docker-registries
  timeout 15 docker info -f '{{range .RegistryConfig.IndexConfigs}}{{if not .Secure}}insecure {{println .Name}}{{end}}{{end}}{{range .RegistryConfig.Mirrors}}mirror {{println .}}{{end}}' 2>/dev/null
  find /etc/docker/certs.d -mindepth 1 -maxdepth 1 -printf 'private %f\n' 2>/dev/null
  echo @docker-users
  timeout 15 docker ps --format '{{if not (.Label "io.kubernetes.pod.uid")}}container {{.Names}}{{end}}'
  timeout 15 docker ps -f label=io.kubernetes.pod.uid -f volume=/var/run/docker.sock -f volume=/run/docker.sock \
    --format 'pod {{.Label "io.kubernetes.pod.namespace"}}/{{.Label "io.kubernetes.pod.name"}}'
fi

echo @health
[ ! -e /etc/kubernetes/pki/ca.crt ] || ask_health -o /dev/null "https://$(own_api "$api")/readyz"

echo @present
data=$(sed -n 's/^ETCD_DATA_DIR=//p; s/^ *- --data-dir=//p' /etc/etcd.env /etc/kubernetes/manifests/etcd.yaml 2>/dev/null)
for path in "${data:-/var/lib/etcd}/member" /etc/calico/certs/* /etc/cilium/certs/*; do [ ! -s "$path" ] || printf '%s\n' "$path"; done

echo @other-runtimes
for path in "$1/crun" "$1/youki" "$1/runsc" "$1/containerd-shim-runsc-v1" /usr/local/bin/containerd-shim-kata-* /opt/kata /etc/kata-containers \
  /etc/modules-load.d/kubespray-kata-containers.conf; do
  [ ! -e "$path" ] || printf '%s\n' "$path"
done

echo @files
{
  printf '%s\n' /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /etc/kubernetes/kubescheduler-config.yaml /etc/crictl.yaml /etc/hosts \
    /etc/kubernetes/patches/* "$state/moved-from" /etc/containers/registries.conf /etc/containers/registries.conf.d/*.conf \
    /etc/systemd/system/kubelet.service /etc/systemd/system/kubelet.service.d/*.conf \
    /etc/systemd/system/containerd.service /etc/systemd/system/containerd.service.d/*.conf \
    /etc/nginx/nginx.conf /etc/haproxy/haproxy.cfg /usr/local/share/ca-certificates/*.crt /etc/pki/ca-trust/source/anchors/* /etc/pki/trust/anchors/* \
    /etc/systemd/resolved.conf /etc/systemd/resolved.conf.d/kubespray.conf /etc/NetworkManager/conf.d/dns.conf \
    /etc/dhcp/dhclient.conf /etc/dhcp/dhclient-exit-hooks.d/zdnsupdate /etc/dhcp/dhclient.d/zdnsupdate.sh
  # Ansible's backups end in a tilde.
  find /etc/containerd -type f -size -256k ! -name '*~' 2>/dev/null
  grep -rhsE '^\s*(ca|client|ca_file|cert_file|key_file)\s*=' /etc/containerd | grep -oE "/[^'\"]+"
} | pack_files
exit 0
