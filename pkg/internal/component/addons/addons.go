// Package addons installs kube-proxy and CoreDNS, from the manifests that the cluster's own kubeadm prints.
package addons

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Plan is the steps for both add-ons.
func Plan(s converge.Scope) step.Plan {
	return slices.Concat(kubeProxy(s).Plan(s), coreDNS(s).Plan(s))
}

type editor func(context.Context, *step.Job, []*kube.Object) error

// install gives kubeadm flags and not the config file, which older releases refuse beside --print-manifest.
func install(s converge.Scope, addon []string, edit editor) func(context.Context, *step.Job) ([]*kube.Object, error) {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		leader := s.Leader()
		manifest, err := job.On(leader.Name).Shell(ctx, `"$@" --print-manifest`, slices.Concat([]string{leader.Bin("kubeadm"), "init", "phase", "addon"}, addon,
			[]string{"--kubernetes-version", s.Cluster.Version.Tag(), "--image-repository", s.Cluster.Images.KubeRepo})...)
		if err != nil {
			return nil, err
		}
		// kubeadm prints some separators with no line break after them.
		objects, err := kube.Decode([]byte(strings.ReplaceAll("\n"+manifest, "\n---", "\n---\n")))
		if err == nil {
			err = edit(ctx, job, objects)
		}
		if err != nil {
			return nil, err
		}
		return converge.ApplyAll(ctx, job, s, objects)
	}
}

func kubeProxy(s converge.Scope) converge.Objects {
	flags := []string{
		"kube-proxy", "--control-plane-endpoint", s.Cluster.API.Endpoint().String(),
		"--apiserver-advertise-address", s.Leader().Address.String(), "--apiserver-bind-port", strconv.Itoa(s.Cluster.API.Port),
	}
	return converge.Objects{
		Name: "kube-proxy", Title: "set up kube-proxy", Restarts: "kube-proxy, one node at a time",
		Needs: s.Leader().Marks(step.KubeadmReady), After: []step.Mark{step.KernelReady}, Gives: []step.Mark{step.KubeProxySet},
		Images: []spec.Image{s.Cluster.KubeImage("kube-proxy")},
		Inputs: []any{s.Cluster.KubeImage("kube-proxy").String(), configfile.KubeProxy(s.Cluster)},
		Install: install(s, flags, func(_ context.Context, _ *step.Job, objects []*kube.Object) error {
			return errors.Join(
				kube.Edit(objects, "ConfigMap", "kube-proxy", func(config *corev1.ConfigMap) error {
					config.Data["config.conf"] = string(render.YAML(configfile.KubeProxy(s.Cluster)))
					return nil
				}),
				kube.Edit(objects, "DaemonSet", "kube-proxy", func(set *appsv1.DaemonSet) error {
					container := &set.Spec.Template.Spec.Containers[0]
					container.Env = append(container.Env, kube.QuickPings...)
					return nil
				}))
		}),
	}
}

func coreDNS(s converge.Scope) converge.Objects {
	dns := converge.Objects{
		Name: "coredns", Title: "set up CoreDNS", Restarts: "CoreDNS, one pod at a time",
		Needs: append(s.Leader().Marks(step.KubeadmReady), step.KubeProxySet, step.NetworkApplied), Gives: []step.Mark{step.DNSApplied},
		Images: []spec.Image{s.Cluster.Images.CoreDNS},
		Inputs: struct {
			Image     string   `json:"image"`
			Forward   bool     `json:"forward"`
			Upstreams []string `json:"upstreams,omitempty"`
		}{s.Cluster.Images.CoreDNS.String(), s.Cluster.DNS.Forward, s.Cluster.DNS.Upstreams},
	}
	// Started any earlier, both pods would land on the first node, and hang for 30 s on a Service that has no rules yet.
	for _, t := range s.Targets {
		if t.Fresh() {
			dns.After = append(dns.After, step.ServicesWorking.On(t.Name))
		}
	}
	flags := []string{"coredns", "--service-cidr", s.Cluster.Network.Services.String(), "--service-dns-domain", s.Cluster.DNS.Domain}
	apply := install(s, flags, func(ctx context.Context, job *step.Job, objects []*kube.Object) error {
		return errors.Join(
			kube.Edit(objects, "ConfigMap", "coredns", func(config *corev1.ConfigMap) error {
				config.Data["Corefile"] = corefile(config.Data["Corefile"], s.Cluster.DNS)
				return nil
			}),
			kube.Edit(objects, "Deployment", "coredns", func(deployment *appsv1.Deployment) error {
				container := &deployment.Spec.Template.Spec.Containers[0]
				container.Image, container.Env = s.Cluster.Images.CoreDNS.String(), append(container.Env, kube.QuickPings...)
				// kubeadm's probe notices only every ten seconds that the pod serves. It takes as long as before to give up.
				container.ReadinessProbe.PeriodSeconds, container.ReadinessProbe.FailureThreshold = 1, 30
				return keepReplicas(ctx, job, deployment)
			}))
	})
	dns.Install = func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		stored, err := apply(ctx, job)
		for _, object := range stored {
			unstructured.RemoveNestedField(object.Object, "spec", "replicas")
		}
		return stored, err
	}
	return dns
}

var forwardBlock = regexp.MustCompile(`(?s) *forward \. .*?}\n`)

func corefile(stock string, dns spec.DNS) string {
	switch {
	case !dns.Forward:
		return forwardBlock.ReplaceAllString(stock, "")
	case len(dns.Upstreams) > 0:
		return strings.Replace(stock, "/etc/resolv.conf", strings.Join(dns.Upstreams, " "), 1)
	}
	return stock
}

// keepReplicas leaves the number of pods to whoever has scaled the Deployment since.
func keepReplicas(ctx context.Context, job *step.Job, deployment *appsv1.Deployment) error {
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		live, err := client.AppsV1().Deployments(deployment.Namespace).Get(ctx, deployment.Name, metav1.GetOptions{})
		if err == nil {
			deployment.Spec.Replicas = live.Spec.Replicas
		}
		return kube.IgnoreNotFound(err)
	})
}
