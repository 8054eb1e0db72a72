# shellcheck shell=sh
# run-command: run the site's command, from standard input, as a unit, so that a dropped connection does not cut a package manager off.
. ./lib.sh
while systemctl show -p ActiveState kubejet-run | grep -qE '=(de)?activating'; do sleep 1; done
take_config
# shellcheck disable=SC2016 # The unit's shell expands it.
systemd-run -q --unit kubejet-run --collect -p Type=oneshot -p KillMode=process --setenv "PATH=$PATH" --setenv HOME=/root \
  /bin/sh -c 'exec /bin/sh "$1" >/var/lib/kubejet/run.log 2>&1' sh "$config" 2>/dev/null && status=0 || status=$?
cat "$state/run.log"
[ "$status" = 0 ] || { tail -n 12 "$state/run.log" >&2 && exit 1; }
