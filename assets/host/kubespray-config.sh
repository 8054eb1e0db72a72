# shellcheck shell=sh
# kubespray-config PATH: write the kubeadm config on standard input, which kubespray's scale.yml reads and does not make.
. ./lib.sh
mark='# Written by kubejet.'
umask 027
if [ -e "$1" ] && ! grep -qxF "$mark" "$1"; then cp -a "$1" "$1.before-kubejet"; fi
{ echo "$mark" && cat; } >"$1.new"
place "$1.new" "$1"
