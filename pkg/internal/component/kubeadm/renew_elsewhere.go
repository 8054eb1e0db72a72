package kubeadm

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// issuerOf finds a host that has the key of the certificate's CA, and that CA's path. Both are "" for a CA of the site's own.
func issuerOf(s converge.Scope, certificate facts.Certificate) (host, ca string) {
	for _, t := range s.Hosts() {
		for ca, key := range spec.Authorities {
			if t.Seen.Present[key] && certificate.IssuedBy(t.Seen.Files[ca].Content) {
				return t.Name, ca
			}
		}
	}
	return "", ""
}

// PlanRenewalElsewhere is the step that renews a host's certificates in unusual places, such as one that an old kubeadm left inside kubelet.conf.
func PlanRenewalElsewhere(s converge.Scope, t converge.Target) step.Plan {
	planned := step.Step{Name: "renew-elsewhere", Host: t.Name, Title: "renew the certificates that are kept in other places", Provides: t.Conditions(step.Renewed)}
	own := lists.Reject(t.Seen.Certificates, func(certificate facts.Certificate) bool {
		if !certificate.Elsewhere {
			return true
		}
		holder, _ := issuerOf(s, certificate)
		return holder == ""
	})
	if len(own) == 0 {
		return nil
	}
	for _, certificate := range own {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: certificate.Path})
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		for _, certificate := range own {
			if err := renewInPlace(ctx, job, s, t, certificate); err != nil {
				return err
			}
		}
		return nil
	}
	return step.Plan{planned}
}

var (
	embeddedCertificate = regexp.MustCompile(`client-certificate-data: (\S+)`)
	pemCertificate      = regexp.MustCompile(`(?s)(-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?)`)
)

// renewInPlace keeps the file itself, and with that its owner and any mount of it.
func renewInPlace(ctx context.Context, job *step.Job, s converge.Scope, t converge.Target, certificate facts.Certificate) error {
	holder, ca := issuerOf(s, certificate)
	authority, err := pki.Read(ctx, job.Hosts[holder], ca, spec.Authorities[ca])
	if err != nil {
		return err
	}
	renewed, err := authority.Renew(certificate.DER, t.Now())
	if err != nil {
		return err
	}
	files, err := probe.Files(ctx, job.Host, certificate.Path)
	if err != nil {
		return err
	}
	content := files[certificate.Path].Content
	place := pemCertificate.FindSubmatchIndex(content)
	if embedded := embeddedCertificate.FindSubmatchIndex(content); embedded != nil {
		place, renewed = embedded, base64.StdEncoding.AppendEncode(nil, renewed)
	}
	if place == nil {
		return errors.New(certificate.Path + " no longer holds a certificate")
	}
	return job.DoScript(ctx, "rewrite", bytes.NewReader(slices.Concat(content[:place[2]], renewed, content[place[3]:])), certificate.Path)
}
