# shellcheck shell=sh
# firewalld-unsaved: print what firewalld allows now and would forget at a reload.
entries() {
  firewall-cmd "$@" --list-all-zones | while read -r key values; do
    case $key in
      services: | ports: | sources: | protocols:) for value in $values; do echo "zone $zone, $key $value"; done ;;
      rule) echo "zone $zone, rule $values" ;;
      *: | '' | rich) ;;
      *) zone=$key ;;
    esac
  done
}
set -f
saved=$(entries --permanent)
entries | grep -vxF -e "$saved" || true
