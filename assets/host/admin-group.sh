# shellcheck shell=sh
# admin-group BIN_DIR: have kubeadm make super-admin.conf and admin.conf anew, with the config on standard input. They name the same server as before.
. ./lib.sh
take_config
made=$(mktemp -d /etc/kubernetes/.kubejet-admin.XXXXXX)
trap 'rm -rf "$config" "$made"' EXIT
server=$(sed -n 's/^ *server: //p' /etc/kubernetes/admin.conf | head -n 1)
for name in super-admin admin; do
  "$1/kubeadm" init phase kubeconfig $name --config "$config" --kubeconfig-dir "$made" >/dev/null
  sed -i "s|server: .*|server: $server|" "$made/$name.conf"
done
refresh_roots_copy "$made/admin.conf" "$(grep certificate-authority-data /etc/kubernetes/admin.conf)"
place "$made/super-admin.conf" /etc/kubernetes/super-admin.conf
# This comes last, since it tells a later run that all is done.
place "$made/admin.conf" /etc/kubernetes/admin.conf
