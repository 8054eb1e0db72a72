package adopt

import (
	"context"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file knows the nodes that run Docker or CRI-O, and how their kubelet's files differ from those for containerd.

// otherRuntime only starts the runtime. Its programs and settings stay the site's.
func otherRuntime(t converge.Target) converge.Part {
	name := t.Seen.RuntimeName()
	return converge.Part{
		Name: "runtime", Title: "start " + name, Faults: converge.ServiceFaults(t, name), Provides: t.Conditions(step.RuntimeInstalled, step.RuntimeUp),
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `systemctl reset-failed "$1" 2>/dev/null || true; systemctl -q enable --now "$1"`, name)
		},
	}
}

// oldRuntimeFlags are those that only dockershim reads, and those that would contradict the new settings.
var oldRuntimeFlags = strings.Fields(`network-plugin network-plugin-mtu cni-conf-dir cni-bin-dir cni-cache-dir docker-endpoint image-pull-progress-deadline
	experimental-dockershim-root-directory image-service-endpoint cgroup-driver`)

// oldUnits are the names under which a kubelet's files refer to the other runtimes' services.
var oldUnits = regexp.MustCompile(`\b(docker|cri-dockerd?|crio)\.(service|socket)\b`)

func flagsOnContainerd(text string, kubelet spec.Version) string {
	wanted := []string{"--container-runtime-endpoint=" + spec.CRISocket}
	if !kubelet.AtLeast(1, 24) {
		wanted = append(wanted, "--container-runtime=remote")
	}
	if cgroup := facts.Flags(facts.ParseFlagFile(text).Words())["runtime-cgroups"]; cgroup != "" {
		wanted = append(wanted, "--runtime-cgroups="+oldUnits.ReplaceAllString(cgroup, "containerd.service"))
	}
	return setFlags(text, wanted, oldRuntimeFlags)
}

// configOnContainerd also takes systemd's cgroup driver, which is the one that kubejet gives containerd.
func configOnContainerd(config string) string {
	config = configfile.YAMLWithout(config, []string{"containerRuntimeEndpoint", "imageServiceEndpoint"})
	return configfile.AmendYAML(config, render.JSON(map[string]string{"cgroupDriver": "systemd"}))
}

// unitOnContainerd keeps the kubelet from starting the old runtime again.
func unitOnContainerd(unit []byte) []byte {
	return oldUnits.ReplaceAll(unit, []byte("containerd.service"))
}
