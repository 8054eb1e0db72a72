package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// launch is the start of one root shell.
type launch struct {
	link *link
	// done is closed once shell or err is set.
	done  chan struct{}
	shell *process
	err   error
}

// launch starts a root shell in a reserved session of the link.
func (h *Host) launch(link *link) *launch {
	started := &launch{link: link, done: make(chan struct{})}
	go func() {
		defer close(started.done)
		started.shell, started.err = h.startShell(link)
	}()
	return started
}

// stale reports whether the shell has failed or ended while nobody needed it.
func (l *launch) stale() bool {
	return l.link.alive.Err() != nil || isClosed(l.done) && (l.err != nil || isClosed(l.shell.done))
}

func (l *launch) discard() {
	if <-l.done; l.err == nil {
		l.shell.stop()
	}
}

func (h *Host) startShell(link *link) (*process, error) {
	spec := rootShell{ready: newMarker("ready"), prompt: newMarker("password"), hasPassword: h.target.BecomePassword != "", needsTTY: h.needsTTY.Load()}
	shell, err := h.startReserved(link, "exec", spec.commandLine())
	if err != nil {
		return nil, err
	}
	if err := h.awaitRoot(link, shell, spec); err != nil {
		shell.stop()
		return nil, err
	}
	return shell, nil
}

// awaitRoot skips the login's output and answers sudo's prompt. Nothing else is sent until the shell reports that it is root, so that sudo never
// reads data as a password, and a script never reads the password as data.
func (h *Host) awaitRoot(link *link, shell *process, spec rootShell) error {
	stdout, stderr := bufio.NewReader(shell.stdout), bufio.NewReader(shell.stderr)
	shell.stdout, shell.stderr = stdout, stderr
	// A tail for each stream keeps their lines whole.
	var outText, errText tail
	chatter := func() string {
		return strings.NewReplacer(spec.prompt.String(), "", spec.ready.String(), "").Replace(outText.String() + "\n" + errText.String())
	}
	prompts, readied := make(chan struct{}, 2), make(chan bool, 2)
	go func() { readied <- skipToReady(stderr, spec, &errText, prompts) }()
	go func() {
		found := skipToReady(stdout, spec, &outText, prompts)
		shell.stat, _ = stdout.ReadString('\n')
		readied <- found
	}()

	var trial *passwordTrial
	defer func() { trial.abandon() }()
	patience := h.shellTimeout()
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	ready := true
	for streams := 2; streams > 0; {
		select {
		case found := <-readied:
			streams--
			ready = ready && found
		case <-prompts:
			if trial != nil {
				trial.refuse()
				return sudoPasswordWrong(h.Name())
			}
			var err error
			if trial, err = h.answerSudo(link, shell); err != nil {
				return err
			}
			deadline.Reset(patience)
		case <-deadline.C:
			return shellStuck(h.Name(), patience, chatter())
		case <-link.alive.Done():
			return context.Cause(link.alive)
		}
	}
	if ready {
		trial.accept()
		return nil
	}
	select {
	case <-shell.done:
	case <-deadline.C:
	}
	if link.alive.Err() != nil {
		return context.Cause(link.alive)
	}
	problem := explainNoRoot(h.Name(), chatter(), spec.needsTTY)
	if problem.ID == idSudoPasswordWrong {
		trial.refuse()
	}
	return problem
}

func (h *Host) answerSudo(link *link, shell *process) (*passwordTrial, error) {
	password := h.target.BecomePassword
	if strings.ContainsAny(password, "\r\n") {
		return nil, sudoPasswordUnusable(h.Name())
	}
	trial, err := h.pool.passwords.begin(link.alive, passwordID{"sudo", h.loginUser(), password}, h.Name())
	if refusal, ok := errors.AsType[*earlierRefusal](err); ok {
		return nil, sudoPasswordNotTried(h.Name(), refusal.host)
	} else if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(shell.stdin, password+"\n") // If sudo has gone, its output says why.
	return trial, nil
}

// shellTimeout bounds the login scripts and sudo. It is generous, since both may wait for DNS or a directory server.
func (h *Host) shellTimeout() time.Duration {
	if h.route == nil {
		return time.Minute
	}
	return 3 * h.route.Silence
}

func (h *Host) loginUser() string {
	if h.route == nil {
		return ""
	}
	return h.route.User
}

// skipToReady copies a stream to chatter, up to the ready marker. It returns false if the stream ends first.
func skipToReady(stream *bufio.Reader, spec rootShell, chatter io.Writer, prompts chan<- struct{}) bool {
	ready, prompt := []byte(spec.ready.String()+"\n"), []byte(spec.prompt.String())
	var line []byte
	for {
		next, err := stream.ReadByte()
		if err != nil {
			return false
		}
		line = append(line, next)
		_, _ = chatter.Write(line[len(line)-1:])
		switch {
		case bytes.HasSuffix(line, ready):
			return true
		case bytes.HasSuffix(line, prompt):
			select {
			case prompts <- struct{}{}:
			default:
			}
		case next == '\n':
			line = line[:0]
		}
	}
}
