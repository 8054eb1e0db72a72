# shellcheck shell=bash disable=SC2154 # the variables come from common.sh and versions.sh
# The inventory variables that point a cluster at the lab's mirror.

# download PART URL_FOLDER FILE
download() {
  local name=${3%.tgz} kind=binary
  [[ $name == containerd ]] && kind=archive
  echo "${name}_download_url: http://$operator:8080/$2$3"
  echo "${name}_${kind}_checksum: $(checksum "$1" "$3")"
}

# print_vars KUBE_VERSION
print_vars() {
  local file folder=v$1/
  [[ $1 == "$default_kube_version" ]] && folder=
  cat <<YAML
ansible_user: root
ansible_ssh_private_key_file: $cache/key
kube_version: $1
containerd_version: $containerd_version
etcd_version: $etcd35_version
nginx_image_tag: $nginx_tag
kube_image_repo: $operator:5000
docker_image_repo: $operator:5000
quay_image_repo: $operator:5000
github_image_repo: $operator:5000
flannel_version: $flannel_version
flannel_cni_version: $flannel_cni_tag
containerd_registries_mirrors:
  - prefix: $operator:5000
    mirrors: [{host: "http://$operator:5000", capabilities: [pull, resolve]}]
YAML
  for file in kubeadm kubelet kubectl; do download "mirror-$1" "$folder" $file; done
  for file in runc etcd.tgz cni.tgz crictl.tgz containerd.tgz; do download mirror '' $file; done
}

print_shared_kernel_vars() {
  cat <<YAML
# What a shared kernel and these privileges need; see docs/lab.md.
kubeadm_ignore_preflight_errors: [SystemVerification]
kube_proxy_mode: iptables
kube_proxy_conntrack_max_per_core: 0
enable_nodelocaldns: false
enable_dns_autoscaler: false
containerd_base_runtime_spec_rlimit_nofile: 16384
containerd_extra_runtime_args: {restrict_oom_score_adj: true}
YAML
}

# checksum PART FILE
checksum() { echo "sha256:$(awk -v file="$2" '$2 == file {print $1}' "$parts/$1/checksums")"; }

# print_containerd PART VERSION
print_containerd() {
  echo "containerd_version: $2"
  echo "containerd_download_url: http://$operator:8080/containerd-$2.tgz"
  echo "containerd_archive_checksum: $(checksum "$1" "containerd-$2.tgz")"
}

# print_upgrade_vars KUBE_VERSION... prints print_vars for the last, with files that follow kube_version and etcd_version.
print_upgrade_vars() {
  local name version
  local dropped='^(kubeadm|kubelet|kubectl|etcd)_(download_url|binary_checksum):'
  if [[ ${*: -1} == 1.22.* ]]; then
    dropped+='|^containerd_(version|download_url|archive_checksum):'
    print_containerd old-containerd "$old_containerd_version"
  fi
  print_vars "${*: -1}" | grep -vE "$dropped"
  (($# == 1)) || echo "kubejet_upgrade_versions: [$(IFS=,; echo "$*")]"
  for name in kubeadm kubelet kubectl; do
    echo "${name}_download_url: http://$operator:8080/v{{ kube_version }}/$name"
    printf '%s\n' "${name}_checksums:" '  amd64:'
    for version; do echo "    $version: $(checksum "mirror-$version" $name)"; done
  done
  echo "etcd_download_url: http://$operator:8080/etcd-{{ etcd_version }}.tgz"
  printf '%s\n' etcd_binary_checksums: '  amd64:'
  for version in "$etcd35_version" "$etcd36_version"; do echo "    $version: $(checksum mirror "etcd-$version.tgz")"; done
  if [[ ${*: -1} == 1.37.* ]]; then
    version=$(version_of etcd 3.7)
    echo "    $version: $(checksum etcd-release-3.7 "etcd-$version.tgz")"
  fi
}

print_extra_vars() {
  cat <<YAML
haproxy_image_tag: $haproxy_tag
dnsautoscaler_version: $autoscaler_version
YAML
}
