package lock_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

func TestTheFirstHostIsFreedLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		freed := make(chan string, 2)
		host := func(name string, delay time.Duration) remote.Runner {
			return fake.NewHost(name).On("lock", func(_ context.Context, command remote.Command) (string, error) {
				_, _ = io.WriteString(command.Stdout, "held\n")
				_, _ = io.Copy(io.Discard, command.Stdin)
				time.Sleep(delay)
				freed <- name
				return "", nil
			})
		}
		held := lock.New("this run", func(string) {})
		if err := held.Extend(t.Context(), []remote.Runner{host("first", 0), host("slow", time.Second)}, nil); err != nil {
			t.Fatal(err)
		}
		held.Release()
		if order := <-freed + " " + <-freed; order != "slow first" {
			t.Errorf("they were freed in the order %s", order)
		}
	})
}
