package addons

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// withPassword adds the hash of a built-in add-on's password to its values.
// Each hash has a salt of its own, so the last revision's is kept while it fits the password.
func (r *release) withPassword(values json.RawMessage) (json.RawMessage, error) {
	if r.Builtin == nil || r.Builtin.Password == nil {
		return values, nil
	}
	password := r.Builtin.Password
	last, err := chart.Values(r.history.Last.Values)
	hash, since := []byte(kube.Text(last, strings.Split(password.Path, ".")...)), kube.Text(last, strings.Split(password.SincePath, ".")...)
	if err != nil || bcrypt.CompareHashAndPassword(hash, []byte(password.Text)) != nil {
		hash, err = bcrypt.GenerateFromPassword([]byte(password.Text), bcrypt.DefaultCost)
		since = ""
	}
	since = cmp.Or(since, time.Now().UTC().Format(time.RFC3339))
	return render.Overlay(values, vars.Nested(password.Path, string(hash)), vars.Nested(password.SincePath, since)), err
}

// revisionDigest identifies the planned revision. It leaves a new hash out, which differs each time that the plan is made.
func (r *release) revisionDigest(values json.RawMessage) string {
	if r.Builtin != nil && r.Builtin.Password != nil {
		values = r.Release.Values
	}
	return step.Digest(append([]byte(r.digest()), values...))
}
