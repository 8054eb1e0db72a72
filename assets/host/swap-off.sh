# shellcheck shell=sh
# swap-off: turn swap off now and for every boot. clean.sh undoes the lasting part.
. ./lib.sh
if grep -qsE '^[^#]\S*\s+\S+\s+swap\s' /etc/fstab; then
  sed -i -E --follow-symlinks 's/^[^#]\S*\s+\S+\s+swap\s/#kubejet: &/' /etc/fstab
  sync /etc/fstab
fi
# Masking the target also stops swap that is in no fstab, such as zram and auto-discovered partitions.
[ -L /etc/systemd/system/swap.target ] || : >"$state/masked-swap"
systemctl -q --no-reload mask swap.target
[ "$(wc -l </proc/swaps)" -le 1 ] || swapoff -a
