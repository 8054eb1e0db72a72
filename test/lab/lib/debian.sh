# shellcheck shell=bash
# debian_tree VARIANT SUITE DIR PACKAGES unpacks Debian into DIR, from the machine's own Debian
# mirror if it has one and from mmdebstrap's default if not.
debian_tree() {
  local mirror
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
  mmdebstrap --variant="$1" --include="$4" "$2" "$3" ${mirror:+"$mirror"}
}
