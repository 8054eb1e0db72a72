package kubeadm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	discoveryFile = "/run/kubejet-discovery.conf"
	// discoveryLife bounds what the certificate in that file can be used for, if a killed run leaves it.
	discoveryLife = 15 * time.Minute
)

// PlanJoin is the step that has kubeadm check a fresh worker, and gives it the cluster's CA certificate. The Node is made by its kubelet.
func PlanJoin(s converge.Scope, t converge.Target, authority converge.CAReader) step.Plan {
	if t.ControlPlane || !t.Fresh() {
		return nil
	}
	// The checks need no image, and so run while those are pulled.
	installed := t.Conditions(step.KubeadmReady, step.KubeletInstalled, step.KernelReady, step.RuntimeUp, step.ContainersRun, step.ProxyWritten)
	return step.Plan{{
		Name: "join", Host: t.Name, Title: "join the cluster", Opens: !s.Site.Founding,
		Changes:  []step.Change{{Action: step.Create, What: "a Node, with a certificate from the cluster's CA"}},
		Requires: append(installed, step.BalancerReached.On(t.Name), step.Joinable, step.KubeProxySet),
		Provides: t.Conditions(step.Enrolled, step.Changed),
		Try: func(ctx context.Context, job *step.Job) error {
			if s.Site.Founding {
				return nil
			}
			return reachesAPI(ctx, job, t)
		},
		Run: func(ctx context.Context, job *step.Job) error {
			ca, err := authority(ctx, job)
			if err != nil {
				return err
			}
			discovery, err := discoveryConfig(ctx, job, s, t, ca)
			if err != nil {
				return err
			}
			config := bytes.NewReader(configfile.Join(t.Cluster, t.Node, discoveryFile))
			return job.DoScript(ctx, "join", config, t.BinDir, discoveryFile, string(discovery), string(ca.Certificate))
		},
	}}
}

// discoveryConfig is the kubeconfig with which kubeadm's checks read the cluster's settings. It names a control plane that is up now.
func discoveryConfig(ctx context.Context, job *step.Job, s converge.Scope, t converge.Target, ca *pki.Authority) ([]byte, error) {
	server, err := liveServer(ctx, job, s, t)
	if err != nil {
		return nil, err
	}
	login, err := ca.Issue(pki.NodeRequest(t.Name, t.Now(), discoveryLife))
	return configfile.Kubeconfig(t.Cluster.Name, clientv1.Cluster{Server: configfile.URL(server), CertificateAuthorityData: ca.Certificate},
		"joiner", clientv1.AuthInfo{ClientCertificateData: login.Certificate, ClientKeyData: login.Key}), err
}

// liveServer finds a control plane that answers the job's host, trying the leader first.
func liveServer(ctx context.Context, job *step.Job, s converge.Scope, t converge.Target) (live fmt.Stringer, err error) {
	api := s.Cluster.API
	if api.Proxy == nil {
		return api.Endpoint(), nil
	}
	candidates := append([]netip.AddrPort{api.At(s.Leader().AccessAddress)}, api.Servers...)
	err = job.Wait(ctx, "a control plane to answer", 30*time.Second, func(ctx context.Context) (errs error) {
		for _, live = range candidates {
			err := job.Healthy(ctx, configfile.ReadyURL(live))
			if err == nil {
				return nil
			}
			errs = errors.Join(errs, err)
		}
		return errs
	})
	if step.TimedOut(err) {
		err = t.CutOff(err)
	}
	return live, err
}

// reachesAPI passes as soon as one control plane answers.
func reachesAPI(ctx context.Context, job *step.Job, t converge.Target) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	api := t.Cluster.API
	var servers []fmt.Stringer
	for _, server := range api.Servers {
		servers = append(servers, server)
	}
	if api.Proxy == nil {
		servers = []fmt.Stringer{api.Balancer.Direct()}
	}
	results := make(chan error, len(servers))
	for _, server := range servers {
		go func() {
			connection, err := job.Host.Dial(ctx, "tcp", server.String())
			if err == nil {
				connection.Close()
			} else if errors.Is(err, context.DeadlineExceeded) {
				err = fmt.Errorf("%s does not answer", server)
			}
			results <- err
		}()
	}
	var errs error
	for range servers {
		err := <-results
		if err == nil {
			return nil
		}
		errs = errors.Join(errs, err)
	}
	return t.CutOff(errs)
}

// PlanHandJoined notes that a worker which was joined by hand now has all that ours have.
func PlanHandJoined(t converge.Target) step.Plan {
	if !t.Seen.JoinedByHand() {
		return nil
	}
	return step.Plan{{
		Name: "adopt", Host: t.Name, Title: "take over the node that was joined by hand", Requires: t.Conditions(step.Changed, step.Verified),
		Changes: []step.Change{converge.Fault("it was joined without kubejet")},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "become-member", nil)
		},
	}}
}
