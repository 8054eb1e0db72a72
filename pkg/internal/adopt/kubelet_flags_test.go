package adopt

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestSetFlags(t *testing.T) {
	const old = "KUBE_LOGTOSTDERR=\"--logtostderr=true\"\nKUBELET_ARGS=\"--container-runtime=remote \\\n--container-runtime-endpoint=unix:///x --v=2\"\n"
	at := func(minor uint) []string {
		return configfile.DroppedFlags("kubelet", spec.Version{Major: 1, Minor: minor})
	}
	if got := setFlags(old, []string{"--v=2"}, at(25)); got != old {
		t.Errorf("it changed for nothing: %s", got)
	}
	const want = "KUBE_LOGTOSTDERR=\"\"\nKUBELET_ARGS=\"--new=1  \\\n--container-runtime-endpoint=unix:///x --v=4\"\n"
	if got := setFlags(old, []string{"--v=4", "--new=1"}, at(27)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlagsAsPeopleWriteThem(t *testing.T) {
	for _, test := range []struct{ name, file, want string }{
		{"a value after a space", `KUBELET_ARGS="--max-pods 20 --v 2"`, `KUBELET_ARGS="--max-pods=50 --v 2"`},
		{"a dropped flag with such a value", `KUBELET_ARGS="--gone yes --max-pods=50"`, `KUBELET_ARGS=" --max-pods=50"`},
		{"a comment", "# --max-pods=20 was too few\nKUBELET_ARGS=\"--v=2\"", "# --max-pods=20 was too few\nKUBELET_ARGS=\"--max-pods=50 --v=2\""},
		{"a line that is commented out", "#KUBELET_ARGS=\"--max-pods=50\"\nKUBELET_ARGS=\"\"", "#KUBELET_ARGS=\"--max-pods=50\"\nKUBELET_ARGS=\"--max-pods=50 \""},
		{"single quotes", `KUBELET_KUBEADM_ARGS='--max-pods=20'`, `KUBELET_KUBEADM_ARGS='--max-pods=50'`},
		{"no quotes", "KUBELET_ARGS=--v=2 \\\n --gone\n", "KUBELET_ARGS=--max-pods=50 --v=2 \\\n \n"},
		{"a longer value", `KUBELET_ARGS="--max-pods=500"`, `KUBELET_ARGS="--max-pods=50"`},
		{"a flag of a longer name", `KUBELET_ARGS="--not--max-pods=50"`, `KUBELET_ARGS="--max-pods=50 --not--max-pods=50"`},
		{"Windows' line ends", "A=\"--gone \\\r\n--max-pods=1\"\r\n", "A=\" \\\r\n--max-pods=50\"\r\n"},
	} {
		if got := setFlags(test.file, []string{"--max-pods=50"}, []string{"gone"}); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
