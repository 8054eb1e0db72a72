# Releases are static, and so is all but the race detector's build, so that they share one build cache.
export CGO_ENABLED := 0

LINT_VERSION := 2.12.2
TOOLS ?= /var/tmp/kubejet-tools
LINT := $(TOOLS)/$(LINT_VERSION)/bin/golangci-lint
# Cached findings name their files by full path, so each checkout has its own.
LINT_CACHE := $(TOOLS)/cache$(CURDIR)
NFPM_VERSION := 2.45.2
export NFPM := $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm
TOFU_VERSION := 1.11.5
export TOFU ?= $(TOOLS)/tofu-$(TOFU_VERSION)/bin/tofu
SCRIPTS = $(shell grep -rlE '^\#!.*sh$$|^\# shellcheck shell' .ci assets release test)

# The lab needs root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo -E env "PATH=$(PATH)") env KUBEJET=$(CURDIR)/bin/kubejet
LAB_TEST := go test -count=1 -v -tags lab -exec '$(AS_ROOT)'
SOAK_PARTS := Flannel Newcomer Local Oldest Interrupted Rollback Settings DualStack Balancer VIP VM \
	ControlPlanes ControlPlanesWithHostEtcd DedicatedEtcd Upgrade UpgradeOldest UpgradeNewest UpgradeRollback Upkeep Restore RestoreDedicatedEtcd Certificates \
	KillGrowing KillChanging KillHostEtcd PowerCuts NetworkCuts \
	BundleUpgrade Mirrors CalicoObjects CiliumObjects CustomNetwork Doctor DeletedNode Takeover TakeoverOld TakeoverOldPlanes TakeoverUpkeep TakeoverKubeadm TakeoverSettings AddonsBundle \
	Docker DockerMove DockerKill HandOver Options HostServices \
	Terraform Release Runbooks Impact \
	Tickets KillTickets Rotation RotationWaits KillRotation CompanyCA Moves KillMoves ShippedSite ShippedSiteWithHostEtcd \
	Hostile HostileKubespray Chaos LostData UndoneUpgrade FalseSuccess StuckDrains Released \
	Stock StockUpgrade Crowded SystemUFW SystemFirewalld SystemSELinux Conformance UpgradeMiddle Catalogue
# What a part needs built before its clock starts.
PREPARE_VM := vm
PREPARE_Runbooks := 1.33
PREPARE_Impact := 1.33
PREPARE_Terraform := 1.33
PREPARE_AddonsBundle := addons
PREPARE_Options := addons calico multus
PREPARE_HostServices := deb-chrony deb-systemd-resolved deb-network-manager
PREPARE_Mirrors := containerd-1.7
PREPARE_UpgradeOldest := 1.22 1.23 1.24 1.25
PREPARE_TakeoverOld := 1.24
PREPARE_TakeoverOldPlanes := 1.24 1.25
PREPARE_Docker := 1.23 deb-docker.io
PREPARE_DockerMove := 1.23 1.24 deb-docker.io
PREPARE_DockerKill := 1.23 1.24 deb-docker.io
PREPARE_HandOver := 1.33 addons
PREPARE_UpgradeNewest := 1.35 1.36
PREPARE_UpgradeRollback := 1.33
PREPARE_UpgradeMiddle := 1.25 1.26 1.27 1.28 1.29 1.30 1.31
PREPARE_Hostile := 1.33 calico
PREPARE_HostileKubespray := 1.33
PREPARE_TakeoverSettings := 1.33 calico
PREPARE_UndoneUpgrade := 1.33
PREPARE_Rotation := calico
PREPARE_ShippedSite := calico
PREPARE_ShippedSiteWithHostEtcd := calico
PREPARE_CompanyCA := 1.33
PREPARE_Released := 1.33
PREPARE_Stock := vm calico extras
PREPARE_StockUpgrade := vm calico extras 1.33
PREPARE_Crowded := vm calico
PREPARE_SystemUFW := vm-ufw calico
PREPARE_SystemFirewalld := vm-firewalld calico
PREPARE_SystemSELinux := vm-selinux calico
PREPARE_Conformance := conformance calico containerd-2.4
PREPARE_Catalogue := 1.36 1.37 calico containerd-2.4
ROUNDS ?= 3
PARTS ?= operations upgrade commands big many far bundle

.PHONY: build test quick lint unit scenarios soak soak-lab soak-variables $(SOAK_PARTS:%=soak-%) bench demo demo-down dist dist-tools catalogue
.NOTPARALLEL:

build:
	go build -buildvcs=auto -o bin/kubejet ./cmd/kubejet

test: lint unit scenarios

lint: $(LINT)
	test/lab/apt-install shellcheck
	shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)
	go vet -tags lab,labvm,soak ./...
	GOLANGCI_LINT_CACHE=$(LINT_CACHE) $(LINT) run

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(TOOLS)/$(LINT_VERSION) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

# With -short, the tests that need root and an sshd are left out, and the property tests take fewer seeds.
quick:
	go test -short -vet=off ./...

unit:
	test/lab/apt-install gcc libc6-dev prometheus
	CGO_ENABLED=1 go test -race -vet=off ./...
	go test -vet=off -run '^TestSimulated' ./pkg/internal/op ./pkg/internal/component/...

scenarios: build
	test/lab/prepare 1.33 addons calico
	$(LAB_TEST) -timeout 50m -short -parallel 8 -run '^Test(Lifecycle|Hardened|KillSample|Bundle|PlainJoin|Takeover|Addons)$$' ./test/e2e

soak: soak-lab soak-variables $(SOAK_PARTS:%=soak-%)

soak-lab:
	test/lab/prepare
	$(LAB_TEST) -timeout 30m ./test/lab

soak-variables:
	go test -count=1 -tags soak -run EveryVariable ./pkg/internal/op

$(SOAK_PARTS:%=soak-%): soak-%: build
	test/lab/prepare $(PREPARE_$*)
	$(LAB_TEST) -timeout 30m -run '^Test$*$$' ./test/e2e

soak-Release: dist-tools
soak-Terraform: $(TOFU)

$(TOFU):
	micromamba create -q -y -p $(TOOLS)/tofu-$(TOFU_VERSION) -c conda-forge opentofu=$(TOFU_VERSION)

$(NFPM):
	GOBIN=$(dir $@) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

dist-tools: $(NFPM)
	test/lab/apt-install zip

dist: dist-tools
	rm -rf dist
	release/dist dist

catalogue: build
	rm -f bin/found.cfg
	bin/kubejet catalogue update bin/found.cfg
	go run ./release/catalogue bin/found.cfg airgap
	go test ./pkg/internal/resolve -run VariablesPage -update
	go test ./pkg/internal/catalogue

bench: build
	test/lab/prepare 1.33
	go run -exec '$(AS_ROOT)' ./test/bench -rounds $(ROUNDS) -picture docs/install.svg $(PARTS)

demo: build
	test/demo

demo-down:
	test/lab/site down
