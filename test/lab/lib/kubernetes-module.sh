# shellcheck shell=bash
# kubernetes_module VERSION enters a scratch module that requires that Kubernetes, and sets the ldflags that name it. Source it after go-build.sh.
kubernetes_module() {
  local major minor patch upstream_go_mod staging package
  IFS=. read -r major minor patch <<<"$1"
  go_module kubernetes
  # The module finds its staging modules by `replace` lines, which count for nothing in a dependency.
  upstream_go_mod=$(go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$1")
  awk '$2 == "v0.0.0" {print $1}' "$upstream_go_mod" | while read -r staging; do
    go mod edit -require "$staging@v0.$minor.$patch"
  done
  go mod edit -require "k8s.io/kubernetes@v$1"

  ldflags=
  for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
    ldflags+=" -X $package.gitVersion=v$1 -X $package.gitMajor=$major -X $package.gitMinor=$minor"
    ldflags+=" -X $package.gitTreeState=clean"
  done
}
