# shellcheck shell=sh
# The shared functions for containers. A node of an adopted cluster may run Docker or CRI-O, and Docker's nodes may have no crictl.

# runtime_name prints what the kubelet's files tell it to use: containerd, docker or crio.
runtime_name() {
  # Kubespray's kubelet does not read the files that kubeadm has left beside its own.
  if [ -e /etc/kubernetes/kubelet.env ]; then
    set -- /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml
  else
    set -- /var/lib/kubelet/kubeadm-flags.env /var/lib/kubelet/config.yaml /var/lib/kubelet/instance-config.yaml /etc/default/kubelet /etc/sysconfig/kubelet
  fi
  case $(grep -hsv '^ *#' "$@" || true) in
    *containerd.sock*) echo containerd ;;
    *crio.sock*) echo crio ;;
    *cri-dockerd.sock* | *dockershim.sock* | *--network-plugin=*) echo docker ;;
    *) echo containerd ;;
  esac
}

# cri ARG... is for the commands that docker and crictl have in common: stop, rm, exec and logs.
cri() { if [ "$(runtime_name)" = docker ]; then docker "$@"; else crictl "$@"; fi; }

# containers STATE NAME prints the ids of the containers of that name in kube-system, the newest first. STATE is running, exited or all.
containers() {
  if [ "$1" = all ]; then set -- "$2" -a; elif [ "$(runtime_name)" = docker ]; then set -- "$2" -f "status=$1"; else set -- "$2" --state "$1"; fi
  wanted=$1
  shift
  if [ "$(runtime_name)" = docker ]; then
    docker ps -q --no-trunc -f "label=io.kubernetes.container.name=$wanted" -f label=io.kubernetes.pod.namespace=kube-system "$@"
  else
    crictl ps -q --name "^$wanted\$" --label io.kubernetes.pod.namespace=kube-system "$@"
  fi
}

# newest STATE NAME is the first of those. Unlike a pipe into head, it fails if the runtime does.
newest() {
  ids=$(containers "$@") || return 1
  printf '%s\n' "$ids" | head -n 1
}

# is_gone ID NAME succeeds if the runtime answers, and no longer has that container.
is_gone() {
  left=$(containers all "$2") || return 1
  case $left in *"$1"*) return 1 ;; esac
}

# stop_containers SECONDS NAME... stops those that run, all at once, and gives each that long to end by itself.
stop_containers() (
  grace=$1 stops='' failed=0
  shift
  for each; do
    ids=$(containers running "$each") || exit 1
    for id in $ids; do
      { cri stop -t "$grace" "$id" >/dev/null || is_gone "$id" "$each"; } &
      stops="$stops $!"
    done
  done
  for stop in $stops; do wait "$stop" || failed=1; done
  exit $failed
)

# remove_pods SECONDS FILTER... tries for that long, since containerd removes no container that is still starting. The filters are crictl's.
remove_pods() {
  deadline=$(($(date +%s) + $1))
  shift
  until crictl pods -q "$@" | xargs -r crictl -t 60s rmp -f >/dev/null; do
    [ "$(date +%s)" -lt "$deadline" ] || return 1
    sleep 0.5
  done
}

# remove_docker_pods takes all of the kubelet's containers out of Docker, and none of the site's own.
# No network plugin hears of that, so their addresses and host ports are freed here.
remove_docker_pods() {
  docker ps -q -f label=io.kubernetes.pod.uid | xargs -r docker stop -t 20 >/dev/null
  sandboxes=$(docker ps -aq --no-trunc -f label=io.kubernetes.docker.type=podsandbox)
  docker ps -aq -f label=io.kubernetes.pod.uid | xargs -r docker rm -fv >/dev/null
  [ -n "$sandboxes" ] || return 0
  grep -rlsF -e "$sandboxes" /var/lib/cni/networks /var/lib/cni/flannel | xargs -r rm -f
  for tool in iptables ip6tables; do
    $tool-save -t nat 2>/dev/null | grep '^-A CNI-HOSTPORT-DNAT ' | grep -F -e "$sandboxes" | sed 's/^-A/-D/' | xargs -r -L 1 $tool -w -t nat || true
  done
}

