package op

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Certificate is one row of `certs check`. Its JSON is a contract with scripts.
type Certificate struct {
	Host string `json:"host"`
	// Name is a path, or a server with its port.
	Name    string    `json:"name"`
	Served  bool      `json:"served"`
	CA      bool      `json:"ca"`
	Expires time.Time `json:"expires,omitzero"`
	// State is ok, expiring or expired. A server may also be stale, which shows another certificate than its file has, or down.
	State string `json:"state"`
}

// surveyMembers reads the hosts of --limit, with or without the API, and makes targets of those that belong to the cluster.
// With a broken setting it gives both a proposal and an error.
func surveyMembers(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	names, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return nil, err
	}
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.WithCore(names)})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	scope, err := membersAsRunning(c, seen, names)
	proposal := engine.NewProposal(seen, scope)
	proposal.Add(seen.RequireReached(func(name string) bool { return c.Limit != "" && slices.Contains(seen.InService(names), name) }))
	proposal.Incomplete = seen.NotReached(seen.InService(names), "Once it is back, run the same command with --limit for it.")
	return proposal, err
}

// CheckCertificates lists the certificates on the hosts, and those that their servers show. They are well only if it is sure of all.
func CheckCertificates(ctx context.Context, c engine.Command) (rows []Certificate, well bool, err error) {
	c.Announce("Reading the hosts")
	members, err := surveyMembers(ctx, c)
	// A broken setting costs nothing here.
	if members == nil {
		return nil, false, err
	}
	rows = certificatesOf(ctx, c, members)
	c.Warn(members.Refusals, members.Warnings, preflight.Expiring(members.Seen.Site))
	unwell := slices.ContainsFunc(rows, func(row Certificate) bool { return row.State != facts.CertificateOK })
	return rows, len(rows) > 0 && members.Incomplete == nil && !unwell, nil
}

func certificatesOf(ctx context.Context, c engine.Command, members *engine.Proposal) []Certificate {
	return slices.Concat(lists.InParallel(c.Forks, members.Scope.TargetHosts(), func(t converge.Target) (rows []Certificate) {
		for _, file := range t.Seen.Certificates {
			rows = append(rows, Certificate{Host: t.Name, Name: file.Path, CA: file.CA, Expires: file.Expires, State: file.State(t.Now())})
		}
		for _, server := range serversOf(t) {
			rows = append(rows, served(ctx, members.Seen.Runners[t.Name], t, server))
		}
		return rows
	})...)
}

// server is a program that shows a certificate.
type server struct {
	name, file string
	port       int
}

func serversOf(t converge.Target) (servers []server) {
	if t.ControlPlane {
		servers = append(servers, server{spec.APIServer, spec.PKIDir + "/apiserver.crt", t.APIPort})
	}
	if file := spec.PKIDir + "/etcd/server.crt"; t.RunsEtcd() {
		if t.Cluster.Etcd.OnHost {
			file = spec.EtcdCertDir + "/member-" + t.Name + ".pem"
		}
		servers = append(servers, server{spec.Etcd, file, spec.EtcdClientPort})
	}
	if file := spec.KubeletDir + "/pki/kubelet.crt"; !t.Dedicated() {
		if t.Kubelet.SignedByCluster {
			file = spec.KubeletServerPEM
		}
		servers = append(servers, server{"kubelet", file, spec.KubeletPort})
	}
	return servers
}

func served(ctx context.Context, host remote.Runner, t converge.Target, by server) Certificate {
	row := Certificate{Host: t.Name, Name: fmt.Sprintf("%s on port %d", by.name, by.port), Served: true, State: "down"}
	shown, err := probe.Served(ctx, host, netip.AddrPortFrom(t.Address, uint16(by.port)))
	if err != nil {
		return row
	}
	row.Expires, row.State = shown.Expires, shown.State(t.Now())
	// The server may be set to use another file than the usual one.
	inAFile := slices.ContainsFunc(t.Seen.Certificates, func(file facts.Certificate) bool { return bytes.Equal(file.DER, shown.DER) })
	if _, found := t.Seen.Certificate(by.file); found && row.State == facts.CertificateOK && !inAFile {
		row.State = "stale"
	}
	return row
}
