package fail_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func TestExitCode(t *testing.T) {
	usage, locked := &fail.Problem{Kind: fail.Usage}, &fail.Problem{Kind: fail.Locked}
	for name, test := range map[string]struct {
		err  error
		want int
	}{
		"no error":                  {nil, 0},
		"no problems":               {fail.Default(fail.Refused, fail.Join(nil)), 0},
		"a plain error":             {io.EOF, 1},
		"a wrapped problem":         {fmt.Errorf("while locking: %w", locked), 5},
		"the lowest of several":     {errors.Join(locked, usage), 2},
		"a default fills the gaps":  {fail.Default(fail.Refused, errors.Join(io.EOF, locked)), 3},
		"a default changes no kind": {fail.Default(fail.Refused, locked), 5},
	} {
		if got := fail.ExitCode(test.err); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestListFlattensInOrder(t *testing.T) {
	outer := &fail.Problem{ID: "outer", Host: "w1", Where: "hosts:3", Cause: "cause", Detail: "detail", Next: "next", Err: &fail.Problem{ID: "inner"}}
	err := fmt.Errorf("context: %w", errors.Join(outer, errors.Join(io.EOF, outer)))
	if got, want := fail.Join(fail.Distinct(fail.List(err))).Error(), "w1: hosts:3: cause\ndetail\nnext\nEOF"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !fail.Is(err, "outer") || fail.Is(err, "inner") {
		t.Error("only the outermost problem should count")
	}
	if classed := fail.Default(fail.Usage, err); !errors.Is(classed, io.EOF) || outer.Kind != 0 {
		t.Error("Default should keep the chain and leave its argument alone")
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"kube_nodes": "kube_node", "kube-control-plane": "kube_control_plane", "etc": "etcd", "etcd": "", "db": ""} {
		if got := fail.Nearest(word, []string{"etcd", "kube_node", "kube_control_plane"}); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
