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
	first, found := seen.FirstToExpire()
	state := first.State(time.Now().Add(seen.ClockOffset))
	if !found || state == facts.CertificateOK {
		return nil
	}
	until := " valid only until " + first.Expires.UTC().Format(time.DateOnly)
	cause, next := "its certificates are"+until, "Run `kubejet certs renew`."
	if first.CA {
		cause, next = "the CA "+first.Path+" is"+until, "kubejet cannot renew a CA. Call the third line."
	}
	if state == facts.CertificateExpired {
		return refusal("certificates-expired", name, cause, next)
	}
	return refusal("certificates-expiring", name, cause, next)
}
