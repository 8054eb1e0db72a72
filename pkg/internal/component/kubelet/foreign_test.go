package kubelet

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
