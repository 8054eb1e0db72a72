# shellcheck shell=sh
# curl CA CLIENT: make the request of the curl config on standard input.
. ./lib.sh
mirror_curl "$1" "$2"
