package containerd

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

func TestAFailedPullSaysWhatIsWrongWithTheCertificate(t *testing.T) {
	failure := &remote.ExitError{Code: 1, Stderr: "pulling\nx509: certificate relies on legacy Common Name field, use SANs instead\n"}
	got := explain(failure, &fail.Problem{Cause: "cannot pull", Next: "Check the mirror."}).Error()
	if !strings.Contains(got, "subject alternative name") || strings.Contains(got, "Check the mirror.") {
		t.Errorf("got %s", got)
	}
}
