package step

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/relay"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// Env holds the clients of a run. Planning never sees it, which keeps planning pure.
type Env struct {
	Hosts map[string]remote.Runner
	API   *kube.Access
	Store *artifact.Store
	// Relay is nil unless the hosts pass on what they are sent.
	Relay *relay.Relay
	Emit  event.Sink
	// Lock is nil outside a run.
	Lock Locker
	// Ask returns once the user has pressed Enter. It is nil with no terminal.
	Ask func(ctx context.Context, question string) error
}

// Locker is the run's lock. A step drops it on a host before a reboot, and takes it again afterwards.
type Locker interface {
	Drop(host string)
	Take(context.Context, remote.Runner) error
}

// Job is what one running step works with.
type Job struct {
	Env
	Step *Step
	// Host is the step's own host, or nil.
	Host remote.Runner
	// Stopping is closed when the run should end soon. Commands finish; waits give up.
	Stopping <-chan struct{}
	// Spare keeps the step from being cut off when the run's time is up. It may be nil.
	Spare func() bool

	patience time.Duration
}

// On returns a copy of the job that runs its commands on another host.
func (j *Job) On(host string) *Job {
	other := *j
	other.Host = j.Hosts[host]
	return &other
}

// Finishing returns a copy of the job whose waits ignore a request to stop, and lets the step outlast --timeout.
// Use it when a change begins, so that the change either completes or is rolled back.
func (j *Job) Finishing() *Job {
	if j.Spare != nil {
		j.Spare()
	}
	other := *j
	other.Stopping = nil
	return &other
}

// Patient returns a copy of the job whose scripts may print nothing for the given time, as a download does.
func (j *Job) Patient(patience time.Duration) *Job {
	other := *j
	other.patience = patience
	return &other
}

// Script runs one of assets/host on the job's host.
func (j *Job) Script(ctx context.Context, name string, stdin io.Reader, args ...string) (string, error) {
	return j.Host.Run(ctx, remote.Command{Name: name, Script: render.Script(name), Args: args, Stdin: stdin, Patience: j.patience})
}

// DoScript is like Script, but discards the output.
func (j *Job) DoScript(ctx context.Context, name string, stdin io.Reader, args ...string) error {
	_, err := j.Script(ctx, name, stdin, args...)
	return err
}

// Shell runs a short constant script on the job's host. Values go in args.
func (j *Job) Shell(ctx context.Context, script string, args ...string) (string, error) {
	return j.Host.Run(ctx, remote.Command{Name: j.Step.Name, Script: script, Args: args})
}

// Do is Shell for a script whose output does not matter.
func (j *Job) Do(ctx context.Context, script string, args ...string) error {
	_, err := j.Shell(ctx, script, args...)
	return err
}

// Journal is the end of a unit's log, as evidence for an error.
func (j *Job) Journal(ctx context.Context, unit string) string {
	out, _ := j.Shell(ctx, `journalctl -q -u "$1" -n 40 -o cat --no-pager |
		grep -vE '^(Start|Stop)(ed|ing) |: (Scheduled restart|Failed with result|Consumed )' | tail -n 6 | cut -c1-300`, unit)
	return strings.TrimSpace(out)
}

// Warn reports err as a warning that does not stop the step. next replaces the problem's advice, and says what happens instead.
func (j *Job) Warn(err error, next string) {
	problem := *fail.List(err)[0]
	problem.Host, problem.Next = j.Step.Host, next
	j.Emit.Warn(&problem)
}

// Crashes counts a unit's restarts since it was last reset. It is 0 with a systemd too old to count.
func (j *Job) Crashes(ctx context.Context, unit string) int {
	out, _ := j.Shell(ctx, `systemctl show -p NRestarts "$1"`, unit)
	count, _ := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(out), "NRestarts="))
	return count
}

// Healthy fetches a health URL as seen from the job's host, and expects 200.
func (j *Job) Healthy(ctx context.Context, url string) error {
	status, err := j.status(ctx, url)
	if status == http.StatusUnauthorized && strings.HasSuffix(url, "/readyz") {
		return j.DoScript(ctx, "api-ready", nil, url)
	}
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("%s answers %d %s", url, status, http.StatusText(status))
	}
	return err
}

// Answers is like Healthy, but accepts any HTTP status. Use it for a proxy, balancer or Service, where one of the servers behind may be unhealthy.
func (j *Job) Answers(ctx context.Context, url string) error {
	_, err := j.status(ctx, url)
	return err
}

func (j *Job) status(ctx context.Context, url string) (int, error) {
	ctx, cancel := Attempt(ctx, 3*time.Second)
	defer cancel()
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return j.Host.Dial(ctx, network, address)
		},
		// Skipping verification is safe: the request holds no secret and only the status is read.
		// The scheduler and the controller manager have self-signed certificates.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return 0, fmt.Errorf("%s does not answer", url)
	} else if err != nil {
		return 0, fmt.Errorf("%s: %w", url, err)
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}

// Kube calls the API, and retries transient errors for a minute, in case an API server is restarting. The call must be safe to repeat.
func (j *Job) Kube(ctx context.Context, call func(context.Context, *kube.Client) error) error {
	return j.WaitKube(ctx, "the API server", time.Minute, func(ctx context.Context, client *kube.Client) error {
		err := call(ctx, client)
		if err == nil || kube.Transient(err) {
			return err
		}
		return Hopeless(err)
	})
}

// WaitKube is Wait for a condition that reads the API.
func (j *Job) WaitKube(ctx context.Context, what string, limit time.Duration, check func(context.Context, *kube.Client) error) error {
	return j.Wait(ctx, what, limit, func(ctx context.Context) error {
		client, err := j.API.Client(ctx)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return check(ctx, client)
	})
}
