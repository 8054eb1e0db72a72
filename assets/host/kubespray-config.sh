# shellcheck shell=sh
# kubespray-config PATH: write the kubeadm config on standard input, which kubespray's scale.yml reads and does not make.
. ./lib.sh
umask 027
if [ -e "$1" ] && ! grep -qxF "$own_mark" "$1"; then cp -a "$1" "$1.before-kubejet"; fi
{ echo "$own_mark" && cat; } >"$1.new"
place "$1.new" "$1"
