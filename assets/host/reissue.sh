# shellcheck shell=sh
# reissue BIN_DIR PHASE NAME FILE...: have a phase of `kubeadm init` write its files anew, from the config on standard input.
# kubeadm leaves files that exist, so they are set aside, and put back if it fails.
. ./lib.sh
PATH=$1:$PATH
phase=$2 name=$3
shift 3
take_config
for file; do [ ! -e "$file" ] || mv -f "$file" "$state/incoming/${file##*/}"; done
kubeadm init phase "$phase" "$name" --config "$config" && status=0 || status=$?
for file; do
  old=$state/incoming/${file##*/}
  if [ "$status" != 0 ] && [ -e "$old" ]; then mv -f "$old" "$file"; else rm -f "$old"; fi
done
exit "$status"
