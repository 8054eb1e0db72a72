package calico

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file holds Typha, which watches the API once for many agents.

const (
	typhaName                  = "calico-typha"
	typhaPort, typhaHealthPort = 5473, 9098
)

type typha struct {
	Replicas int `json:"Replicas"`
	// LeastConnections is the number of agents below which Typha does not hand any on to another replica.
	LeastConnections int `json:"LeastConnections"`
	// MetricsPort is 0 for no metrics.
	MetricsPort int `json:"MetricsPort"`
}

func readTypha(r *vars.Reader, network *spec.Network) *typha {
	const name = "typha_enabled"
	if !r.Flag(name) {
		return nil
	}
	if r.Manages(facts.PodNetwork) && r.Version("calico_version").AtLeast(3, 33) {
		r.Invalid(name, "is true, and kubejet sets Typha up only for Calico before 3.33", "Set it to false, or choose an earlier calico_version.")
	}
	// An adopted cluster's Typha has the image that it runs.
	if r.Manages(facts.PodNetwork) {
		network.Controllers = append(network.Controllers, r.Image(facts.TyphaRole))
	}
	settings := &typha{Replicas: r.Number("typha_replicas", 1, 100), LeastConnections: r.Number("typha_max_connections_lower_limit", 1, 1<<16)}
	if r.Flag("typha_prometheusmetricsenabled") {
		settings.MetricsPort = r.Port("typha_prometheusmetricsport")
	}
	return settings
}

func typhaObjects(cluster *spec.Cluster) []any {
	settings := cluster.Network.Options.(options).Typha
	if settings == nil {
		return nil
	}
	labels := map[string]string{"k8s-app": typhaName}
	meta, selector := metav1.ObjectMeta{Name: typhaName, Namespace: metav1.NamespaceSystem, Labels: labels}, &metav1.LabelSelector{MatchLabels: labels}
	one, none := intstr.FromInt32(1), intstr.FromInt32(0)
	return []any{
		&corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta,
			// The agents look the port up by this name.
			Spec: corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Name: typhaName, Port: typhaPort, TargetPort: intstr.FromInt32(typhaPort), Protocol: corev1.ProtocolTCP}}},
		},
		&appsv1.Deployment{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta,
			Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(settings.Replicas)), Selector: selector,
				// A new pod needs the host's port that the old one holds.
				Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: &one, MaxSurge: &none}},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: typhaPod(cluster, settings)},
			},
		},
		&policyv1.PodDisruptionBudget{
			TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}, ObjectMeta: meta,
			Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: &one},
		},
	}
}

func typhaPod(cluster *spec.Cluster, settings *typha) corev1.PodSpec {
	probe := func(path string, delay, period int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Host: "localhost", Port: intstr.FromInt32(typhaHealthPort), Path: path}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, InitialDelaySeconds: delay, PeriodSeconds: period}
	}
	environment := append(converge.LocalAPI(cluster), []corev1.EnvVar{
		{Name: "TYPHA_DATASTORETYPE", Value: "kubernetes"}, {Name: "TYPHA_CONNECTIONREBALANCINGMODE", Value: "kubernetes"},
		{Name: "TYPHA_HEALTHENABLED", Value: "true"}, {Name: "TYPHA_LOGFILEPATH", Value: "none"}, {Name: "TYPHA_LOGSEVERITYSYS", Value: "none"},
		{Name: "TYPHA_MAXCONNECTIONSLOWERLIMIT", Value: strconv.Itoa(settings.LeastConnections)},
	}...)
	if settings.MetricsPort != 0 {
		environment = append(environment,
			corev1.EnvVar{Name: "TYPHA_PROMETHEUSMETRICSENABLED", Value: "true"}, corev1.EnvVar{Name: "TYPHA_PROMETHEUSMETRICSPORT", Value: strconv.Itoa(settings.MetricsPort)})
	}
	pod := corev1.PodSpec{
		HostNetwork: true, ServiceAccountName: agent, PriorityClassName: "system-cluster-critical", NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		Containers: []corev1.Container{{
			Name: typhaName, Image: cluster.Network.Image(facts.TyphaRole).String(), Env: environment,
			Ports:         []corev1.ContainerPort{{Name: typhaName, ContainerPort: typhaPort, Protocol: corev1.ProtocolTCP}},
			LivenessProbe: probe("/liveness", 30, 30), ReadinessProbe: probe("/readiness", 0, 2),
		}},
	}
	// No node gets ready without Typha, so it has to start on one that is not. It still leaves a node that is drained or dead.
	for _, key := range []string{spec.ControlPlaneRole, spec.UnverifiedTaint, corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable} {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return pod
}
