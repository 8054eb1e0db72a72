# shellcheck shell=sh
# firewalld unsaved: print what a reload would forget.
# firewalld fit RANGE...: print why our zone and policies cannot be added, if so.
# firewalld load: put our files into effect, or take them away again if firewalld rejects them.
. ./lib.sh
case $1 in
  unsaved) firewalld_unsaved ;;
  fit)
    shift
    firewall-cmd --get-policies >/dev/null 2>&1 || echo "it is older than 0.9, and has no policies"
    for range; do
      zone=$(firewall-cmd --permanent "--get-zone-of-source=$range" 2>/dev/null) || continue
      [ "$zone" = kubejet ] || echo "$range is a source of the zone $zone already"
    done
    ;;
  load)
    # Delete our files if firewalld rejects the config: they would keep it from starting at the next boot.
    firewall-cmd --check-config >&2 || { rm -f /etc/firewalld/zones/kubejet.xml /etc/firewalld/policies/kubejet-*.xml && exit 1; }
    firewall-cmd -q --reload
    # With the iptables backend, a reload drops the bridge network's rules.
    systemctl try-restart kubejet-bridge 2>/dev/null || true
    ;;
esac
