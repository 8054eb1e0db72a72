//go:build !race

package op

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const kubeletUnit = spec.UnitDir + "/kubelet.service"

// onRuntime runs a test on a simulated cluster that kubespray built with Docker or CRI-O.
func onRuntime(t *testing.T, runtime string, test func(*cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		etcd := map[string]string{spec.Docker: "docker", spec.CRIO: "host"}[runtime]
		c := newCluster(t, runtime, "container_manager: "+runtime+"\netcd_deployment_type: "+etcd)
		c.site.BuildAs(facts.Kubespray)
		for _, name := range c.names {
			c.site.Host(name).UseRuntime(runtime)
		}
		c.serveCalico()
		c.carryOut("apply", Apply{})
		test(c)
	})
}

func (c *cluster) runtimes() (names []string) {
	for _, name := range c.names {
		reported, _, _ := strings.Cut(c.object("nodes", name, "status", "nodeInfo", "containerRuntimeVersion"), ":")
		names = append(names, reported)
	}
	return names
}

func (c *cluster) proposal(operation engine.Operation) *engine.Proposal {
	return orRefusal(operation.Propose(c.t.Context(), c.command()))
}

func TestSimulatedCommandsLeaveDockerAndCRIOAlone(t *testing.T) {
	for _, runtime := range []string{spec.Docker, spec.CRIO} {
		t.Run(runtime, func(t *testing.T) {
			onRuntime(t, runtime, func(c *cluster) {
				c.expectIdle()
				same(c.t, "warnings", ids(c.proposal(Apply{}).Warnings), []string{"left-alone"})
				before := c.site.Host("w1").Text(spec.ContainerdConfig)
				c.applied("{kubelet_max_pods: 50, containerd_oom_score: -5, kube_profiling: true}")
				c.site.Host("w1").Active[runtime+".service"] = false
				c.applied("")
				same(c.t, "w1's runtime and containerd's config", fmt.Sprint(c.site.Host("w1").Active[runtime+".service"], c.site.Host("w1").Text(spec.ContainerdConfig)), "true"+before)
				for _, operation := range []engine.Operation{Reboot{Names: []string{"cp2", "w1"}}, Renew{}, RemoveNodes{Names: []string{"w2"}}} {
					lacks(c.t, c.carryOut(fmt.Sprint(operation), operation), "containerd")
				}
			})
		})
	}
}

func TestSimulatedANewNodeOfADockerClusterGetsContainerd(t *testing.T) {
	onRuntime(t, spec.Docker, func(c *cluster) {
		c.site.Host("w1").Answers["docker-registries"] = "insecure mirror.example:5000"
		c.add("w3")
		c.add("cp4")
		join := AddNodes{[]string{"w3", "cp4"}}
		contains(c.t, c.refusal(join), "host_vars/w3.yml", "cp4: a new member of etcd is a plain service")
		for _, name := range join.Names {
			c.write("host_vars/"+name+".yml", "{container_manager: containerd, etcd_deployment_type: host}")
		}
		contains(c.t, c.refusal(join), "registries-unnamed: w3", `{host: "http://mirror.example:5000"`)
		c.set(`containerd_registries_mirrors: [{prefix: "mirror.example:5000", mirrors: [{host: "http://mirror.example:5000"}]}]`)
		c.carryOut("add", join)
		c.expectIdle()

		added := c.site.Host("w3")
		files := added.Text(spec.KubesprayKubeletEnv) + added.Text(kubeletUnit) + added.Text(spec.ContainerdConfig)
		contains(c.t, files, spec.CRISocket, "--runtime-cgroups=/system.slice/containerd.service", "After=containerd.service", "mirror.example:5000/pause:3.10")
		lacks(c.t, files, "docker", "disabled_plugins")
		same(c.t, "runtimes", c.runtimes(), strings.Fields("docker docker docker docker docker containerd containerd"))
	})
}

