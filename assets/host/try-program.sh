# shellcheck shell=sh
# try-program BIN_DIR NAME CHECKSUM VERSION FLAG...: have a staged kubeadm read the config on standard input, or a staged kubelet its flags.
. ./lib.sh
source=$state/staged/${3#*:} name=$2 version=$4
[ -e "$source" ] || source=$1/$2
# Run the program from BIN_DIR, where the host is known to allow programs to run.
trial=$1/.$2-$4.kubejet
shift 4
take_turn trial
take_config
trap 'rm -f "$config" "$trial"' EXIT
rm -f "$trial"
ln "$source" "$trial" 2>/dev/null || cp "$source" "$trial"
chmod 755 "$trial"

if [ "$name" = kubeadm ]; then actual=$("$trial" version -o short); else actual=$("$trial" --version); fi
[ "${actual##* }" = "$version" ] || { echo "${actual##* }" >&2 && exit 77; }
if [ "$name" = kubeadm ]; then
  "$trial" config images list --config "$config" >/dev/null
  exit
fi
# The kubelet reads its config only after it has accepted all flags and feature gates, so an error about the missing file means that they are valid.
out=$("$trial" "$@" --config /nonexistent/kubejet 2>&1) || true
case $out in *'config file'*/nonexistent/kubejet*) exit 0 ;; esac
printf '%s\n' "$out" | grep -iE 'error|failed|unknown|invalid' | head -n 3 | cut -c1-300 >&2
exit 1
