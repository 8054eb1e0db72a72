package containerd

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestMirrorsStayInline(t *testing.T) {
	const written = `version = 2
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://old.example"]
`
	mirrored := func(host string) string {
		config := ReadConfig(written)
		if !config.Inline() {
			t.Fatal("the mirrors are not taken to be inline")
		}
		config.ListMirrors(spec.Registry{Prefix: "docker.io", Mirrors: []spec.Mirror{{Host: host, SkipVerify: true}}})
		return config.Text()
	}
	if got := mirrored("https://old.example/"); got != written {
		t.Errorf("it changed for nothing:\n%s", got)
	}
	if got := mirrored("https://new.example"); !strings.Contains(got, "endpoint = ['https://new.example/v2']") || !strings.Contains(got, "insecure_skip_verify = true") || !strings.Contains(got, "version = 2\n") {
		t.Errorf("got:\n%s", got)
	}
}
