package op

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Kubeconfig is an administrator's, with a fresh certificate that names the operator. A life of zero is that of the cluster's own certificates.
func Kubeconfig(ctx context.Context, c engine.Command, life time.Duration) (kubeconfig []byte, err error) {
	seen, err := surveyAPI(ctx, c)
	if err != nil {
		return nil, err
	}
	// A certificate cannot be listed or revoked, so the history is its only trace.
	defer engine.Remember(ctx, c, engine.NewProposal(seen, converge.Scope{}))(&err)
	return issueAdmin(ctx, c, seen, life)
}

func issueAdmin(ctx context.Context, c engine.Command, seen *observe.Snapshot, life time.Duration) ([]byte, error) {
	scope, _ := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true).WithControlPlanes(), nil, optionsOf(c)) // a broken setting only costs the lifetime
	if problem := adminKeyMissing(scope); problem != nil {
		return nil, problem
	}
	ca, err := scope.ClusterCA().Read(ctx, seen.Runners)
	if err != nil {
		return nil, err
	}
	admin, err := seen.Access.Client(ctx)
	if err != nil {
		return nil, err
	}
	// The groups are those of admin.conf, which are known to have the rights.
	pair, err := ca.Issue(pki.Request{
		CommonName: "kubejet:" + c.Operator, Organizations: admin.Groups(), Client: true,
		Now: scope.Leader().Now(), Life: cmp.Or(life, scope.Cluster.ControlPlane.CertificateLife, 365*24*time.Hour),
	})
	if err != nil {
		return nil, err
	}
	return kubeconfigFor(ctx, c, seen, "admin", "", clientv1.AuthInfo{ClientCertificateData: pair.Certificate, ClientKeyData: pair.Key})
}

func adminKeyMissing(s converge.Scope) error {
	missing := fail.List(s.ClusterCA().KeyMissing("issue an administrator's certificate"))
	for _, problem := range missing {
		problem.Next = "A token needs no key: run `kubejet kubeconfig --for NAME --role cluster-admin`."
	}
	return fail.Join(missing)
}

// surveyAPI is for a command that needs only the API.
func surveyAPI(ctx context.Context, c engine.Command) (*observe.Snapshot, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	c.Warn(seen.LeftOut(), preflight.Expiring(seen.Site))
	return seen, nil
}

// Server is the URL that a kubeconfig for this machine would name. Finding it issues no credential, and changes nothing.
func Server(ctx context.Context, c engine.Command) (string, error) {
	seen, err := surveyAPI(ctx, c)
	if err != nil {
		return "", err
	}
	cluster, err := reachableCluster(ctx, c, seen)
	return cluster.Server, err
}

func kubeconfigFor(ctx context.Context, c engine.Command, seen *observe.Snapshot, user, namespace string, credential clientv1.AuthInfo) ([]byte, error) {
	cluster, err := reachableCluster(ctx, c, seen)
	if err != nil {
		return nil, err
	}
	return configfile.KubeconfigIn(namespace, seen.Identity(), cluster, user+"-"+seen.Identity(), credential), nil
}

// reachableCluster names a control plane that answers the operator's machine.
func reachableCluster(ctx context.Context, c engine.Command, seen *observe.Snapshot) (clientv1.Cluster, error) {
	admin, err := seen.Access.Kubeconfig(ctx)
	if err != nil {
		return clientv1.Cluster{}, err
	}
	credentials, err := kube.Credentials(admin)
	if err != nil {
		return clientv1.Cluster{}, err
	}
	// The address that the operator dials need not be in the server's certificate; this name always is.
	credentials.ServerName = kube.ServerName

	resolver, controlPlanes := c.Inventory.Resolver(seen.Site, true), seen.ControlPlanes()
	port := strconv.Itoa(seen.Machines[controlPlanes[0]].APIPort)
	var candidates []string
	// An address that outlives any one control plane comes first. A setting that is broken only costs that.
	cluster, _ := resolver.Cluster()
	if balancer := cluster.API.Balancer; balancer != nil {
		candidates = append(candidates, spec.Endpoint{Host: balancer.Name, Port: balancer.Port}.String(), balancer.Direct().String())
	}
	if vip := cluster.API.VIP; vip != nil && vip.APIAddress != "" {
		candidates = append(candidates, net.JoinHostPort(vip.APIAddress, port))
	}
	for _, name := range controlPlanes {
		node := resolver.MinimalNode(seen.Machines[name])
		candidates = append(candidates, net.JoinHostPort(node.AccessAddress.String(), port), net.JoinHostPort(node.Login.Address, port))
	}
	server, err := firstAnswering(ctx, slices.Compact(candidates), credentials)
	if err != nil {
		server = net.JoinHostPort("127.0.0.1", port)
		c.Emit.Warn(&fail.Problem{
			ID: "api-behind-ssh", Cause: "no control plane's API port can be reached from this machine, so the kubeconfig names a tunnel at " + server,
			Next: fmt.Sprintf("Keep `ssh -N -L %s:%s %s` running while you use it.", port, server, seen.Machines[controlPlanes[0]].Login.Address),
		})
	}
	return clientv1.Cluster{Server: "https://" + server, TLSServerName: kube.ServerName, CertificateAuthorityData: credentials.CAData}, nil
}

// firstAnswering tries all addresses at once, and prefers the earlier ones.
func firstAnswering(ctx context.Context, addresses []string, credentials rest.TLSClientConfig) (string, error) {
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: credentials})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	results := make([]chan error, len(addresses))
	for i, address := range addresses {
		results[i] = make(chan error, 1)
		go func() {
			connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
			if err == nil {
				connection.Close()
			}
			results[i] <- err
		}()
	}
	for i, address := range addresses {
		if err = <-results[i]; err == nil {
			return address, nil
		}
	}
	return "", err
}
