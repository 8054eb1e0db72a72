package kubeadm

import (
	"bytes"
	"context"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// sharedFiles are the same on every control plane, and can never be made anew.
func sharedFiles(t converge.Target) []string {
	return ownEtcd(t, "ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.pub", "sa.key")
}

// leaves are the pairs that kubeadm issues for each control plane, by their path in the PKI folder.
func leaves(t converge.Target) []string {
	return ownEtcd(t, "apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client")
}

// ownEtcd leaves out etcd's files where etcd is not kubeadm's.
func ownEtcd(t converge.Target, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return t.Cluster.Etcd.OnHost && strings.Contains(name, spec.Etcd) })
}

// kubeconfigs leaves out super-admin.conf, which careful sites remove.
var kubeconfigs = []string{"admin", "controller-manager", "scheduler"}

func missingShared(t converge.Target) []string {
	return slices.DeleteFunc(sharedFiles(t), func(file string) bool { return t.Seen.Present[path.Join(spec.PKIDir, file)] })
}

func holdsCA(t converge.Target) bool { return len(missingShared(t)) == 0 }

// caHolder is the control plane with most of the shared files, so that an interrupted install keeps its CA.
func caHolder(s converge.Scope) converge.Target {
	return slices.MinFunc(s.ControlPlanes(), func(a, b converge.Target) int { return len(missingShared(a)) - len(missingShared(b)) })
}

// Authority reads the cluster's CA once, when a step first needs it.
func Authority(s converge.Scope) converge.CAReader {
	var mutex sync.Mutex
	var authority *pki.Authority
	return func(ctx context.Context, job *step.Job) (_ *pki.Authority, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if authority == nil {
			authority, err = pki.Read(ctx, job.Hosts[caHolder(s).Name], spec.CACert, spec.CAKey)
		}
		return authority, err
	}
}

// caMissing is nil if the holder has all of the shared files.
func caMissing(holder converge.Target) error {
	if holdsCA(holder) {
		return nil
	}
	return &fail.Problem{
		ID: "ca-missing", Cause: "cannot issue certificates: no control plane has " + strings.Join(missingShared(holder), ", "),
		Next: "Put these files back into " + spec.PKIDir + " from a backup, then run the same command again.",
	}
}

func copyCA(ctx context.Context, job *step.Job, source converge.Target) error {
	files, err := job.Hosts[source.Name].Run(ctx, remote.Command{
		Name: "read the CA", Script: `cd "$1"; shift; tar -chf - "$@"`, Args: append([]string{spec.PKIDir}, sharedFiles(source)...), Secret: true,
	})
	if err == nil {
		err = job.DoScript(ctx, "take-ca", strings.NewReader(files))
	}
	return err
}

// certificates restores what is missing of a running control plane's credentials.
func certificates(s converge.Scope, t converge.Target) converge.Part {
	part := converge.Part{Name: "certificates", Title: "issue certificates", Requires: t.Conditions(step.KubeadmReady), Provides: t.Conditions(step.CAShared)}
	source := caHolder(s)
	if holdsCA(source) {
		for _, file := range missingShared(t) {
			part.Faults = append(part.Faults, step.Change{Action: step.Create, What: path.Join(spec.PKIDir, file)})
		}
	}
	// Each is a phase of kubeadm in two words, and the files that it writes.
	var issues [][]string
	for _, leaf := range leaves(t) {
		base := path.Join(spec.PKIDir, leaf)
		if why := leafFault(t, base); why != "" {
			part.Faults = append(part.Faults, converge.Fault(base+".crt "+why))
			issues = append(issues, []string{"certs", strings.ReplaceAll(leaf, "/", "-"), base + ".crt", base + ".key"})
		}
	}
	for _, name := range kubeconfigs {
		if file := path.Join(spec.KubeDir, name+".conf"); !t.Seen.Present[file] {
			part.Faults = append(part.Faults, step.Change{Action: step.Create, What: file})
			issues = append(issues, []string{"kubeconfig", name, file})
		}
	}
	config := configfile.LocalInit(withKnownNames(t), t.Node, configfile.EtcdStart{})
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if err := caMissing(source); err != nil {
			return err
		}
		if err := copyCA(ctx, job, source); err != nil {
			return err
		}
		for _, issue := range issues {
			if err := job.DoScript(ctx, "reissue", bytes.NewReader(config), append([]string{t.BinDir}, issue...)...); err != nil {
				return err
			}
		}
		return nil
	}
	return part
}

func leafFault(t converge.Target, base string) string {
	parsed, err := cert.ParseCertsPEM(t.Seen.Files[base+".crt"].Content)
	if err != nil || !t.Seen.Present[base+".key"] {
		return "or its key is missing or damaged"
	}
	if path.Base(base) != "apiserver" {
		return ""
	}
	for _, name := range append([]string{t.AccessAddress.String()}, t.Cluster.API.ExtraSANs...) {
		if !slices.Contains(parsed[0].DNSNames, name) && parsed[0].VerifyHostname(name) != nil {
			return "lacks the name " + name
		}
	}
	return ""
}

// withKnownNames is the cluster with the names that its clients may know the API by:
// those that a restore has noted, and those in a certificate of an adopted cluster that are no node's.
func withKnownNames(t converge.Target) *spec.Cluster {
	noted := strings.Fields(t.Seen.Text(spec.APINames))
	if t.Site.Manages(facts.APIEndpoint) && len(noted) == 0 {
		return t.Cluster
	}
	cluster, names := *t.Cluster, slices.Concat(t.Cluster.API.ExtraSANs, noted)
	for _, source := range []*converge.Target{&t, t.Reference} {
		if source == nil {
			break
		}
		certificate, _ := source.Seen.Certificate(spec.PKIDir + "/apiserver.crt")
		names = append(names, lists.Reject(certificate.Names, func(name string) bool {
			return t.Site.Node(name) != nil || slices.ContainsFunc(cluster.API.Servers, func(server netip.AddrPort) bool { return server.Addr().String() == name })
		})...)
	}
	cluster.API.ExtraSANs = lists.Unique(names)
	return &cluster
}
