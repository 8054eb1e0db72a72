package cli

import (
	"errors"
	"testing"
)

func TestTheHistoryHoldsNoValueThatMayBeSecret(t *testing.T) {
	command, args, err := (&app{}).root().Find([]string{"node", "reboot", "w1", "-i", "site", "--yes", "-e", "password=hunter2", "--run", "login hunter2", "--limit", "rack a"})
	if err = errors.Join(err, command.ParseFlags(args)); err != nil {
		t.Fatal(err)
	}
	if got, want := historyLine(command, command.Flags().Args()), "node reboot w1 --extra-vars --limit 'rack a' --run"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
