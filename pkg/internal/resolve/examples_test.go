package resolve

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// All examples are read together, and so without the switches, which exclude each other, and without one that needs an older Cilium.
func TestTheManualsExamplesHaveTheRightForm(t *testing.T) {
	examples := string(must(os.ReadFile("../manual/examples.yaml")))
	examples = regexp.MustCompile(`(?m)^(.*: true|cilium_bgp_peering_policies: .*)\n`).ReplaceAllString(examples, "") + "registry_service_type: NodePort\n"
	for _, context := range readingContexts {
		_, _, err := load(t, context+"-- host_vars/cp1.yml --\n"+examples+"-- host_vars/w1.yml --\n"+examples).Check()
		for _, problem := range fail.List(err) {
			if problem.ID == "variable-invalid" && strings.Contains(problem.Where, "host_vars/cp1") {
				t.Error(problem.Cause)
			}
		}
	}
}
