# shellcheck shell=sh
# Written by kubejet, which undoes any edit. Change the inventory instead.
# Sets the routes to the other nodes' pods, and NAT for what pods send elsewhere. It is safe to run again.
set -eu
pods='{{.Pods}}' pods6='{{if .Pods6.IsValid}}{{.Pods6}}{{end}}' protocol='{{.Protocol}}' routes=/etc/kubejet/bridge-routes
PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin
exec 9</etc/kubejet
flock 9

# set_rules FAMILY RANGE, where FAMILY is ip or ip6.
set_rules() {
  tables=${1}tables
  if command -v "$tables" >/dev/null; then
    "$tables-restore" -w --noflush <<RULES
*nat
:KUBEJET-POSTROUTING - [0:0]
-A KUBEJET-POSTROUTING -s $2 ! -d $2 -j MASQUERADE
COMMIT
*filter
:KUBEJET-FORWARD - [0:0]
-A KUBEJET-FORWARD -s $2 -j ACCEPT
-A KUBEJET-FORWARD -d $2 -j ACCEPT
COMMIT
RULES
    # Appended, so that the site's own rules come first.
    $tables -w -t nat -C POSTROUTING -j KUBEJET-POSTROUTING 2>/dev/null || $tables -w -t nat -A POSTROUTING -j KUBEJET-POSTROUTING
    $tables -w -C FORWARD -j KUBEJET-FORWARD 2>/dev/null || $tables -w -A FORWARD -j KUBEJET-FORWARD
  else
    nft -f - <<RULES
add table $1 kubejet
add chain $1 kubejet postrouting { type nat hook postrouting priority 100; }
flush chain $1 kubejet postrouting
add rule $1 kubejet postrouting $1 saddr $2 $1 daddr != $2 masquerade
RULES
  fi
}
set_rules ip "$pods"
[ -z "$pods6" ] || set_rules ip6 "$pods6"

[ -e $routes ] || exit 0
{
  for family in -4 ${pods6:+-6}; do ip "$family" route show proto "$protocol"; done | cut -d' ' -f1 | while read -r range; do
    grep -q "^$range " $routes || echo "route del $range proto $protocol"
  done
  sed -n "s|^\([0-9a-f][^ ]*\) \([^ ]*\).*|route replace \1 via \2 proto $protocol|p" $routes
} | ip -force -batch -
