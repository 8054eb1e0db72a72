//go:build !race

package hostprep_test

import (
	"net/netip"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

func TestSimulatedASysctlThatWasChangedLiveIsSetAgain(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Host("w1").Sysctls["net/ipv4/ip_forward"] = "0"
		c.Holds(c.Do(hostprep.Plan(c.Target("w1"))), "w1 sysctls", "net/ipv4/ip_forward 1")
		c.Idle(hostprep.Plan(c.Target("w1")))
	})
}

func TestSimulatedUFWGetsOnlyTheRulesThatItLacksAndLosesOnlyOurs(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		target, anywhere := c.Target("w1"), netip.MustParsePrefix("0.0.0.0/0")
		port := func(number string) facts.UFWMatch {
			return facts.UFWMatch{Protocol: "tcp", Port: number, From: anywhere, To: anywhere}
		}
		target.ManageUFW, target.Seen.Firewall.UFW = true, true
		target.Seen.Firewall.UFWRules = []facts.UFWRule{{UFWMatch: port("10250")}, {UFWMatch: port("22")}, {UFWMatch: port("179"), Ours: true}}
		c.Holds(c.Do(hostprep.Plan(target)), "w1 ufw", "route allow from 10.233.64.0/18", "delete allow from 0.0.0.0/0 to 0.0.0.0/0 port 179", "!port 10250", "!port 22 ")
	})
}
