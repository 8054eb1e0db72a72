package op

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// withDedicatedEtcd is one blank control plane and worker, and w7 to w9 for etcd alone.
func withDedicatedEtcd(t *testing.T) *world {
	w := blank(t, 1, 1, "")
	hosts := "[kube_control_plane]\ncp1 ansible_host=192.0.2.11\n[kube_node]\nw1 ansible_host=192.0.2.21\n[etcd]\n"
	for _, name := range []string{"w7", "w8", "w9"} {
		w.hosts[name], hosts = blankHost(name), hosts+fmt.Sprintf("%s ansible_host=%s\n", name, addressOf(name))
	}
	w.write("hosts.ini", hosts)
	// As in kubespray's sample, etcd's hosts do not see the cluster's variables.
	w.write("group_vars/all.yml", "")
	w.configure(commonVariables)
	w.write("group_vars/etcd.yml", "etcd_deployment_type: host\n")
	return w
}

func TestDedicatedHostsGetOnlyEtcd(t *testing.T) {
	plan := withDedicatedEtcd(t).plan()
	same(t, "steps", labels(plan.On("w8"), anyStep), []string{"w8 etcd-certificates", "w8 etcd-install", "w8 etcd-start", "w8 etcd-up"})
	same(t, "the control plane's", labels(plan.On("cp1"), onEtcd), []string{"cp1 etcd-certificates", "cp1 etcd-tools"})
	for failing, kept := range map[string]string{"cp1 etcd-certificates": "w7 etcd-start", "w9 etcd-up": "cp1 init"} {
		same(t, kept+" after a failed "+failing, slices.Contains(labels(rehearse(t, plan, failing), anyStep), kept), false)
	}
}

func TestGuardsOfDedicatedEtcd(t *testing.T) {
	ours := func(host *facts.Host) {
		host.Stage, host.Owned["etcd-install"], host.Present["/var/lib/etcd/member"] = facts.Prepared, []string{spec.EtcdEnv}, true
		host.Files[spec.EtcdCACert] = otherCA
	}
	checkGuards(t, withDedicatedEtcd(t), []guard{
		{"one is off", "w9 ssh-unreachable", func(w *world) { delete(w.hosts, "w9") }},
		{"one is left out", "limit-founding", func(w *world) { w.limit = "!w9" }},
		{"another etcd's data", "w7 other-etcd", func(w *world) { w.hosts["w7"].Present["/var/lib/etcd/member"] = true }},
		{"another etcd's settings", "w7 other-etcd", func(w *world) { w.hosts["w7"].Files[spec.EtcdEnv] = facts.File{Content: []byte("ETCD_DATA_DIR=/srv")} }},
		{"a cluster with no control plane", "w7 control-planes-lost", func(w *world) { ours(w.hosts["w7"]) }},
		{"another cluster's member", "w7 other-cluster", func(w *world) { ours(w.hosts["w7"]); w.hosts["cp1"].Files[spec.EtcdCACert] = ownCA }},
	})
}

func TestOnlyUpgradeChangesAVersion(t *testing.T) {
	image := func(w *world, host, pod, tag string) {
		manifest := staticPod(pod, tag)
		w.hosts[host].Files[spec.ManifestDir+"/"+pod+".yaml"], w.hosts[host].Files[spec.StateDir+"/rendered/"+pod+".yaml"] = manifest, manifest
	}
	checkGuards(t, running(t, 3, 1, ""), []guard{
		{"an older etcd", "cp2 version-changed", func(w *world) { image(w, "cp2", "etcd", "v3.5.33") }},
		{"half a hop", "cp2 upgrade-unfinished", func(w *world) {
			image(w, "cp1", "kube-apiserver", "v1.34.11")
			image(w, "cp2", "kube-apiserver", "v1.33.4")
		}},
		{"half a restore", "cp1 restore-unfinished", func(w *world) { w.hosts["cp1"].Files[spec.RestoreMark] = facts.File{Content: []byte("1f swapped\n")} }},
		{"a full database", "etcd-full", func(w *world) { w.hosts["cp1"].Health.EtcdReason = "ALARM NOSPACE" }},
	})
}
