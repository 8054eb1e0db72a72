# shellcheck shell=sh
# ufw: run each line of standard input as a command of ufw. The comment tells our rules from the site's.
set -f
while read -r command; do
  # shellcheck disable=SC2086 # The line is ufw's arguments, which kubejet has made from addresses and ports.
  ufw $command comment kubejet >&2 </dev/null
done
