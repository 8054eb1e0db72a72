package spec

import "testing"

func TestSplitImageTellsATagFromAPort(t *testing.T) {
	for name, want := range map[string]Image{
		"mirror:5000:v1.33.4":            {Repo: "mirror:5000", Tag: "v1.33.4"},
		"mirror:5000/pause:3.10":         {Repo: "mirror:5000/pause", Tag: "3.10"},
		"quay.io/cilium:v1@sha256:01234": {Repo: "quay.io/cilium", Tag: "v1@sha256:01234"},
		"mirror:5000/pause":              {},
		"":                               {},
	} {
		if got := SplitImage(name); got != want {
			t.Errorf("%q gives %#v", name, got)
		}
	}
}
