# shellcheck shell=sh
# selinux-mode MODE: set SELinux's mode for future boots, and also now as far as that is possible without a reboot.
sed -i --follow-symlinks "s/^SELINUX=.*/SELINUX=$1/" /etc/selinux/config
sync /etc/selinux/config
[ -e /sys/fs/selinux/enforce ] || exit 0
if [ "$1" = enforcing ]; then echo 1; else echo 0; fi >/sys/fs/selinux/enforce