# remove_all_pods is for a node whose kubelet has been stopped.
remove_all_pods() { if [ "$(runtime_name)" = docker ]; then remove_docker_pods; else remove_pods 120; fi; }

# run_image SNAPSHOTTER IMAGE DIR PROGRAM ARG... runs a program of an image that the host has. It sees the host's DIR, unless that is empty.
run_image() (
  snapshotter=$1 image=$2 dir=$3 program=$4
  shift 4
  case $(runtime_name) in
    containerd) ctr -n k8s.io run --rm --snapshotter "$snapshotter" ${dir:+--mount "type=bind,src=$dir,dst=$dir,options=rbind:rw"} "$image" "kubejet-$$" "$program" "$@" ;;
    docker) docker run --rm --net none ${dir:+-v "$dir:$dir"} --entrypoint "$program" "$image" "$@" ;;
    crio) echo "Error: CRI-O runs no container outside a pod, so $program cannot be run from $image" >&2 && exit 1 ;;
  esac
)

# list_images prints the full names of the images that the kubelet can use. It prints nothing where the runtime is down.
list_images() {
  case $(runtime_name) in
    containerd) [ ! -S /run/containerd/containerd.sock ] || ! command -v ctr >/dev/null || timeout 15 ctr -n k8s.io images ls -q ;;
    docker) ! systemctl -q is-active docker || docker_images ;;
    crio)
      systemctl -q is-active crio || return 0
      listed=$(timeout 15 crictl images -v) || return 1
      printf '%s\n' "$listed" | sed -nE 's/^Repo(Tags|Digests): //p'
      ;;
  esac
}

# docker_images writes out docker.io, which Docker leaves off.
docker_images() {
  listed=$(timeout 15 docker images --digests --format '{{.Repository}}:{{.Tag}} {{.Repository}}@{{.Digest}}') || return 1
  printf '%s\n' "$listed" | tr ' ' '\n' | sed -E '/<none>|^$/d; s|^[^/]*$|library/&|; /^([^/]*[.:][^/]*|localhost)\//!s|^|docker.io/|'
}

# import_images SNAPSHOTTER gives containerd the archive on standard input.
import_images() {
  # Since containerd 2.0, ctr without --local hands the import to a service that unpacks only for overlayfs.
  ! ctr images import --help | grep -qe --local || set -- "$1" --local
  ctr -n k8s.io images import --snapshotter "$@" - >/dev/null
}

# etcd_in_docker succeeds where the program etcd is kubespray's script that starts a container. Running that would start a second one.
etcd_in_docker() { etcd_program=$(command -v etcd) && [ "$(head -c 2 "$etcd_program")" = '#!' ] && grep -q 'docker run' "$etcd_program"; }

etcd_version() {
  if etcd_in_docker; then
    sed -nE 's/^ *[^ -][^ ]*:v?([0-9]+\.[0-9]+\.[0-9]+)[^ ]* .*/\1/p' "$etcd_program"
  else
    etcd --version 2>/dev/null | sed -n 's/^etcd Version: //p'
  fi
}

# remove_etcd_container ends the one in which kubespray ran this host's member. Docker would start it again beside the service.
remove_etcd_container() {
  [ -e /etc/etcd.env ] && systemctl -q is-active docker || return 0
  set -- "$(sed -n 's/^ETCD_NAME=//p' /etc/etcd.env)" "$(sed -n 's/^ETCD_DATA_DIR=//p' /etc/etcd.env)"
  for id in $(docker ps -aq -f "name=^$1\$" -f "volume=$2"); do docker stop -t 30 "$id" && docker rm "$id"; done >/dev/null
}
