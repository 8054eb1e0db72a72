package artifact

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// trickle gives so many bytes every two seconds.
type trickle int

func (t trickle) Read([]byte) (int, error) {
	time.Sleep(2 * time.Second)
	return int(t), nil
}

func TestADownloadThatOnlyTricklesEnds(t *testing.T) {
	for bytes, ends := range map[trickle]bool{1: true, 4096: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			body := watch(io.NopCloser(bytes), cancel)
			defer body.Close()
			for range 100 {
				_, _ = body.Read(make([]byte, 4096))
			}
			if (ctx.Err() != nil) != ends {
				t.Errorf("at %d bytes in two seconds: %v", bytes, context.Cause(ctx))
			}
		})
	}
}
