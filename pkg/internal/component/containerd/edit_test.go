package containerd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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

func TestAnEditLeavesTheRestOfTheConfigAsItWasWritten(t *testing.T) {
	const written = `# The site's own.
version = 2
oom_score = 0 # ticket 12

[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    # For the old kernel.
    sandbox_image = "pause:3.8"
    old = [
      "a",
    ]
    [plugins."io.containerd.grpc.v1.cri".cni] # theirs
      bin_dir = "/opt/cni/bin"
[debug]
  level = "info"`
	config := ReadConfig(written)
	config.Take(spec.Runtime{
		ExtraImageArgs:   []byte("{}"),
		ExtraRuntimeArgs: []byte(`{"enable_cdi": true, "cni": {"max_conf_num": 2}}`),
		ExtraConfig:      []byte(`{"oom_score": -999, "root": "/data", "plugins": {"a.b": {"c": ["d"]}}}`),
	})
	config.Remove([]string{"debug", "plugins.io.containerd.grpc.v1.cri.old"})
	const want = `root = '/data'
# The site's own.
version = 2
oom_score = -999 # ticket 12

[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    enable_cdi = true
    # For the old kernel.
    sandbox_image = "pause:3.8"
    [plugins."io.containerd.grpc.v1.cri".cni] # theirs
      max_conf_num = 2
      bin_dir = "/opt/cni/bin"

[plugins.'a.b']
  c = ['d']
`
	if diff := cmp.Diff(want, config.Text()); diff != "" {
		t.Error(diff)
	}
}

func TestAConfigOfAnyShapeGetsItsEdit(t *testing.T) {
	for _, written := range []string{
		"", "version = 2\nmetrics = {address = 'a', other = 1}\n", "version = 2\nmetrics.address = 'a'\n", "version = 2\r\n[metrics]\r\naddress = 'a'\r\n",
		"version = 2\n[[list]]\nx = 1\n[[list]]\nx = 2\n[ 'metrics' ]\n'a=b' = 1\n",
	} {
		config := ReadConfig(written)
		config.Take(spec.Runtime{ExtraConfig: []byte(`{"metrics": {"address": "b", "a=b": 2}}`)})
		if diff := cmp.Diff(treeOf(config.document), readTOML(config.Text())); diff != "" || !config.changed {
			t.Errorf("%q: %s", written, diff)
		}
	}
}

func TestALoginThatIsAddedIsSeenAsOne(t *testing.T) {
	config := ReadConfig("version = 2\n")
	config.Take(spec.Runtime{ExtraRuntimeArgs: []byte("{}"), ExtraImageArgs: []byte("{}"), Logins: map[string]spec.RegistryLogin{"mirror.example": {User: "a", Password: "b"}}})
	if !Credentials.MatchString(config.Text()) {
		t.Errorf("the file would stay readable:\n%s", config.Text())
	}
}
