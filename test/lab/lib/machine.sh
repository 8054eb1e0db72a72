# shellcheck shell=bash disable=SC2034,SC2154 # shares variables with common.sh and the scripts that source it
# One host's disk, cable and power. Source it after common.sh.
source "$scripts/lib/process.sh"
source "$scripts/lib/cgroups.sh"

# select_host NAME sets the variables that all else here uses. Only $disk outlasts a power cut.
select_host() {
  check_name "$1"
  name=$1
  disk=$live/hosts/$name
  state=$live/power/$name
  netns=$site_netns-$name
  number=
  if [[ -e $disk/number ]]; then number=$(<"$disk/number"); fi
}

is_vm() { [[ -e $disk/image ]]; }

# A fixed address keeps the peers' ARP caches right across a reboot.
mac_address() { printf '02:77:00:00:01:%02x' "$number"; }

# check_address N refuses an address that this host cannot have.
check_address() {
  local file
  [[ -e $live/ready ]] || die "the site is down: run $scripts/site up"
  if [[ ! $1 =~ ^[1-9][0-9]{0,2}$ ]] || (($1 < 2 || $1 > 254)); then die "$name needs an address number from 2 to 254"; fi
  [[ ${number:-$1} == "$1" ]] || die "$name is at $subnet.$number; remove it to give it another address"
  for file in "$live"/hosts/*/number; do
    [[ $file == "$disk/number" || $(<"$file") != "$1" ]] || die "$subnet.$1 belongs to $(basename "${file%/*}")"
  done
}

# write_identity DIR writes under DIR the files that make one installed system differ from the next.
write_identity() {
  local type
  rm -rf "$1"
  mkdir -p "$1/etc/ssh"
  echo "$name" >"$1/etc/hostname"
  tr -d - </proc/sys/kernel/random/uuid >"$1/etc/machine-id"
  for type in ed25519 ecdsa; do ssh-keygen -q -t $type -N '' -C "$name" -f "$1/etc/ssh/ssh_host_${type}_key"; done
  install -d -m 700 "$1/root" "$1/root/.ssh"
  install -m 600 "$cache/key.pub" "$1/root/.ssh/authorized_keys"
}

# After this, peers hear nothing more: not even the FINs and RSTs of dying processes.
pull_cable() { [[ -z $number ]] || ip -n "$site_netns" link set "v$number" down 2>/dev/null || true; }

# release frees all that one boot held.
release() {
  local cgroup
  pull_cable
  if [[ -e $state/cgroups ]]; then
    while read -r cgroup; do destroy_cgroup "$cgroup"; done <"$state/cgroups"
  fi
  [[ -z $number ]] || ip -n "$site_netns" link del "v$number" 2>/dev/null || true
  ip netns del "$netns" 2>/dev/null || true
}
