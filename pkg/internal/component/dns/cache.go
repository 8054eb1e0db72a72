package dns

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const cacheName = "nodelocaldns"

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}
}

func configMap(name, key, content string) *corev1.ConfigMap {
	return &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: meta(name), Data: map[string]string{key: content}}
}

func cache(s converge.Scope) converge.Objects {
	settings := s.Cluster.DNS.Cache
	corefile := struct {
		spec.DNS
		ClusterDNS string
	}{s.Cluster.DNS, s.Cluster.Network.DNSService().String()}
	if !s.Cluster.DNS.Managed {
		corefile.ClusterDNS = s.Cluster.DNS.Manual[0]
	}
	wanted := inputs{Placement: settings.Placement, Image: settings.Image.String(), Config: string(render.Template("dns-cache.corefile", corefile))}
	labels, pod := map[string]string{"k8s-app": spec.DNSCacheApp}, cachePod(settings)
	wanted.place(&pod)
	return converge.Objects{
		Name: cacheName, Title: "set up the DNS cache", Restarts: "the DNS cache, one node at a time", Images: []spec.Image{settings.Image}, Inputs: wanted,
		App:   spec.DNSCacheApp,
		After: []step.Condition{step.KernelReady}, Provides: []step.Condition{step.DNSCacheApplied, step.DNSApplied},
		Install: converge.Typed(s, configMap(cacheName, "Corefile", wanted.Config), &appsv1.DaemonSet{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, ObjectMeta: meta(cacheName),
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
			},
		}),
	}
}

func cachePod(settings *spec.DNSCache) corev1.PodSpec {
	health := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: settings.Address.String(), Path: "/health", Port: intstr.FromInt(settings.HealthPort)}}
	return corev1.PodSpec{
		HostNetwork: true, DNSPolicy: corev1.DNSDefault, PriorityClassName: "system-node-critical", AutomountServiceAccountToken: new(false),
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		// Keep the grace period short, since the node has no DNS until the next pod starts.
		TerminationGracePeriodSeconds: new(int64(2)),
		Containers: []corev1.Container{{
			Name: "node-cache", ImagePullPolicy: corev1.PullIfNotPresent,
			Args:            []string{"-localip=" + settings.Address.String(), "-conf=/etc/coredns/Corefile", "-upstreamsvc=kube-dns"},
			Env:             []corev1.EnvVar{{Name: "NODE_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}}},
			SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}},
			ReadinessProbe:  &corev1.Probe{ProbeHandler: health, PeriodSeconds: 2, FailureThreshold: 15, TimeoutSeconds: 5},
			LivenessProbe:   &corev1.Probe{ProbeHandler: health, FailureThreshold: 10, TimeoutSeconds: 5},
			VolumeMounts:    []corev1.VolumeMount{{Name: "config", MountPath: "/etc/coredns"}, {Name: "iptables-lock", MountPath: "/run/xtables.lock"}},
		}},
		Volumes: []corev1.Volume{
			{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: cacheName}}}},
			{Name: "iptables-lock", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run/xtables.lock", Type: new(corev1.HostPathFileOrCreate)}}},
		},
	}
}
