# shellcheck shell=sh
# Written by kubejet, which undoes any edit. Change the inventory instead.
# Sets the routes to the other nodes' pods, and NAT for what pods send elsewhere. It is safe to run again.
set -eu
pods='{{.Pods}}' protocol='{{.Protocol}}' routes=/etc/kubejet/bridge-routes
PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin
exec 9</etc/kubejet
flock 9

if command -v iptables >/dev/null; then
  iptables-restore -w --noflush <<RULES
*nat
:KUBEJET-POSTROUTING - [0:0]
-A KUBEJET-POSTROUTING -s $pods ! -d $pods -j MASQUERADE
COMMIT
*filter
:KUBEJET-FORWARD - [0:0]
-A KUBEJET-FORWARD -s $pods -j ACCEPT
-A KUBEJET-FORWARD -d $pods -j ACCEPT
COMMIT
RULES
  # Appended, so that the site's own rules come first.
  iptables -w -t nat -C POSTROUTING -j KUBEJET-POSTROUTING 2>/dev/null || iptables -w -t nat -A POSTROUTING -j KUBEJET-POSTROUTING
  iptables -w -C FORWARD -j KUBEJET-FORWARD 2>/dev/null || iptables -w -A FORWARD -j KUBEJET-FORWARD
else
  nft -f - <<RULES
add table ip kubejet
add chain ip kubejet postrouting { type nat hook postrouting priority 100; }
flush chain ip kubejet postrouting
add rule ip kubejet postrouting ip saddr $pods ip daddr != $pods masquerade
RULES
fi

[ -e $routes ] || exit 0
{
  ip -4 route show proto "$protocol" | cut -d' ' -f1 | while read -r range; do
    grep -q "^$range " $routes || echo "route del $range proto $protocol"
  done
  sed -n "s|^\([0-9][^ ]*\) \([^ ]*\).*|route replace \1 via \2 proto $protocol|p" $routes
} | ip -force -batch -
