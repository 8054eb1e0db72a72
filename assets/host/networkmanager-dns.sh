# shellcheck shell=sh
# networkmanager-dns ADDRESS DOMAINS SERVERS: add search domains and name servers, each with commas between, to the connection that has the address.
device=$(ip -o address show to "$1" | sed -n '1s/^[0-9]*: \([^ ]*\).*/\1/p')
connection=$(nmcli -g GENERAL.CONNECTION device show "$device")
ipv4=$(printf '%s' "$3" | tr , '\n' | sed /:/d | paste -sd ,)
ipv6=$(printf '%s' "$3" | tr , '\n' | sed -n /:/p | paste -sd ,)
set -- ${2:++ipv4.dns-search "$2"} ${ipv4:++ipv4.dns "$ipv4"} ${ipv6:++ipv6.dns "$ipv6"}
nmcli connection modify "$connection" "$@"
# Reapplying the whole connection would also bring in edits that the site has saved and not yet put into effect.
nmcli device modify "$device" "$@" >&2
