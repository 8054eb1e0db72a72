# shellcheck shell=sh
# etcd-redirect [OLD NEW]...: send what this host's member of etcd sends to each old address to the new one. With no addresses, stop that.
# Members that have all moved can agree on their new addresses only once they reach each other, and they know only the old ones.
has() { command -v "$1" >/dev/null; }
chain=KUBEJET-MOVES protocol=108

ip route flush proto $protocol 2>/dev/null || true
if has iptables; then
  { iptables -w -t nat -D OUTPUT -j $chain && iptables -w -t nat -F $chain && iptables -w -t nat -X $chain; } 2>/dev/null || true
elif has nft; then
  nft delete table ip kubejet-moves 2>/dev/null || true
fi
[ $# -gt 0 ] || exit 0

if has iptables; then
  iptables -w -t nat -N $chain 2>/dev/null || iptables -w -t nat -F $chain
  iptables -w -t nat -I OUTPUT -j $chain
else
  nft 'add table ip kubejet-moves; add chain ip kubejet-moves output { type nat hook output priority -101; }'
fi
while [ $# -gt 0 ]; do
  if has iptables; then
    iptables -w -t nat -A $chain -d "$1" -p tcp --dport 2380 -j DNAT --to-destination "$2"
  else
    nft add rule ip kubejet-moves output ip daddr "$1" tcp dport 2380 dnat to "$2"
  fi
  # The kernel needs a route before it looks at any rule, and takes the sender's address from it, which the other member checks.
  way=$(ip -4 route get "$2" | sed -nE '1s/^[0-9.]+ ((via [0-9.]+ )?dev [^ ]+) .*(src [0-9.]+).*/\1 \3/p')
  # shellcheck disable=SC2086 # It is a list of words.
  [ -z "$way" ] || ip route replace "$1" $way proto $protocol
  shift 2
done
