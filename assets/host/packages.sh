# shellcheck shell=sh
# packages try|install FAMILY PACKAGE...: install packages, or only find out whether a repository has them.
# Trying keeps the repositories' indexes in a temporary folder, so that it leaves the host as it was.
# Standard input has three lines, each of which may be empty: the web proxy for HTTP, that for HTTPS, and the hosts that need none.
verb=$1 family=$2
shift 2
export DEBIAN_FRONTEND=noninteractive
for name in http_proxy https_proxy no_proxy; do
  read -r value || true
  [ -z "$value" ] || export "$name=$value"
done
manager=dnf
command -v dnf >/dev/null || manager=yum

if [ "$verb" = install ]; then
  case $family in
    debian)
      apt-get -qq update || true
      apt-get -qq -y --no-install-recommends --no-remove -o DPkg::Lock::Timeout=180 install "$@"
      ;;
    rhel) $manager -q -y --setopt=install_weak_deps=False install "$@" ;;
    suse) zypper -q --non-interactive install --no-recommends "$@" ;;
  esac
  exit
fi

cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
chmod 755 "$cache"
case $family in
  debian)
    mkdir "$cache/partial"
    apt() { timeout 60 apt-get -qq -o "Dir::State::Lists=$cache" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$@"; }
    apt -o Acquire::Retries=0 -o Acquire::http::Timeout=10 update || true
    apt --simulate --no-install-recommends --no-remove install "$@"
    ;;
  rhel) for package; do timeout 120 $manager -q "--setopt=cachedir=$cache" provides "$package"; done ;;
  suse) timeout 120 zypper -q --non-interactive --cache-dir "$cache" install --dry-run --no-recommends "$@" ;;
esac
