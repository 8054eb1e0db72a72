//go:build !race

package op

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// These tests take a simulated cluster of each layout through every operation. testdata/plans holds what each operation planned and did.

const smallCalico = "../../../test/lab/files/calico.yaml"

const calicoKinds = `
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ippools.crd.projectcalico.org},
 spec: {group: crd.projectcalico.org, scope: Cluster, names: {kind: IPPool}}}
`

func (c *cluster) serveCalico() {
	manifest := must(c.store.Keep(c.t.Context(), append(must(os.ReadFile(smallCalico)), calicoKinds...)))
	c.set("kubejet_cni_manifest_checksum: " + manifest.Digest.String())
}

func TestSimulatedPlansOfOurLayout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", "kube_version: 1.33.4\nkube_network_plugin: bridge\nkube_proxy_mode: iptables\n")
		c.run("install", Apply{})
		c.live()
	})
}

func TestSimulatedPlansOfOurLayoutWithKubespraysSettings(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "stock", "kube_version: 1.33.4\netcd_deployment_type: host\nenable_nodelocaldns: true\nkubejet_etcd_backup_schedule: daily\n")
		c.serveCalico()
		c.run("install", Apply{})
		c.set("kube_encrypt_secret_data: true")
		c.run("encrypt", Apply{})
		c.live()
	})
}

func TestSimulatedPlansOfAdoptedLayouts(t *testing.T) {
	for builder, variables := range map[facts.Builder]string{facts.Kubespray: "etcd_deployment_type: host\nevent_ttl_duration: 1h\n", facts.Kubeadm: ""} {
		t.Run(string(builder), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, string(builder), variables)
				c.site.BuildAs(builder)
				c.serveCalico()
				c.live()
			})
		})
	}
}

const changedSettings = `
kubelet_max_pods: 50
kubelet_logfiles_max_nr: 7
kubelet_logfiles_max_size: 20Mi
kubelet_event_record_qps: 9
kubelet_feature_gates: [Some=true]
kubelet_custom_flags: [--v=4, --registry-qps=7]
kubelet_config_extra_args: {podPidsLimit: 4000}
kube_memory_reserved: 300Mi
system_cpu_reserved: 100m
eviction_hard: {memory.available: 200Mi}
kube_apiserver_request_timeout: 2m
kube_apiserver_enable_admission_plugins: [AlwaysAdmit]
kube_profiling: true
kube_kubeadm_scheduler_extra_args: {v: 3}
controller_manager_extra_volumes: [{name: own, hostPath: /srv/own, mountPath: /srv/own}]
etcd_quota_backend_bytes: 4000000000
kube_proxy_conntrack_min: 5
kube_proxy_strict_arp: true
kube_proxy_metrics_bind_address: 0.0.0.0:10249
kube_proxy_sync_period: 20s
containerd_oom_score: -5
containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://hub.example"}]}]
coredns_version: 1.13.0
auto_renew_certificates: true
node_labels: {zone: a}`

// live goes through the operations on a running cluster.
func (c *cluster) live() {
	c.expectIdle()

	c.set(changedSettings)
	c.run("settings", Apply{})
	c.expectIdle()

	c.add("w3")
	c.run("add-worker", AddNodes{[]string{"w3"}})
	c.add("cp4")
	c.run("add-control-plane", AddNodes{[]string{"cp4"}})
	c.expectIdle()

	c.run("remove-control-plane", RemoveNodes{Names: []string{"cp4"}})
	c.site.SwitchOff("w3")
	c.run("remove-dead-worker", RemoveNodes{Names: []string{"w3"}, Dead: true})
	c.list("cp1", "cp2", "cp3", "w1", "w2")
	c.site.SwitchOff("w2")
	c.site.Blank("w2")
	c.run("replace-worker", ReplaceNode{Name: "w2"})

	c.site.Host("w1").Active["kubelet.service"] = false
	delete(c.site.Host("cp2").Files, spec.ManifestDir+"/kube-scheduler.yaml")
	c.run("repair", repair(map[string]string{"w1": "kubelet-down", "cp2": "controller-down"}))
	c.run("reboot", Reboot{Names: []string{"cp2", "w1", "w2"}, Run: "true"})
	c.run("renew", Renew{})

	file := filepath.Join(c.t.TempDir(), "backup.tar.gz")
	must(Backup(c.t.Context(), c.command(), file))
	c.set("kube_version: 1.34.3")
	c.run("upgrade", Upgrade{})
	c.expectIdle()
	from := must(OpenBackup(c.t.Context(), c.command(), file))
	defer from.Close()
	c.run("restore", Restore{From: from, AcceptDataLoss: true})
	c.run("reset", Reset{})
}

func repair(faults map[string]string) Repair {
	repairs := doctor.Repairs{}
	for host, id := range faults {
		kind, _ := lists.Find(doctor.Kinds, func(kind doctor.Kind) bool { return kind.ID == id })
		repairs[host] = kind.MendedBy
	}
	return Repair{repairs}
}

func TestSimulatedAHostThatIsOffIsNoSuccess(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.SwitchOff("w2")
		for _, operation := range []engine.Operation{Renew{}, Reset{}} {
			for limit, code := range map[string]int{"": 4, "!w2": 0} {
				command := c.command()
				command.Limit = limit
				proposal := must(operation.Propose(c.t.Context(), command))
				same(c.t, fmt.Sprintf("the exit code of %T with --limit %q", operation, limit), fail.ExitCode(proposal.Incomplete), code)
			}
		}
	})
}
