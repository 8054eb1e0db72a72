package render_test

import (
	"encoding/json"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

func TestSparseKeepsOnlyWhatWasSet(t *testing.T) {
	type limits struct{ Soft, Hard int }
	type config struct {
		Name, Unset string
		Off         *bool
		Limits      limits
	}
	value := config{Name: "a", Off: new(false), Limits: limits{Soft: 1}}
	for overlay, want := range map[string]string{
		``:                      "Limits:\n  Soft: 1\nName: a\n\"Off\": false\n",
		`{"Limits":{"Hard":2}}`: "Limits:\n  Hard: 2\n  Soft: 1\nName: a\n\"Off\": false\n",
		`{"Limits":null}`:       "Name: a\n\"Off\": false\n",
	} {
		if got := string(render.YAML(render.Sparse(value, json.RawMessage(overlay)))); got != want {
			t.Errorf("with %s: got %q, want %q", overlay, got, want)
		}
	}
}

func TestUnitWord(t *testing.T) {
	if got, want := render.UnitWord("a \"b\" \\ 5% $HOME\nExecStart="), `"a \"b\" \\ 5%% $$HOME\nExecStart="`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
