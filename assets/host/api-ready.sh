# shellcheck shell=sh
# api-ready URL: succeed if an API server that answers no anonymous client is ready. For a worker, which has no login to ask with, its answer is enough.
. ./lib.sh
[ -e $api_login.key ] || exit 0
answer=$(ask_health --cert $api_login.crt --key $api_login.key -o /dev/null "$1" | tail -n 1)
[ "${answer##* }" = 200 ] || { echo "$answer" >&2 && exit 1; }
