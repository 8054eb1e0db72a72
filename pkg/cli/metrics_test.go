package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func sampleMetrics(t *testing.T) string {
	var out strings.Builder
	a := &app{streams: Streams{Out: &out}, began: time.Unix(1000, 0)}
	a.report.Command = "status"
	a.report.statusReport = &statusReport{&op.Status{Identity: "cluster-1", Drift: []string{}, CAExpires: time.Unix(86400, 0), Nodes: []op.NodeStatus{
		{Name: "cp\"1", Role: "control plane", State: "Ready", Etcd: "down", Drift: []string{"kubelet"}, CertificatesExpire: time.Unix(86400, 0)},
		{Name: "w1", State: "NotReady"}, {Name: "w2", State: "NotReady", Maintenance: &facts.Maintenance{Reason: "new fan"}},
	}}}
	twice := doctor.Finding{ID: "timer-failed", Host: "cp1", Severity: doctor.Fault}
	a.report.doctorReport = &doctorReport{[]doctor.Finding{twice, twice, {ID: "etcd-even", Severity: doctor.Warning}}}
	if err := a.writeMetrics(true); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func monitoringPage(t *testing.T) (page, rules string) {
	content, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rules, _ = strings.Cut(string(content), "```yaml\n")
	return string(content), strings.TrimSuffix(rules, "```\n")
}

func TestTheManualNamesTheMetricsThatThereAre(t *testing.T) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(sampleMetrics(t)))
	if err != nil {
		t.Fatal(err)
	}
	page, _ := monitoringPage(t)
	if got, want := slices.Sorted(maps.Keys(families)), lists.Unique(regexp.MustCompile(`kubejet_\w+`).FindAllString(page, -1)); !slices.Equal(got, want) {
		t.Errorf("the metrics are %v, and the manual has %v", got, want)
	}
}

// TestPromtool also has each alert fire on the sample, which is of a cluster with all that can be wrong.
func TestPromtool(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip(err)
	}
	metrics, dir := sampleMetrics(t), t.TempDir()
	_, rules := monitoringPage(t)
	test := "rule_files: [rules.yml]\ntests:\n- interval: 5m\n  input_series:\n"
	for _, sample := range regexp.MustCompile(`(?m)^(kubejet.*}) (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		test += fmt.Sprintf("  - {series: '%s', values: '%s+0x900'}\n", sample[1], sample[2])
	}
	test += fmt.Sprintf("  promql_expr_test:\n  - {expr: 'count(count by (alertname) (ALERTS{alertstate=\"firing\"}))', eval_time: 3d, exp_samples: [{labels: '{}', value: %d}]}\n", strings.Count(rules, "- alert:"))
	if err := errors.Join(os.WriteFile(dir+"/rules.yml", []byte(rules), 0o600), os.WriteFile(dir+"/test.yml", []byte(test), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, args := range []string{"check metrics", "check rules rules.yml", "test rules test.yml"} {
		command := exec.CommandContext(t.Context(), "promtool", strings.Fields(args)...)
		command.Dir, command.Stdin = dir, strings.NewReader(metrics)
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
