package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// reachLimit leaves TCP the time to send a lost packet again, and a busy host the time to answer.
const reachLimit = 10 * time.Second

// Reach tries a node's ways to the API, a Service, the DNS and these DNS pods, all at once. It starts no pod, and so changes nothing.
func Reach(ctx context.Context, host remote.Runner, cluster *spec.Cluster, dnsPods []facts.Pod) facts.Reach {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	reach := facts.Reach{Pods: make([]facts.PodPath, len(dnsPods))}
	question := Question{Name: "kubernetes.default.svc." + cluster.DNS.Domain}
	var group sync.WaitGroup
	group.Go(func() { reach.Servers = anyAnswers(ctx, host, cluster.API.Servers) })
	group.Go(func() {
		reach.Services = anyAnswers(ctx, host, []netip.AddrPort{netip.AddrPortFrom(cluster.Network.APIService(), 443)})
	})
	if cluster.DNS.Managed && len(dnsPods) > 0 {
		group.Go(func() { reach.DNS = question.Expect(ctx, host, net.JoinHostPort(cluster.PodResolvers()[0], "53"), 1) })
	}
	for i, pod := range dnsPods {
		path, server := &reach.Pods[i], netip.AddrPortFrom(pod.Address, 53).String()
		path.Node = pod.Node
		group.Go(func() { _, path.Small = question.Ask(ctx, host, server) })
		group.Go(func() {
			_, err := Question{Name: question.Name, Padding: LargeQuestion}.Ask(ctx, host, server)
			path.Large = cmp.Or(err, largeAnswer(ctx, host, pod.Address))
		})
	}
	group.Wait()
	return reach
}

// anyAnswers returns nil as soon as any server shows its TLS certificate, so that a control plane which is off costs no time.
func anyAnswers(ctx context.Context, host remote.Runner, servers []netip.AddrPort) (errs error) {
	// Try several times: a Service picks a server at random, and its rules may still name one that is off.
	attempts := slices.Repeat(servers, max(1, 8/max(1, len(servers))))
	results := make(chan error, len(attempts))
	for _, server := range attempts {
		go func() {
			_, err := Served(ctx, host, server)
			results <- err
		}()
	}
	for range attempts {
		if errs = <-results; errs == nil {
			return nil
		}
	}
	if errs != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer from %v", servers)
	}
	return errs
}

// largeAnswer tests large packets from the pod to the host by fetching CoreDNS's metrics. A site may have closed that port, so only a stalled
// answer is an error.
func largeAnswer(ctx context.Context, host remote.Runner, pod netip.Addr) error {
	dialing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	connection, err := host.Dial(dialing, "tcp", netip.AddrPortFrom(pod, 9153).String())
	if err != nil {
		return nil
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { connection.Close() })()
	_, _ = io.WriteString(connection, "GET /metrics HTTP/1.0\r\n\r\n") // a failure shows as an answer that ends at once
	if _, _ = io.Copy(io.Discard, connection); ctx.Err() != nil {
		return errors.New("a large answer from " + pod.String() + " does not arrive")
	}
	return nil
}

// Connects tries a TCP port from the host.
func Connects(ctx context.Context, host remote.Runner, address string) error {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	connection, err := host.Dial(ctx, "tcp", address)
	if err != nil && ctx.Err() != nil {
		return errors.New("no answer from " + address)
	} else if err != nil {
		return err
	}
	return connection.Close()
}

// ConnectsToURL is Connects for the host and port of a server's URL.
func ConnectsToURL(ctx context.Context, host remote.Runner, server string) error {
	parsed, err := url.Parse(server)
	if err != nil {
		return err
	}
	return Connects(ctx, host, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")))
}
