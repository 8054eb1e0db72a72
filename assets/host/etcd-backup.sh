# shellcheck shell=sh
# etcd-backup BIN_DIR DATA_DIR SITE_KEYS SNAPSHOT [DIR KEEP]: make a backup on a control plane. kubejet also writes this file for its timer.
# SITE_KEYS is the site's own encryption config, and SNAPSHOT one that was taken already; each may be "none".
# With DIR, the newest KEEP backups are kept there. Without, the backup goes to standard output.
# Standard input may bring the key of etcd's CA, for a host that lacks it.
. ./lib.sh
PATH=$1:$PATH
umask 077
take_turn etcd-snapshot
work=$state/incoming/backup
rm -rf "$work"
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM PIPE
mkdir -p "$work/pki/etcd" "$work/etcd-pki"
cd "$work" || exit
cat >etcd-pki/ca-key.pem

if [ "$4" = none ]; then save_snapshot "$2" "$work/snapshot.db"; else mv "$4" snapshot.db; fi
[ "$3" = none ] || cp "$3" pki/site-encryption.yaml
cp "$state/cluster.json" .
for file in ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key sa.pub sa.key; do cp "/etc/kubernetes/pki/$file" pki/; done
[ ! -e /etc/kubernetes/pki/secrets_encryption.yaml ] || cp /etc/kubernetes/pki/secrets_encryption.yaml pki/
tag() { sed -n 's/^ *image: .*://p' "/etc/kubernetes/manifests/$1.yaml" "$state/rendered/$1.yaml" 2>/dev/null | head -n 1; }
if [ -e "$state/host-etcd" ]; then
  cp /etc/ssl/etcd/ssl/ca*.pem etcd-pki/
  etcd=$(etcd --version 2>/dev/null | sed -n 's/^etcd Version: //p')
  [ -n "$etcd" ] || etcd=$(sed -n 's/.*"etcd_version": "\(.*\)".*/\1/p' cluster.json)
  [ -e "$state/builder" ] || read -r _ etcd <"$state/programs/etcd"
else
  cp /etc/kubernetes/pki/etcd/ca.crt /etc/kubernetes/pki/etcd/ca.key pki/etcd/
  etcd=$(tag etcd)
fi
printf '{"format": 1, "taken": "%s", "kubernetes": "%s", "etcd": "%s"}\n' "$(date -u +%FT%TZ)" "$(tag kube-apiserver)" "$etcd" >kubejet-backup.json
files="kubejet-backup.json cluster.json $(find pki etcd-pki -type f -size +0 | sort) snapshot.db"
# shellcheck disable=SC2086 # The names are plain.
pack() { sha256sum $files >SHA256SUMS && tar -czf - $files SHA256SUMS; }
[ $# -gt 4 ] || { pack; exit; }

shift 2
mkdir -p "$3"
pack >"$3/.partial"
gzip -t <"$3/.partial"
sync "$3/.partial"
mv -f "$3/.partial" "$3/etcd-backup-$(date -u +%Y%m%d-%H%M%S).tar.gz"
find "$3/" -maxdepth 1 -name 'etcd-backup-[0-9]*-[0-9]*.tar.gz' | sort -r | tail -n +$(($4 + 1)) | xargs -r rm -f
