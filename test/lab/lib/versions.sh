# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this file
# What the lab runs. Changing a version rebuilds the parts that hold it.
debian_suite=bookworm
containerd_version=2.2.10
old_containerd_version=1.6.20
crictl_version=1.34.0
cni_plugins_version=1.3.0
coredns_version=1.14.6
etcd35_version=3.5.36
etcd36_version=3.6.17
# More tags of the same image: one too old to go straight to 3.6, and the catalogue's last of 3.5.
etcd35_tags=(3.5.21 3.5.33)
flannel_version=0.28.4
flannel_cni_tag=1.9.1-flannel1
nginx_tag=1.28.0-alpine
haproxy_tag=2.6.12
dns_cache_tag=1.25.0
autoscaler_version=1.11.0
# Built with the present Go, 4.2.2 cannot read its own kubeconfig.
multus_version=4.2.4
metrics_server_version=0.9.0
# Calico tags no Go module, so these are commits: one of the 3.28 branch, and the nearest of its API. The images have the manifest's tag.
calico_module_version=v1.11.0-cni-plugin.0.20250813170300-a0db560f0520
calico_api_version=v0.0.0-20240708202104-e3f70b269c2c
calico_release=3.28.4
calico_tag=3.31.7
# These are built only when a test asks for their line.
other_versions=(containerd-1.7.32 containerd-2.3.7 containerd-2.4.2 etcd-3.7.4)

default_kube_version=1.34.3
# conda-forge lacks these, so they are always compiled.
unpackaged_kube_versions=(1.26.1 1.27.16 1.28.15 1.35.4 1.36.3 1.37.2)
conformance_version=1.37.2
kube_versions=(1.22.4 1.23.6 1.24.3 1.25.3 1.29.4 1.30.3 1.31.4 1.32.3 1.33.4 "$default_kube_version" "${unpackaged_kube_versions[@]}")

# kube_version_of [MINOR | VERSION] prints the full version that stands for it.
kube_version_of() {
  local wanted=${1:-$default_kube_version} version
  [[ $wanted =~ ^1\.[0-9]+\.[0-9]+$ ]] && { echo "$wanted"; return; }
  for version in "${kube_versions[@]}"; do
    [[ ${version%.*} == "$wanted" ]] && { echo "$version"; return; }
  done
  die "no Kubernetes '$wanted': give one of ${kube_versions[*]%.*}, or a full version"
}

# version_of PROGRAM LINE prints the lab's release of that line of containerd or etcd.
version_of() {
  local each
  for each in "${other_versions[@]}"; do
    [[ ${each%.*} == "$1-$2" ]] && { echo "${each#*-}"; return; }
  done
  die "no $1 '$2': the lab has ${other_versions[*]}"
}
