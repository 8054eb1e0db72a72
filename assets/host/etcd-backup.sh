# shellcheck shell=sh
# etcd-backup BIN_DIR DATA_DIR SITE_KEYS DIR KEEP: make a backup in DIR, and keep the newest KEEP. kubejet writes this file for its timer.
# SITE_KEYS is the site's own encryption config, or "none".
. ./lib.sh
PATH=$1:$PATH dir=$4 keep=$5
umask 077
begin_timer kubejet-etcd-backup
take_turn etcd-snapshot
work=$state/incoming/backup
rm -rf "$work"
trap 'rm -rf "$work" "$dir/.partial"' EXIT
trap 'exit 1' HUP INT TERM PIPE
mkdir -p "$work/pki/etcd" "$work/etcd-pki" "$dir"
cd "$work" || exit

save_snapshot "$2" "$work/snapshot.db"
[ "$3" = none ] || cp "$3" pki/site-encryption.yaml
cp "$state/cluster.json" .
for file in ca.crt front-proxy-ca.crt front-proxy-ca.key sa.pub sa.key; do cp "/etc/kubernetes/pki/$file" pki/; done
# Some sites keep the CA's key off the hosts.
for file in ca.key secrets_encryption.yaml apiserver.crt; do [ ! -e "/etc/kubernetes/pki/$file" ] || cp "/etc/kubernetes/pki/$file" pki/; done
tag() { sed -n 's/^ *image: .*://p' "/etc/kubernetes/manifests/$1.yaml" "$state/rendered/$1.yaml" 2>/dev/null | head -n 1; }
if [ -e "$state/host-etcd" ]; then
  cp /etc/ssl/etcd/ssl/ca*.pem etcd-pki/
  etcd=$(etcd_version)
  [ -n "$etcd" ] || etcd=$(sed -n 's/.*"etcd_version": "\(.*\)".*/\1/p' cluster.json)
  [ -e "$state/builder" ] || read -r _ etcd <"$state/programs/etcd"
else
  cp /etc/kubernetes/pki/etcd/ca.crt /etc/kubernetes/pki/etcd/ca.key pki/etcd/
  etcd=$(tag etcd)
fi
printf '{"format": 1, "taken": "%s", "kubernetes": "%s", "etcd": "%s"}\n' "$(date -u +%FT%TZ)" "$(tag kube-apiserver)" "$etcd" >kubejet-backup.json

# shellcheck disable=SC2046 # The names are plain.
set -- kubejet-backup.json cluster.json $(find pki etcd-pki -type f -size +0 | sort) snapshot.db
sha256sum "$@" >SHA256SUMS
need_room "$dir" "$(stat -c %s snapshot.db)"
tar -czf "$dir/.partial" "$@" SHA256SUMS
sync "$dir/.partial"
tar -xzOf "$dir/.partial" snapshot.db | cmp - snapshot.db
mv -f "$dir/.partial" "$dir/etcd-backup-$(date -u +%Y%m%d-%H%M%S).tar.gz"
find "$dir/" -maxdepth 1 -name 'etcd-backup-[0-9]*-[0-9]*.tar.gz' | sort -r | tail -n +$((keep + 1)) | xargs -rd '\n' rm -f
end_timer kubejet-etcd-backup
