package cli_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/cli"
)

func TestAdviceOnATerminalNamesTheInventory(t *testing.T) {
	const advice = "Run `kubejet node remove w1 --dead`, then `kubejet apply`. See `kubejet explain x`, or `kubejet reset`."
	sources := []string{"my cluster", "more.ini"}
	want := "Run `kubejet node remove w1 --dead -i 'my cluster' -i more.ini`, then `kubejet apply -i 'my cluster' -i more.ini`. See `kubejet explain x`, or `kubejet reset`."
	if got := cli.Typeable(advice, sources, 80); got != want {
		t.Errorf("got %s", got)
	}
	if got := cli.Typeable(advice, sources, 0); got != advice {
		t.Errorf("off a terminal: got %s", got)
	}
}
