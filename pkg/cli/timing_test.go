package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTimingsAndTraceAlsoOfAFailedRun(t *testing.T) {
	t.Chdir(t.TempDir())
	kubejet(t, "init", "site", "--host", closedPort(t)).expect(t, 0)
	for range 2 {
		result := kubejet(t, strings.Fields("plan -i site --timings --trace run.json -o json")...).expect(t, 3, "The critical path", `"name": "Reading the hosts"`)
		result.document(t)
	}
	if trace, _ := os.ReadFile("run.json"); !json.Valid(trace) || !strings.Contains(string(trace), "Reading the hosts") {
		t.Errorf("the trace is %s", trace)
	}
	kubejet(t, "version", "--trace", "site/hosts.yaml").expect(t, 3, "is not a trace")
	kubejet(t, "version", "--trace", "nowhere/run.json").expect(t, 2, "cannot write the trace")
}
