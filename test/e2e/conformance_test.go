//go:build lab

package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

// newestStack is what Kubernetes 1.37 wants. The lab's shared kernel has cgroup v1.
const newestStack = "etcd_version: 3.7.4\nkubelet_fail_cgroup_v1: false\n"

// failsInTheLab has the reason for each conformance test that cannot pass here, by a part of its name.
var failsInTheLab = map[string]string{
	"ImageVolume should succeed with pod and pull policy of Always": "it looks for Alpine's files in the image kitten",

	"ConfigMap should be consumable via the environment":           dashedNames,
	"Secrets should be consumable via the environment":             dashedNames,
	"ConfigMap should be consumable as environment variable names": dashedNames,
	"Secrets should be consumable as environment variable names":   dashedNames,
}

// dashedNames shows with no cluster too: env a-b=1 busybox sh -c env.
const dashedNames = "the shell of Debian's busybox drops variables with a dash in their name"

// conformanceReport is the part of ginkgo's report that tells how each test ended.
type conformanceReport []struct {
	SpecReports []struct {
		ContainerHierarchyTexts    []string
		LeafNodeType, LeafNodeText string
		State                      string
		Failure                    struct{ Message string }
	}
}

// TestConformance installs the newest Kubernetes with Calico, and runs its own conformance tests of the network, the node and the API machinery.
// KUBEJET_CONFORMANCE may hold a pattern for fewer of them.
func TestConformance(t *testing.T) {
	w := emptyWorld(t, []string{"cp1"}, []string{"w1", "w2"})
	w.boot(w.nodes()...)
	w.usePath("1.37")
	w.useCalico()
	runtime, err := site.Runtime(running, "2.4")
	w.check(err)
	w.write("group_vars/k8s_cluster/cluster.yml", newestStack+runtime)
	w.exits(0, words("apply --yes"), "The network check passed on 3 nodes.")
	w.expectVersion("1.37.2", "3.7.4")

	only := os.Getenv("KUBEJET_CONFORMANCE")
	passed := w.runConformance(cmp.Or(only, `\[sig-(network|node|api-machinery)\]`))
	w.Logf("passed: %v", passed)
	if all := passed["network"] + passed["node"] + passed["api-machinery"]; only == "" && all < 150 {
		w.Errorf("only %d tests passed", all)
	}
	w.expectNoDrift()
}

// runConformance counts the tests that passed, by their group.
func (w *world) runConformance(pattern string) (passed map[string]int) {
	programs, err := site.Conformance(running)
	w.check(err)
	w.check(os.WriteFile(w.file("kubeconfig"), []byte(w.kubejet("kubeconfig").Stdout), 0o600))
	const registry = lab.Operator + ":5000"
	w.check(os.WriteFile(w.file("registries"), []byte("{promoterE2eRegistry: '"+registry+"/e2e', gcEtcdRegistry: '"+registry+"/e2e', gcRegistry: '"+registry+"'}"), 0o600))
	// Most of the tests wait, so many more run at once than there are cores.
	ginkgo := site.Command(running, filepath.Join(programs, "ginkgo"), "--procs=10", "--no-color", "--timeout=27m", "--json-report=report.json", "--output-dir="+w.Dir,
		"--focus="+pattern+`.*\[Conformance\]`, filepath.Join(programs, "e2e.test"), "--", "--kubeconfig="+w.file("kubeconfig"), "--provider=skeleton",
		"--kubectl-path="+filepath.Join(programs, "../kubernetes-1.37.2/kubectl"), "--disable-log-dump", "--dump-logs-on-failure=false")
	ginkgo.Env = append(ginkgo.Env, "KUBE_TEST_REPO_LIST="+w.file("registries"))
	if os.Getenv("KUBEJET_LAB_VERBOSE") != "" {
		ginkgo.Stdout = os.Stdout
	}
	// It also exits with an error for the failures that are expected. Without a report, that error is the cause.
	ended := ginkgo.Run()
	content, err := os.ReadFile(w.file("report.json"))
	if err != nil {
		w.Fatal(ended, err)
	}
	var report conformanceReport
	w.check(json.Unmarshal(content, &report))
	passed = map[string]int{}
	for _, each := range report[0].SpecReports {
		name := strings.Join(append(each.ContainerHierarchyTexts, each.LeafNodeText), " ")
		switch reason := reasonToFail(name); {
		case each.State == "skipped", each.State == "passed" && each.LeafNodeType != "It":
		case each.State == "passed":
			passed[regexp.MustCompile(`\[sig-([a-z-]+)\]`).FindStringSubmatch(name)[1]]++
		case reason != "":
			w.Logf("failed since %s: %s", reason, name)
		default:
			w.Errorf("%s: %s %s\n%.600s", each.State, each.LeafNodeType, name, each.Failure.Message)
		}
	}
	return passed
}

func reasonToFail(test string) string {
	for part, reason := range failsInTheLab {
		if strings.Contains(test, part) {
			return reason
		}
	}
	return ""
}
