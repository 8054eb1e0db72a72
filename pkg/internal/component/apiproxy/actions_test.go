//go:build !race

package apiproxy_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func plan(c *bench.Cluster) step.Plan { return apiproxy.Plan(c.Target("w1"), apiproxy.Own{}, nil) }

const config = "/etc/nginx/nginx.conf"

func TestSimulatedARunningProxyIsReloadedAndNotRestarted(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Holds(c.Host("w1").Text(config), "192.0.2.11:6443", "192.0.2.12:6443")
		c.Host("w1").Write(config, "# emptied")
		c.Holds(c.Do(plan(c)), "w1 change api-proxy", "w1 reload-proxy", " HUP", "w1 commit api-proxy", "!nginx-proxy stop")
		c.Holds(c.Host("w1").Text(config), "192.0.2.12:6443")
		c.Idle(plan(c))
	})
}

func TestSimulatedAConfigThatTheProxyRefusesIsTakenBack(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Host("w1").Write(config, "# the site's")
		c.Host("w1").Failing["reload-proxy"] = true
		if err := c.Run(plan(c)); err == nil {
			t.Error("the step succeeded")
		}
		c.Holds(c.Host("w1").Text(config), "# the site's")
	})
}

func TestSimulatedAnotherKindOfProxyReplacesTheFirst(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("loadbalancer_apiserver_type: haproxy")
		c.Holds(c.Do(plan(c)), "w1 reload-proxy", " USR2")
		if c.Host("w1").Text(spec.ManifestDir+"/nginx-proxy.yml") != "" || c.Host("w1").Text(spec.ManifestDir+"/haproxy.yml") == "" {
			t.Error("nginx's manifest is left, or HAProxy's is missing")
		}
	})
}
