# shellcheck shell=bash
# A namespace host's cgroups, on machines with cgroup v1 or v2.

has_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# v1_hierarchies prints the folder, the controllers and our own cgroup for each mounted hierarchy.
v1_hierarchies() {
  local controllers path folder
  while IFS=: read -r _ controllers path; do
    folder=${controllers#name=}
    [[ -d /sys/fs/cgroup/${folder:=unified} ]] && echo "$folder ${controllers:-none} $path"
  done </proc/self/cgroup
  return 0
}

# On v1 a host's cgroups are children of the caller's, so the caller's limits still hold.
v1_parents() {
  local folder path
  while read -r folder _ path; do
    # In a container the hierarchy may be mounted from our own cgroup down.
    [[ -d /sys/fs/cgroup/$folder$path ]] || path=
    echo "/sys/fs/cgroup/$folder$path"
  done < <(v1_hierarchies)
}

# On v2 only a cgroup with no process in it can hand controllers down. Under systemd the caller is
# alone in a delegated scope, and steps aside; without systemd there is only the root.
v2_parent() {
  local parent=/sys/fs/cgroup controller
  if [[ -d /run/systemd/system ]]; then
    parent+=$(sed -n 's/^0:://p' /proc/self/cgroup)
    mkdir "$parent/power"
    until [[ -z $(<"$parent/cgroup.procs") ]]; do
      xargs -n 1 <"$parent/cgroup.procs" >"$parent/power/cgroup.procs" 2>/dev/null || true
    done
    for controller in $(<"$parent/cgroup.controllers"); do echo "+$controller" >"$parent/cgroup.subtree_control"; done
  fi
  for controller in cpu cpuset memory pids; do
    grep -qw $controller "$parent/cgroup.subtree_control" ||
      die "the kubelet needs the $controller controller, which $parent/cgroup.subtree_control lacks"
  done
  echo "$parent"
}

cgroup_parents() { if has_cgroup_v2; then v2_parent; else v1_parents; fi; }

# create_cgroup DIR
create_cgroup() {
  local file
  mkdir -p "$1"
  if ! has_cgroup_v2 && [[ -e $1/cpuset.cpus ]]; then
    for file in cpuset.{cpus,mems}; do cat "$1/../$file" >"$1/$file"; done
  fi
}

# destroy_cgroup DIR kills what runs in it and below it, and removes them all.
destroy_cgroup() {
  local deadline=$((SECONDS + 30))
  while [[ -d $1 ]]; do
    find "$1" -depth -type d -exec rmdir {} + 2>/dev/null && return
    ((SECONDS < deadline)) || die "processes in $1 do not die"
    { find "$1" -name cgroup.procs -exec cat {} + | grep -vx 0 | xargs -r kill -9; } 2>/dev/null || true
    sleep 0.05
  done
}
