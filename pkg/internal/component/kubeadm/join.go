package kubeadm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	tokenv1 "k8s.io/kubernetes/cmd/kubeadm/app/apis/bootstraptoken/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	discoveryFile = "/run/kubejet-discovery.conf"
	joinersGroup  = "system:bootstrappers:kubeadm:default-node-token"
)

// PlanJoin is the step that joins a fresh worker. It joins through a control plane's own address,
// since its proxy cannot start before its kubelet does.
func PlanJoin(s converge.Scope, t converge.Target) step.Plan {
	if t.ControlPlane || !t.Fresh() {
		return nil
	}
	return step.Plan{{
		Name: "join", Host: t.Name, Title: "join the cluster", Opens: !s.Site.Founding,
		Changes:  []step.Change{{Action: step.Create, What: "a Node, with a token that is made for it and deleted afterwards"}},
		Requires: slices.Concat(t.ReadyToStart(), t.Conditions(step.ProxyWritten, step.BalancerReached, step.NetworkFilesPlaced), []step.Condition{step.Joinable, step.KubeProxySet}),
		Provides: append(t.Conditions(step.KubeletStarted, step.Changed), step.Temporary),
		Try: func(ctx context.Context, job *step.Job) error {
			if s.Site.Founding {
				return nil
			}
			return reachesAPI(ctx, job, t)
		},
		Run: func(ctx context.Context, job *step.Job) error {
			token, ca, err := newToken(ctx, job)
			if err != nil {
				return err
			}
			server, err := liveServer(ctx, job, s, t)
			if err != nil {
				return err
			}
			// A discovery file, unlike cluster-info, names a control plane that is up now.
			// With the token in it, it also works where anonymous requests are refused.
			discovery := configfile.Kubeconfig(t.Cluster.Name,
				clientv1.Cluster{Server: configfile.URL(server), CertificateAuthorityData: ca}, "joiner", clientv1.AuthInfo{Token: token})
			config := configfile.Join(t.Cluster, t.Node, t.JoinTaints(), discoveryFile, token)
			return job.DoScript(ctx, "join", bytes.NewReader(config), t.BinDir, discoveryFile, string(discovery))
		},
	}}
}

// newToken makes a token when the node is ready to use it, so that it cannot lapse behind a slow download.
func newToken(ctx context.Context, job *step.Job) (token string, ca []byte, err error) {
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		ca = client.CA
		if token, err = tokenutil.GenerateBootstrapToken(); err != nil {
			return err
		}
		parsed, err := tokenv1.NewBootstrapTokenString(token)
		if err != nil {
			return err
		}
		secret := tokenv1.BootstrapTokenToSecret(&tokenv1.BootstrapToken{
			Token: parsed, Description: kube.TokenDescription, TTL: &metav1.Duration{Duration: configfile.TokenLife},
			Usages: []string{"authentication"}, Groups: []string{joinersGroup},
		})
		_, err = client.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{})
		return err
	})
	return token, ca, err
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
