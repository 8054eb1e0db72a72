package converge

import (
	"strings"
	"testing"
)

func TestADiffHidesSecretsAndShowsSwitches(t *testing.T) {
	diff := Diff("- --anonymous-auth=True\npassword = '1'\n", "- --anonymous-auth=false\npassword = 'true story'\n")
	for _, line := range []string{"-- --anonymous-auth=True\n", "+- --anonymous-auth=false\n", "-password = ********\n", "+password = ********\n"} {
		if !strings.Contains(diff, line) {
			t.Errorf("%q is not in\n%s", line, diff)
		}
	}
}
