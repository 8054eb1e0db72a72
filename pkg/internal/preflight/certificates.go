package preflight

import (
	"maps"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// Expiring warns of each of the cluster's hosts that has a certificate which has expired or soon will. Every command gives these warnings.
func Expiring(site *facts.Site) (warnings []*fail.Problem) {
	for _, name := range slices.Sorted(maps.Keys(site.Hosts)) {
		if problem := expiringOn(name, site.Hosts[name]); problem != nil && Untouchable(site, name) == nil {
			warnings = append(warnings, problem)
		}
	}
	return warnings
}

// Expired is the problem of the first of these hosts that has an expired certificate, or nil.
func Expired(site *facts.Site, names []string) *fail.Problem {
	problem, _ := lists.Find(Expiring(site), func(problem *fail.Problem) bool {
		return problem.ID == "certificates-expired" && slices.Contains(names, problem.Host)
	})
	return problem
}

func expiringOn(name string, seen *facts.Host) *fail.Problem {
	now := time.Now().Add(seen.ClockOffset)
	first, found := seen.MostUrgent(now)
	if !found {
		return nil
	}
	until := " valid only until " + first.Expires.UTC().Format(time.DateOnly)
	cause, next := "its certificates are"+until, "Run `kubejet certs renew`."
	if first.CA {
		cause, next = "the CA "+first.Path+" is"+until, "Run `kubejet certs renew --ca`."
	}
	if first.State(now) == facts.CertificateExpired {
		return refusal("certificates-expired", name, cause, next)
	}
	return refusal("certificates-expiring", name, cause, next)
}

// Rotating is the problem of a rotation of the CAs that has begun and not ended, or nil.
func Rotating(site *facts.Site) error {
	if site.Rotation() == facts.NotRotating {
		return nil
	}
	return refusal("rotation-unfinished", "", "a rotation of the CAs is not finished, so old credentials may still work", "Run `kubejet certs rotate-ca` again.")
}

// MidRotation is the refusal to issue certificates while some hosts trust the old CAs and others the new ones, or nil.
// Before that a rotation can wait for days, and stands in the way of nothing.
func MidRotation(site *facts.Site) error {
	if site.Rotation() <= facts.Bridged {
		return nil
	}
	return Rotating(site)
}
