package remote

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

var errLinkFull = errors.New("sshd allows no more sessions on this connection")

// link is a logged-in connection, or the local machine when client is nil.
type link struct {
	host   string
	client *ssh.Client
	// alive ends with the reason for the link's end.
	alive context.Context
	drop  context.CancelCauseFunc
	// The count of sessions, guarded by the Host's mutex.
	used, limit, refusals int
}

func (p *Pool) newLink(host string) *link {
	created := &link{host: host, limit: maxSessions}
	created.alive, created.drop = context.WithCancelCause(p.open)
	return created
}

// lost ends the link after a transport error, and returns the first reason that it had to end.
func (l *link) lost(err error) error {
	l.drop(connectionLost(l.host, err))
	return context.Cause(l.alive)
}

// check takes one round trip to learn whether the link is lost. Any answer will do, a refusal too.
func (l *link) check() error {
	if _, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
		return l.lost(err)
	}
	return nil
}

// process is a command line that runs on a link.
type process struct {
	stdin          io.WriteCloser
	stdout, stderr io.Reader
	// done is closed once code and err are set. Output may still be unread.
	done chan struct{}
	code int
	err  error
	// stop asks the process to end and lets go of its streams, without blocking.
	stop func()
	// stat is a root shell's /proc/PID/stat line, which terminate uses to stop it.
	stat string
	// waitUntilFreed returns when the process no longer counts against MaxSessions.
	waitUntilFreed func()
}

// start sends an "exec" request with a command line or a "subsystem" request with a name.
func (l *link) start(request, argument string) (*process, error) {
	if l.client == nil {
		return startLocal(l.alive, argument)
	}
	channel, requests, err := l.client.OpenChannel("session", nil)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil, errLinkFull
	} else if err != nil {
		return nil, l.lost(err)
	}
	started := &process{stdin: channelInput{channel}, stdout: channel, stderr: channel.Stderr(), done: make(chan struct{})}
	started.stop = sync.OnceFunc(func() {
		go func() {
			_, _ = channel.SendRequest("signal", false, ssh.Marshal(struct{ Signal string }{"TERM"}))
			_ = channel.Close()
		}()
	})
	started.waitUntilFreed = func() {
		<-started.done
		// sshd frees a closed session only after handling the batch of packets that closed it, so wait for one round trip.
		_ = l.check()
	}
	go func() {
		defer close(started.done)
		if started.code = exitCode(requests); started.code < 0 {
			started.err = l.endedWithoutStatus()
		}
	}()
	// A transport error here also ends the requests above, and is reported from there.
	if accepted, err := channel.SendRequest(request, true, ssh.Marshal(struct{ Argument string }{argument})); err == nil && !accepted {
		_ = channel.Close()
	}
	return started, nil
}

// endedWithoutStatus tells a dropped connection from a session that sshd alone ended.
func (l *link) endedWithoutStatus() error {
	if err := l.check(); err != nil {
		return err
	}
	return connectionLost(l.host, errors.New("sshd closed the session"))
}

// exitCode reads a session's requests to their end. It returns -1 if none told how the command ended.
func exitCode(requests <-chan *ssh.Request) int {
	code := -1
	for request := range requests {
		var exit struct{ Status uint32 }
		var killed struct {
			Signal string
			Rest   []byte `ssh:"rest"`
		}
		switch {
		case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
			code = int(exit.Status)
		case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &killed) == nil:
			code = 128 + int(unix.SignalNum("SIG"+killed.Signal))
		}
		_ = request.Reply(false, nil)
	}
	return code
}

// channelInput closes only the sending half of a channel.
type channelInput struct{ ssh.Channel }

func (c channelInput) Close() error { return c.CloseWrite() }
