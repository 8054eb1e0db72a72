package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Cluster checks the settings of the whole cluster against what runs.
func Cluster(s converge.Scope, waived []string) (findings Findings) {
	findings.Refuse(fail.Join(slices.Concat(founding(s), fixedSettings(s), podRanges(s), impossibleLimits(s))))
	findings.report(oldVersionID, "", oldVersion(s), waived)
	findings.warn("pod-range-low", "", podRangeLow(s))
	if etcd := s.Cluster.Etcd; !etcd.OnHost && s.Cluster.Version.AtLeast(1, 36) && etcd.Version != (spec.Version{}) && !etcd.Version.AtLeast(3, 6) {
		findings.Refuse(refusal("etcd-too-old", "", fmt.Sprintf("etcd_version is %s, and kubeadm 1.36 and later need etcd 3.6", etcd.Version),
			"Remove the variable, or set a version of 3.6."))
	}
	if s.Cluster.Delivery != spec.Pulled && strings.Contains(s.Cluster.ControlPlane.Components[spec.APIServer].Args["enable-admission-plugins"], "AlwaysPullImages") {
		findings.Refuse(refusal("always-pull", "", "the admission plugin AlwaysPullImages makes every pod pull from a registry, but these hosts get their images without one",
			"Take it out of kube_apiserver_enable_admission_plugins, or fill a registry with `kubejet bundle push` and use that."))
	}
	for _, problem := range []*fail.Problem{encryption(s), networkStep(s)} {
		if problem != nil {
			findings.Refuse(problem)
		}
	}
	return findings
}

const oldVersionID = "version-too-old"

// oldVersion refuses to install a new cluster with too old a Kubernetes. It can be waived, to build a cluster for rehearsing an upgrade.
func oldVersion(s converge.Scope) *finding {
	oldest := catalogue.OldestInstall
	if !s.Site.Founding || s.Cluster.Version.AtLeast(oldest.Major, oldest.Minor) {
		return nil
	}
	return &finding{
		fmt.Sprintf("kube_version is %s, and a new cluster must be %s or later", s.Cluster.Version, oldest.Line()),
		"Set a newer kube_version, or remove it to get " + catalogue.DefaultVersion() + ".",
	}
}

func founding(s converge.Scope) (problems []*fail.Problem) {
	if !s.Site.Founding {
		return nil
	}
	for _, t := range s.EtcdHosts() {
		initialMembers := strings.TrimSpace(t.Seen.Text(spec.EtcdInitialMembers))
		if !s.Cluster.Etcd.OnHost && started(t) {
			initialMembers = t.Seen.InitialMembers
		}
		if initialMembers != "" && initialMembers != s.InitialMembers() {
			problems = append(problems, refusal("founders-changed", t.Name, "an interrupted install started its etcd with other members: "+initialMembers,
				"Put the groups kube_control_plane and etcd back as they were, or start over with `kubejet reset`."))
		}
	}
	return problems
}

func started(t converge.Target) bool {
	return t.Seen.StaticPod(spec.Etcd)+t.Seen.StaticPod(spec.APIServer)+t.Seen.Text(spec.EtcdInitialMembers) != ""
}
