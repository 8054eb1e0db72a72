//go:build !race

package kubelet_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// eachWith is bench.With for one of a test's several cases.
func eachWith(t *testing.T, variables string, test func(*testing.T, *bench.Cluster)) {
	t.Run("", func(t *testing.T) { bench.With(t, variables, test) })
}

func start(c *bench.Cluster, name string) string {
	node := c.Target(name)
	return c.Do(kubelet.Plan(node, kubelet.Own{}, kubelet.Joining{CA: kubeadm.Authority(c.Scope()), Taints: nodes.JoinTaints(node)}))
}

func TestSimulatedAWorkersKubeletStartsOnceWithItsLastKubeconfig(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Add("w2")
		ran := start(c, "w2")
		c.Holds(ran, "kubelet-certificate client", "server: https://127.0.0.1:6443", "--register-with-taints="+spec.UnverifiedTaint, "stand-in begin", "restart-kubelet")
		if starts := strings.Count(ran, "w2 restart-kubelet"); starts != 1 {
			t.Errorf("the kubelet started %d times", starts)
		}
		c.Holds(c.Host("w2").Text(spec.KubeletFlags), "--node-ip", "!--register-with-taints")
	})
}

func TestSimulatedAControlPlanesKubeletIsRestartedOnlyIfItHadNoAPI(t *testing.T) {
	for standIn, want := range map[string]int{"192.0.2.11:6443\n": 1, "": 2} {
		eachWith(t, "", func(t *testing.T, c *bench.Cluster) {
			c.Add("cp3")
			c.Host("cp3").Answers["stand-in"] = standIn
			ran := start(c, "cp3")
			c.Holds(ran, "server: https://127.0.0.1:6443", "--register-with-taints="+spec.ControlPlaneRole+":NoSchedule,"+spec.UnverifiedTaint)
			if starts := strings.Count(ran, "cp3 restart-kubelet"); starts != want {
				t.Errorf("with the stand-in %q the kubelet started %d times, want %d", standIn, starts, want)
			}
		})
	}
}

func TestSimulatedTheFirstCertificateLastsAsLongAsOneThatTheClusterSigns(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for variables, want := range map[string]time.Duration{"": year, "kube_kubeadm_controller_extra_args: {cluster-signing-duration: 720h}": 720 * time.Hour} {
		eachWith(t, variables, func(t *testing.T, c *bench.Cluster) {
			issued, err := cert.ParseCertsPEM([]byte(c.Host("w1").Text(spec.KubeletClientPEM)))
			if err != nil {
				t.Fatal(err)
			}
			if life := time.Until(issued[0].NotAfter); (life-want).Abs() > time.Hour || issued[0].Subject.String() != "CN=system:node:w1,O=system:nodes" {
				t.Errorf("with %q it is for %s and lasts %s, want %s", variables, issued[0].Subject, life, want)
			}
		})
	}
}

func TestSimulatedAControlPlaneThatDialsItsOwnAddressIsNotRestartedForThat(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		host := c.Host("cp1")
		for _, path := range []string{spec.KubeletConf, spec.StateDir + "/written" + spec.KubeletConf} {
			if file, has := host.Files[path]; has {
				file.Content = []byte(strings.Replace(string(file.Content), "127.0.0.1", "192.0.2.11", 1))
				host.Files[path] = file
			}
		}
		c.Holds(host.Text(spec.KubeletConf), "https://192.0.2.11:6443")
		c.Idle(kubelet.Plan(c.Target("cp1"), kubelet.Own{}, kubelet.Joining{}))
	})
}

func TestSimulatedATaintThatTheInventoryRepeatsIsRegisteredOnce(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Add("cp3")
		c.Write("host_vars/cp3.yml", "node_taints: ['"+spec.ControlPlaneRole+":NoSchedule', 'a=b:NoSchedule']")
		c.Holds(start(c, "cp3"), "--register-with-taints="+spec.ControlPlaneRole+":NoSchedule,a=b:NoSchedule,"+spec.UnverifiedTaint+":NoSchedule\"")
	})
}

func TestALostKubeconfigDialsOnlyAnAddressThatTheServersCertificateHas(t *testing.T) {
	for name, want := range map[string]string{"127.0.0.1": "127.0.0.1:6443", "kubernetes": "192.0.2.11:6443"} {
		seen := &facts.Host{Stage: facts.Member, Certificates: []facts.Certificate{{Path: spec.PKIDir + "/apiserver.crt", Names: []string{name, "192.0.2.11"}}}}
		node := &spec.Node{Machine: &spec.Machine{ControlPlane: true}}
		node.Address = netip.MustParseAddr("192.0.2.11")
		if got := kubelet.Server(converge.Target{Node: node, Seen: seen, Cluster: &spec.Cluster{API: spec.API{Port: 6443}}}); got.String() != want {
			t.Errorf("with the name %s it dials %s, want %s", name, got, want)
		}
	}
}
