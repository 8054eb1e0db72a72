# shellcheck shell=sh
# etcd-certificates HOST FILE...: install these files of the tar on standard input, in this order, for etcd as a service of the host.
. ./lib.sh
claim
dir=/etc/ssl/etcd/ssl tree=$state/incoming/etcd-certificates host=$1
shift
take_turn etcd-certificates
: >"$state/host-etcd"
rm -rf "$tree"
mkdir -p "$tree" $dir
chmod 700 $dir
tar -xpf - -C "$tree" --no-same-owner --touch
if [ -e "$tree$dir/node-$host.pem" ]; then
  ln -sf "node-$host.pem" $dir/node.pem
  ln -sf "node-$host-key.pem" $dir/node-key.pem
fi
for file; do place "$tree$file" "$file"; done
rm -rf "$tree"
