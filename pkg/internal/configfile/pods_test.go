package configfile

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAFlagIsFoundHoweverItIsWritten(t *testing.T) {
	for written, want := range map[string][2]string{
		"server --ttl=1h --v=2":          {"server --ttl=2h --v=2", "server --v=2"},
		"server --ttl 1h --v 2":          {"server --ttl=2h --v 2", "server --v 2"},
		"server --ttl 120m":              {"server --ttl 120m", "server"},
		"server --ttl --v=2":             {"server --ttl=2h --v=2", "server --v=2"},
		"server --ttl 2h --v=2 --ttl 1h": {"server --ttl 2h --v=2 --ttl=2h", "server --v=2"},
		"server --ttl-max 1h":            {"server --ttl-max 1h --ttl=2h", "server --ttl-max 1h"},
	} {
		set, dropped := corev1.Container{Command: strings.Fields(written)}, corev1.Container{Command: strings.Fields(written)}
		SetFlag(&set, "ttl", "2h")
		RemoveFlags(&dropped, []string{"ttl"})
		if got := [2]string{strings.Join(set.Command, " "), strings.Join(dropped.Command, " ")}; got != want {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}
