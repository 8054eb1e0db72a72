// Package kubeproxy installs kube-proxy.
package kubeproxy

import (
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const name = "kube-proxy"

// Plan is the step for kube-proxy's objects.
func Plan(s converge.Scope) step.Plan {
	if s.Cluster.KubeProxy.Removed {
		return converge.Removal(s, name, "take kube-proxy out")
	}
	image, config := s.Cluster.KubeImage(name), configfile.KubeProxy(s.Cluster)
	args := []string{
		name, "--control-plane-endpoint", s.Cluster.API.Endpoint().String(),
		"--apiserver-advertise-address", s.Leader().Address.String(), "--apiserver-bind-port", strconv.Itoa(s.Cluster.API.Port),
	}
	return converge.Objects{
		Name: name, Title: "set up kube-proxy", Restarts: "kube-proxy, a tenth of the nodes at a time", App: spec.KubeProxyApp,
		Requires: s.Leader().Conditions(step.KubeadmReady), After: []step.Condition{step.KernelReady}, Provides: []step.Condition{step.KubeProxySet},
		Images: []spec.Image{image}, Inputs: []any{image.String(), config},
		Install: converge.KubeadmAddon(s, "DaemonSet", args, func(objects []*kube.Object) error {
			return errors.Join(
				kube.Edit(objects, "ConfigMap", name, func(configMap *corev1.ConfigMap) error {
					configMap.Data["config.conf"] = string(render.YAML(config))
					return nil
				}),
				kube.Edit(objects, "DaemonSet", name, func(set *appsv1.DaemonSet) error {
					container := &set.Spec.Template.Spec.Containers[0]
					container.Image, container.Env = image.String(), kube.WithQuickPings(container.Env)
					// It has no probe, so without this a pod that exits at once would let the rollout go on to every node.
					set.Spec.MinReadySeconds = 5
					// Its rules outlive a restart, and one node at a time would take a large cluster hours.
					set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("10%"))}
					return nil
				}))
		}),
	}.Plan(s)
}
