package artifact

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// This file waits out a server that says it is busy, as containerd does.

const (
	// busyTries is containerd's number of tries.
	busyTries = 5
	// A server that asks for longer has a quota that is used up, which no wait mends.
	longestPause = 30 * time.Second
)

// waitsOut reports whether a request is to be made again after this try, which counts from 1. If so, it has waited for that.
func waitsOut(ctx context.Context, try, code int, header http.Header) bool {
	if try >= busyTries || code != http.StatusTooManyRequests && code != http.StatusRequestTimeout {
		return false
	}
	pause := time.Duration(try) * 100 * time.Millisecond
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		pause = time.Until(at)
	}
	if pause > longestPause {
		return false
	}
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
