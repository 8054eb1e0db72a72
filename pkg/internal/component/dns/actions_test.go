//go:build !race

package dns_test

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

func TestSimulatedUpstreamsReachTheCorefile(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("upstream_dns_servers: [192.0.2.53]")
		c.Do(dns.Plan(c.Scope()))
		c.Holds(c.Object("configmaps", "coredns"), "forward . 192.0.2.53")
		c.Idle(dns.Plan(c.Scope()))
	})
}

func TestSimulatedTheAutoscalerGoesWhenItIsOffAndTheCacheStays(t *testing.T) {
	bench.With(t, "{enable_nodelocaldns: true, enable_dns_autoscaler: true}", func(t *testing.T, c *bench.Cluster) {
		c.Holds(strings.Join(c.API.Names("deployments"), " "), "dns-autoscaler")
		c.Set("{enable_nodelocaldns: false, enable_dns_autoscaler: false}")
		c.Do(dns.Plan(c.Scope()))
		c.Holds(strings.Join(c.API.Names("deployments"), " "), "coredns", "!dns-autoscaler")
		c.Holds(strings.Join(c.API.Names("daemonsets"), " "), "nodelocaldns")
		c.Holds(fail.Join(dns.Retired(c.Scope())).Error(), "nodelocaldns is off in the inventory")
	})
}
