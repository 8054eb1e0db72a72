package remote

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilenceIsToldOfAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dog, notices := &watchdog{began: time.Now()}, []time.Duration{}
		time.AfterFunc(20*time.Second, func() { fmt.Fprint(dog, "a sign of life") })
		err := dog.watch(t.Context(), 3*time.Minute, func(silence time.Duration) { notices = append(notices, silence) })
		if got := fmt.Sprint(notices, time.Since(dog.began)); !errors.Is(err, errHung) || got != "[30s 1m0s 2m0s] 3m20s" {
			t.Errorf("got %v after %s", err, got)
		}
	})
}

func TestOutputHasALimit(t *testing.T) {
	var output capture
	if _, err := output.Write(make([]byte, outputLimit+1)); err == nil {
		t.Error("it was all kept")
	}
}
