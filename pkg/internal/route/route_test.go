package route

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func v(text string) spec.Version {
	version, err := spec.ParseVersion(text)
	if err != nil {
		panic(err)
	}
	return version
}

// written marks a step that the nodes take too with "!".
func written(steps []Step) string {
	var words []string
	for _, each := range steps {
		words = append(words, each.Version.String()+map[bool]string{true: "!"}[each.Nodes])
	}
	return strings.Join(words, " ")
}

func TestRoute(t *testing.T) {
	for _, test := range []struct{ controlPlanes, oldest, goal, want string }{
		{"1.34.1", "1.34.1", "1.34.1", "1.34.1!"},
		{"1.34.1", "1.34.1", "1.34.3", "1.34.1 1.34.3!"},
		{"1.31.4", "1.31.4", "1.34.3", "1.31.4 1.32.3 1.33.11 1.34.3!"},
		{"1.30.3", "1.30.3", "1.34.3", "1.30.3 1.31.14 1.32.3 1.33.11! 1.34.3!"},
		{"1.33.4", "1.30.3", "1.34.3", "1.33.4! 1.34.3!"},
		{"1.22.4", "1.22.4", "1.27.1", "1.22.4 1.23.16 1.24.17! 1.25.16 1.26.15! 1.27.1!"},
	} {
		same(t, test.controlPlanes+" to "+test.goal, written(Plan(Step{Version: v(test.controlPlanes)}, v(test.oldest), v(test.goal), []spec.Version{v("1.32.3")})), test.want)
	}
}

// The policy is written out here, and not taken from NewestServer.
func TestEveryRouteKeepsTheSkewPolicyWithNoDrainToSpare(t *testing.T) {
	allowed := func(kubelet, server uint) bool { return server <= kubelet+2 || kubelet >= 25 && server <= kubelet+3 }
	minors := catalogue.Minors()
	for i, from := range minors {
		for _, to := range minors[i:] {
			start := Waypoint(from, nil)
			steps, kubelets := Plan(Step{Version: start}, start, Waypoint(to, nil), nil), start.Minor
			for j, each := range steps {
				if j > 0 && each.Version.Minor != steps[j-1].Version.Minor+1 || !allowed(kubelets, each.Version.Minor) {
					t.Errorf("%s: %s comes too early", written(steps), each.Version)
				}
				if each.Nodes && j < len(steps)-1 && allowed(kubelets, each.Version.Minor+1) {
					t.Errorf("%s: the drain at %s is not needed", written(steps), each.Version)
				}
				if each.Nodes {
					kubelets = each.Version.Minor
				}
			}
			same(t, "the kubelets' last minor", fmt.Sprintf("1.%d", kubelets), to)
		}
	}
}

func TestEtcdRoute(t *testing.T) {
	for _, test := range []struct{ low, high, wanted, want string }{
		{"3.5.33", "3.5.33", "3.5.33", "[]"},
		{"3.5.9", "3.5.9", "3.5.21", "[3.5.21]"},
		{"3.5.32", "3.5.32", "3.6.14", "[3.6.14]"},
		{"3.5.31", "3.5.31", "3.6.14", "[3.5.33 3.6.14]"},
		{"3.5.21", "3.5.36", "3.6.14", "[3.5.36 3.6.14]"},
		{"3.5.33", "3.6.14", "3.6.14", "[3.6.14]"},
		{"3.4.13", "3.4.13", "3.6.14", "[3.5.33 3.6.14]"},
	} {
		same(t, fmt.Sprint(test), fmt.Sprint(Etcd(v(test.low), v(test.high), v(test.wanted))), test.want)
	}
}

func TestGoal(t *testing.T) {
	for to, want := range map[string]string{
		"": "1.34.3", "1.34": "1.34.3", "v1.33": "1.33.4", "1.32": "1.32.11", "1.33.2": "1.33.2", "1.31": "1.31.4",
		"1.30": "downgrade", "1.31.2": "downgrade", "1.35": "usage", "1.99": "usage", "latest": "usage",
	} {
		stop, err := Goal(v("1.31.4"), v("1.34.3"), to, []spec.Version{v("1.33.4")})
		got := stop.String()
		if err != nil {
			got = fail.List(err)[0].ID
		}
		same(t, "--to "+to, got, want)
	}
}

func TestANodeUpgradeTakesNoVersionBack(t *testing.T) {
	record := facts.Record{Versions: map[string]string{"kube_version": "1.31.4", "containerd_version": "2.9.0", "coredns_version": "1.11.3", "pod_infra_version": "3.9"}}
	versions := Versions(&facts.Site{Record: record}, Step{Version: v("1.34.3"), Last: true}, v("3.6.17"))
	same(t, "versions", []string{versions["containerd_version"], versions["coredns_version"], versions["pod_infra_version"], versions["etcd_version"]},
		[]string{"2.9.0", "1.12.1", "3.10.1", "3.6.17"})
	same(t, "where the nodes are already", Versions(&facts.Site{Record: record}, Step{Version: v("1.31.4")}, spec.Version{}), record.Versions)
}

func TestContainerdMovesOnceAndOnlyAsFarAsItSupports(t *testing.T) {
	for _, test := range []struct{ running, goal, want string }{
		{"1.6.20", "1.25.16", "1.7.34"}, {"1.6.20", "1.34.3", "2.0.11"}, {"1.7.34", "1.32.3", "2.0.11"}, {"1.7.34", "1.36.4", "2.3.4"},
		{"2.0.11", "1.34.3", "2.1.9"}, {"2.1.9", "1.36.4", "2.2.7"}, {"2.2.10", "1.34.3", "2.2.10"},
	} {
		site := &facts.Site{Record: facts.Record{Versions: map[string]string{"kube_version": "1.23.6", "containerd_version": test.running}}}
		at := func(last bool) string {
			return Versions(site, Step{Version: v(test.goal), Last: last}, spec.Version{})["containerd_version"]
		}
		same(t, test.running+" on the way to "+test.goal+", and there", []string{at(false), at(true)}, []string{test.running, test.want})
	}
}

func TestCalicoCatchesUpWhereItIsOutgrown(t *testing.T) {
	for running, want := range map[string][]string{"3.26.4": {"1.29"}, "3.27.3": {"1.30"}, "3.28.5": nil, "3.31.7": nil, "": nil} {
		var got []string
		for _, each := range WithCalico(Plan(Step{Version: v("1.28.6")}, v("1.28.6"), v("1.31.4"), nil), map[string]string{"kube_version": "1.28.6", "calico_version": running}) {
			if each.Network {
				got = append(got, each.Version.Line())
			}
		}
		same(t, "the steps for Calico "+running, got, want)
	}
	resumed := WithCalico(Plan(Step{Version: v("1.29.15")}, v("1.28.6"), v("1.31.4"), nil), map[string]string{"kube_version": "1.28.6", "calico_version": "3.26.4"})
	same(t, "after a run that ended with the control planes at 1.29", resumed[0].Network, true)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
