# The DEB and the RPM. Sources are relative to the folder that release/dist fills.
name: kubejet
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The kubejet authors
homepage: https://github.com/kubejet/kubejet
license: Apache-2.0
description: |-
  Install, change, upgrade and repair Kubernetes clusters
  kubejet reads a kubespray inventory and drives kubeadm over SSH, from a mirror
  or from one carried-in file.
rpm:
  # The default is the name of the machine that builds it.
  buildhost: localhost
contents:
  - {src: "linux/${ARCH}/kubejet", dst: /usr/bin/kubejet, expand: true}
  - {src: "man/*", dst: /usr/share/man/man1/}
  - {src: completion.bash, dst: /usr/share/bash-completion/completions/kubejet}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/kubejet.fish}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_kubejet, packager: deb}
  - {src: completion.zsh, dst: /usr/share/zsh/site-functions/_kubejet, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/kubejet/copyright}
  - {src: NOTICES, dst: /usr/share/doc/kubejet/NOTICES}
  - {src: README.md, dst: /usr/share/doc/kubejet/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/kubejet/CHANGELOG.md}
  - {src: docs, dst: /usr/share/doc/kubejet/docs, type: tree}
