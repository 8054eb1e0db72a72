# shellcheck shell=sh
# take-runtimes PATH...: unpack these files and folders of other runtimes than runc from the gzipped tar on standard input.
. ./lib.sh
mkdir -p "$state/owned" "$state/incoming/runtimes"
printf '%s\n' "$@" >"$state/owned/other-runtimes"
# The archive comes from another host, so nothing but the named paths is taken from it.
tar -xzf - -C "$state/incoming/runtimes"
for path; do
  mkdir -p "${path%/*}"
  rm -rf "$path"
  mv "$state/incoming/runtimes$path" "$path"
done
rm -rf "$state/incoming/runtimes"
! command -v restorecon >/dev/null || restorecon -R "$@"
case $* in */modules-load.d/*) systemctl restart systemd-modules-load ;; esac
