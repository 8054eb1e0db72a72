# shellcheck shell=bash
# Builds other projects' programs from the Go module proxy, in a scratch module under ./src.
export GOWORK=off CGO_ENABLED=0

# go_module NAME enters a new scratch module; the programs go to $out.
go_module() {
  out=${out:-$PWD}
  mkdir -p "$out/src/$1"
  cd "$out/src/$1" || return
  go mod init lab
}

# go_build OUTPUT PACKAGE...; OUTPUT is a file name, or . for each package's own.
go_build() {
  go build -mod=mod -buildvcs=false -tags no_btrfs -ldflags "-s -w ${ldflags:-}" -o "$out/$1" "${@:2}"
}
