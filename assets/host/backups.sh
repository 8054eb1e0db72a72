# shellcheck shell=sh
# backups list DIR...: print the number of kubejet's backups in each folder that has some, "mount" or "local", the newest one's time, and the folder.
# backups sums DIR: stop the timer, and print the size, the checksum and the name of each backup there.
backups_in() { find "$1/" -maxdepth 1 -type f \( -name 'etcd-backup-[0-9]*-[0-9]*.tar.gz' -o -name 'v1.*-[0-9]*-[0-9]*.tar.gz' \) "$2" "$3"; }

verb=$1
shift
if [ "$verb" = sums ]; then
  systemctl -q stop kubejet-etcd-backup.timer kubejet-etcd-backup.service 2>/dev/null || true
  rm -f "$1/.partial"
  backups_in "$1" -printf '%s %f\n' | while read -r size name; do
    sum=$(sha256sum <"$1/$name")
    echo "$size ${sum%% *} $name"
  done
  exit
fi
for dir in "$@" /var/backups/kubejet-from-*; do
  [ -d "$dir" ] || continue
  count=$(backups_in "$dir" -printf '.\n' | wc -l)
  case $(findmnt -no TARGET -T "$dir" | tail -n 1) in / | /var) kind=local ;; *) kind=mount ;; esac
  [ "$count" = 0 ] || printf '%s %s %s %s\n' "$count" $kind "$(backups_in "$dir" -printf '%Ts\n' | sort -n | tail -n 1)" "$dir"
done
