package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const tailSize = 64 << 10

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-tailSize):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// errorTrap remembers a reader's error, which io.Copy does not tell from the writer's.
type errorTrap struct {
	reader io.Reader
	// abandoned, once closed, makes every read fail.
	abandoned <-chan struct{}
	err       error
}

func (e *errorTrap) Read(data []byte) (int, error) {
	n, err := e.reader.Read(data)
	if isClosed(e.abandoned) {
		n, err = 0, io.ErrClosedPipe
	}
	if err != nil && !errors.Is(err, io.EOF) {
		e.err = err
	}
	return n, err
}

// valve passes writes on until it is shut, so that a cancelled command leaves its caller's writer alone.
type valve struct {
	writer  io.Writer
	writing chan struct{}
	closed  chan struct{}
}

func newValve(writer io.Writer) *valve {
	return &valve{writer: writer, writing: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (v *valve) Write(data []byte) (int, error) {
	v.writing <- struct{}{}
	defer func() { <-v.writing }()
	if isClosed(v.closed) {
		return 0, io.ErrClosedPipe
	}
	return v.writer.Write(data)
}

// shut waits for a write in progress, but not for a writer that is blocked.
func (v *valve) shut() {
	close(v.closed)
	select {
	case v.writing <- struct{}{}:
		<-v.writing
	case <-time.After(100 * time.Millisecond):
	}
}

// asConn makes a connection of two streams. Unlike an SSH channel it has deadlines, and closing it ends a Read
// even when the peer is silent. It calls release once it is closed and all that was written has been passed on.
func asConn(from io.Reader, to io.Writer, release func()) net.Conn {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, from)
		_ = far.Close()
	}()
	go func() {
		if _, err := io.Copy(to, far); err != nil {
			// The peer has stopped reading, but what it sent before may be unread.
			_, _ = io.Copy(io.Discard, far)
		}
		release()
	}()
	return near
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Open reads a file of a host as a stream, which ends with the command's error if there is one.
func Open(ctx context.Context, host Runner, path string) io.ReadCloser {
	content, to := io.Pipe()
	go func() {
		_, err := host.Run(ctx, Command{Name: "read " + path, Script: `cat "$1"`, Args: []string{path}, Stdout: to})
		to.CloseWithError(err)
	}()
	return content
}
