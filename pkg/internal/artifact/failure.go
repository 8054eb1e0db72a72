package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Reason is why a download from a source failed. Scripts rely on its values, so they must not change.
type Reason string

// The reasons are told apart because each needs a different remedy.
const (
	NoName        Reason = "dns"
	Unreachable   Reason = "unreachable"
	BadTLS        Reason = "tls"
	NeedsLogin    Reason = "login"
	Missing       Reason = "missing"
	WebPage       Reason = "html"
	ServerError   Reason = "server-error"
	WrongChecksum Reason = "checksum"
	WrongPlatform Reason = "platform"
)

// Failure is a request that failed.
type Failure struct {
	Reason Reason
	Text   string
}

func (f *Failure) Error() string { return f.Text }

// fromSource reports whether err is a source's fault, so that another source or another way to it may help.
func fromSource(err error) bool {
	_, is := errors.AsType[*Failure](err)
	return is
}

// ReasonOf returns the Reason of the first Failure in err, or Unreachable if there is none.
func ReasonOf(err error) Reason {
	if failure, is := errors.AsType[*Failure](err); is {
		return failure.Reason
	}
	return Unreachable
}

// adviceOn returns what the user should do about err, or "" if that depends on whether a file, an image or a chart was requested.
func adviceOn(err error) string {
	if failure, is := errors.AsType[*Failure](err); is && failure.Reason == BadTLS {
		fault, _ := TLSFaultIn(failure.Text)
		return "The mirror " + fault.Cause + ". " + fault.Next
	}
	return map[Reason]string{
		NoName:      "Correct the mirror's name in the inventory, or add that name to DNS or /etc/hosts.",
		NeedsLogin:  "Give the mirror's username and password in kubejet_mirrors, or check them. Some mirrors also ask for a login when they lack the file or image.",
		WebPage:     "Correct the path prefix, or give the mirror's login in kubejet_mirrors if the page asks for one.",
		ServerError: "Have the mirror's admin look at its log.",
	}[ReasonOf(err)]
}

// StatusFailure returns the Failure for an HTTP status that is not a success.
func StatusFailure(code int) *Failure {
	failure := &Failure{ServerError, fmt.Sprintf("the server answered %d %s", code, http.StatusText(code))}
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		failure.Reason, failure.Text = NeedsLogin, failure.Text+": it wants a login"
	case http.StatusNotFound, http.StatusGone:
		failure.Reason = Missing
	}
	return failure
}

// Diagnose classes an error of Go's HTTP client. It leaves the URL out, which may hold a token.
func Diagnose(err error) *Failure {
	if wrapped, is := errors.AsType[*url.Error](err); is {
		err = wrapped.Err
	}
	_, unnamed := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case unnamed:
		return &Failure{NoName, "the name is not found: " + err.Error()}
	case untrusted || errors.Is(err, http.ErrSchemeMismatch) || strings.Contains(err.Error(), "tls: "):
		return &Failure{BadTLS, "TLS fails: " + err.Error()}
	}
	return &Failure{Unreachable, err.Error()}
}

var curlStatus = regexp.MustCompile(`returned error: (\d+)`)

// curlFailure classes curl's exit codes. A refused client certificate shows only in the text.
func curlFailure(code int, message string) *Failure {
	if match := curlStatus.FindStringSubmatch(message); match != nil {
		status, _ := strconv.Atoi(match[1]) // it is digits
		return StatusFailure(status)
	}
	switch {
	case code == 5 || code == 6:
		return &Failure{NoName, message}
	case slices.Contains([]int{35, 51, 58, 60, 77}, code) || strings.Contains(message, " alert "):
		return &Failure{BadTLS, message}
	}
	return &Failure{Unreachable, message}
}

// asFailure turns an error from reading a source into a Failure. Local file errors and a lost SSH connection are returned unchanged.
func asFailure(err error) error {
	if _, local := errors.AsType[*fs.PathError](err); err == nil || local || fromSource(err) || remote.IsLost(err) {
		return err
	}
	return Diagnose(err)
}

// twice calls try, and once more after a failure that may be temporary, such as a reset connection or a balancer's 502.
// It does not retry a refused connection, which is a definite answer, or a try that has already used up connectTimeout.
func twice(ctx context.Context, try func() error) error {
	began := time.Now()
	err := try()
	passing := fromSource(err) && slices.Contains([]Reason{NoName, Unreachable, ServerError}, ReasonOf(err))
	if !passing || refusedConnection.MatchString(err.Error()) || time.Since(began) >= connectTimeout {
		return err
	}
	select {
	case <-time.After(200 * time.Millisecond):
		return try()
	case <-ctx.Done():
		return err
	}
}

// refusedConnection matches the messages of both Go and curl for a refused connection.
var refusedConnection = regexp.MustCompile(`(?i)connection refused|(couldn't|could not) connect to server`)

func unanswered(err error) bool {
	return slices.Contains([]Reason{NoName, Unreachable, BadTLS}, ReasonOf(err))
}

// mostTelling picks the more informative of two mirrors' failures: the first, unless that mirror gave no answer and the later one did.
// first may be nil.
func mostTelling(first, later error) error {
	if first == nil || unanswered(first) && !unanswered(later) {
		return later
	}
	return first
}