func TestSimulatedAnUpgradeMovesDockerToContainerdAndBack(t *testing.T) {
	onRuntime(t, spec.Docker, func(c *cluster) {
		worker := c.site.Host("w1")
		files := func() string {
			return worker.Text(spec.KubesprayKubeletEnv) + worker.Text(kubeletUnit) + worker.Text(spec.ContainerdConfig) + c.object("nodes", "w1", "metadata", "annotations", spec.SocketAnnotation)
		}
		before := files()
		c.set("container_manager: containerd")
		same(c.t, "apply's exit code", fail.ExitCode(c.proposal(Apply{}).Incomplete), 4)
		worker.Answers["docker-users"], c.site.Host("cp1").Answers["docker-users"] = "container ceph-osd\npod ci/runner", "container "
		contains(c.t, c.refusal(Upgrade{}), "etcd-in-docker: cp1", "docker-in-use: w1", "container ceph-osd, pod ci/runner")
		clear(worker.Answers)

		c.set("etcd_deployment_type: host")
		c.run("move", Upgrade{})
		c.expectIdle()
		same(c.t, "runtimes", c.runtimes(), strings.Fields("containerd containerd containerd containerd containerd"))
		lacks(c.t, files()+c.site.Host("cp1").Text(spec.EtcdUnit), "docker")

		c.write("host_vars/w1.yml", "container_manager: docker")
		c.run("move-back", Upgrade{})
		same(c.t, "w1's files", files(), before)
		same(c.t, "runtimes", c.runtimes(), strings.Fields("containerd containerd containerd docker containerd"))
	})
}

func TestSimulatedAMoveThatFailsIsPutBack(t *testing.T) {
	onRuntime(t, spec.CRIO, func(c *cluster) {
		c.write("host_vars/w1.yml", "container_manager: containerd")
		worker := c.site.Host("w1")
		before := worker.Text(spec.KubesprayKubeletEnv)
		worker.Failing["move-runtime enter"] = true
		_, err := c.attempt(batch{runtimeMove{}.maintenance(c.command()), []string{"w1"}}, "w1 "+spec.RuntimeMove)
		same(c.t, "rolled back", fail.Is(err, "rolled-back"), true)
		same(c.t, "w1", fmt.Sprint(worker.Text(spec.KubesprayKubeletEnv) == before, worker.Active["crio.service"], worker.Text(spec.MovedFrom)), "true true")
	})
}

func TestSimulatedAnUpgradeNeedsARuntimeThatFits(t *testing.T) {
	t.Run("CRI-O", func(t *testing.T) {
		onRuntime(t, spec.CRIO, func(c *cluster) {
			c.set("kube_version: 1.34.3")
			contains(c.t, c.refusal(Upgrade{}), "crio-too-old: w1")
			c.site.Host("w2").Write("/etc/containers/registries.conf.d/10-hub.conf", "[[registry]]\nprefix = 'docker.io'\n[[registry.mirror]]\nlocation = 'hub.example'\n")
			c.set("container_manager: containerd")
			same(c.t, "with a move", ids(c.proposal(Upgrade{}).Refusals), []string{"w2 registries-unnamed"})
			c.set(`containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://hub.example"}]}]`)
			c.carryOut("upgrade", Upgrade{})
			c.expectIdle()
		})
	})
	t.Run("Docker", func(t *testing.T) {
		onRuntime(t, spec.Docker, func(c *cluster) {
			c.set("kube_version: 1.34.3")
			contains(c.t, c.refusal(Upgrade{}), "etcd-in-docker: cp1", "etcd_version: 3.5.22")
			c.set("etcd_version: 3.5.22")
			c.carryOut("upgrade", Upgrade{})
			c.stages(Upgrade{}, func(stage *engine.Proposal, _ step.Env) {
				same(c.t, "steps of a second run", labels(stage.Steps(), anyStep), nil)
			})
			same(c.t, "runtimes", c.runtimes(), strings.Fields("docker docker docker docker docker"))
		})
	})
}
