package etcd

import (
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// CertificateLife is the lifetime of etcd's CA and certificates. It is the same as in kubespray.
const CertificateLife = 36500 * 24 * time.Hour

var caCreated = step.Condition{State: "etcd's CA created"}

// pathOf returns the path of a host's key pair for a role, without the suffix ".pem" or "-key.pem".
func pathOf(role string, t converge.Target) string {
	return spec.EtcdCertDir + "/" + role + "-" + t.Name
}

// roles names the key pairs that a host needs: "member" for its etcd member, "admin" for etcdctl, and "node" for its API server.
func roles(t converge.Target) (own []string) {
	if t.Etcd {
		own = append(own, "member", "admin")
	}
	if t.ControlPlane {
		own = append(own, "node")
	}
	return own
}

func holdsCA(t converge.Target) bool {
	return t.Seen.Present[spec.EtcdCACert] && t.Seen.Present[spec.EtcdCAKey]
}

// CAHolder is a host with the key of etcd's CA.
func CAHolder(s converge.Scope) (converge.Target, bool) {
	hosts := s.EtcdHosts()
	if i := slices.IndexFunc(hosts, holdsCA); i >= 0 {
		return hosts[i], true
	}
	return converge.Target{}, false
}

func planCertificates(s converge.Scope) (plan step.Plan) {
	holder, held := CAHolder(s)
	creating := !held && s.Site.Founding && len(s.EtcdTargets()) > 0
	if creating {
		holder = s.EtcdTargets()[0]
		plan = step.Plan{createCA(holder)}
	}
	for _, t := range s.TargetHosts() {
		lacking := slices.DeleteFunc(roles(t), func(role string) bool { return !creating && sound(t, role) })
		if len(lacking) > 0 || held && t.Etcd && !holdsCA(t) || t.ControlPlane && !t.Seen.Present[spec.EtcdCACert] {
			plan = append(plan, issue(t, holder, lacking))
		}
	}
	return plan
}

// PlanRenewal is the steps that give the targets new certificates. etcd and its clients read them at each connection.
func PlanRenewal(s converge.Scope) (plan step.Plan) {
	holder, _ := CAHolder(s)
	for _, t := range s.TargetHosts() {
		if s.Cluster.Etcd.OnHost && len(roles(t)) > 0 {
			plan = append(plan, issue(t, holder, roles(t)))
		}
	}
	return plan.InOwnOrder()
}

func sound(t converge.Target, role string) bool {
	certificate, found := t.Seen.Certificate(pathOf(role, t) + ".pem")
	return found && t.Seen.Present[pathOf(role, t)+"-key.pem"] && (role != "member" || slices.Contains(certificate.Names, t.Address.String()))
}

func createCA(t converge.Target) step.Step {
	return step.Step{
		Name: "etcd-ca", Host: t.Name, Title: "create etcd's CA", Provides: []step.Condition{caCreated},
		Changes: []step.Change{{Action: step.Create, What: spec.EtcdCACert}},
		Run: func(ctx context.Context, job *step.Job) error {
			pair, err := pki.NewAuthority(pki.Request{CommonName: "etcd-ca", Now: t.Now(), Life: CertificateLife})
			if err != nil {
				return err
			}
			return install(ctx, job, t, pairFiles(spec.EtcdCertDir+"/ca", pair))
		},
	}
}

// CAMissing returns the refusal to issue certificates when no host holds the key of etcd's CA. It returns nil if held is set.
func CAMissing(held bool) error {
	if held {
		return nil
	}
	return &fail.Problem{
		ID: "ca-missing", Cause: "cannot issue etcd's certificates: no member that was reached has " + spec.EtcdCAKey,
		Next: "Bring one up, or put the file back from a backup. Then run the same command again.",
	}
}

func issue(t, holder converge.Target, lacking []string) step.Step {
	planned := step.Step{
		Name: "etcd-certificates", Host: t.Name, Title: "issue etcd's certificates", Requires: []step.Condition{caCreated}, Provides: t.Conditions(step.EtcdInstalled),
		Try: func(context.Context, *step.Job) error { return CAMissing(holder.Node != nil) },
	}
	if !t.Seen.Present[spec.EtcdCACert] || t.Etcd && !holdsCA(t) {
		planned.Changes = []step.Change{{Action: step.Create, What: spec.EtcdCACert}}
	}
	for _, role := range lacking {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: pathOf(role, t) + ".pem"})
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		authority, err := pki.Read(ctx, job.Hosts[holder.Name], spec.EtcdCACert, spec.EtcdCAKey)
		if err != nil {
			return err
		}
		files := pairFiles(spec.EtcdCertDir+"/ca", authority.Pair)
		if !t.Etcd {
			files = files[1:]
		}
		for _, role := range lacking {
			pair, err := authority.Issue(pki.Request{
				CommonName: "etcd-" + role + "-" + t.Name, Server: true, Client: true, Now: t.Now(), Life: CertificateLife,
				Names: []string{t.Name, "localhost", "127.0.0.1", t.Address.String(), t.AccessAddress.String(),
					"etcd", "etcd.kube-system", "etcd.kube-system.svc", "etcd.kube-system.svc." + t.Cluster.DNS.Domain},
			})
			if err != nil {
				return err
			}
			files = append(files, pairFiles(pathOf(role, t), pair)...)
		}
		return install(ctx, job, t, files)
	}
	return planned
}

// pairFiles has the key first, so that no certificate is ever there without it.
func pairFiles(base string, pair pki.Pair) []converge.File {
	return []converge.File{{Path: base + "-key.pem", Content: pair.Key, Secret: true}, {Path: base + ".pem", Content: pair.Certificate}}
}

func install(ctx context.Context, job *step.Job, t converge.Target, files []converge.File) error {
	args := []string{t.Name}
	for _, file := range files {
		args = append(args, file.Path)
	}
	return job.DoScript(ctx, "etcd-certificates", converge.Archive(files), args...)
}
