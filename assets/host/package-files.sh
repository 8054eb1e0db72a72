# shellcheck shell=sh
# package-files try|install FAMILY FILE...: install those of the package files that the host has in no version, with no repository.
verb=$1 family=$2
shift 2
for file; do
  shift
  if [ "$family" = debian ]; then
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$(dpkg-deb -f "$file" Package)" 2>/dev/null)" = installed ] || set -- "$@" "$file"
  else
    rpm -q --quiet "$(rpm -qp --nosignature --qf '%{NAME}' "$file")" || set -- "$@" "$file"
  fi
done
[ $# -gt 0 ] || { echo 'the host has all these packages, so their programs must have been deleted' >&2 && exit 1; }

if [ "$family" != debian ]; then
  [ "$verb" = install ] || set -- --test "$@"
  exec rpm -i "$@"
fi
[ "$verb" = install ] || set -- --simulate "$@"
DEBIAN_FRONTEND=noninteractive exec apt-get -q -y --no-install-recommends --no-remove -o DPkg::Lock::Timeout=180 \
  -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= install "$@" >&2
