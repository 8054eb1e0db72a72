# shellcheck shell=sh
# hosts-entry LINE: set kubejet's line in /etc/hosts.
. ./lib.sh
set_hosts_entry "$1"
