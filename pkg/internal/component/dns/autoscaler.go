package dns

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const autoscalerName = "dns-autoscaler"

// linear holds the parameters of the cluster-proportional-autoscaler's "linear" mode.
type linear struct {
	Least      int  `json:"min"`
	Nodes      int  `json:"nodesPerReplica"`
	Cores      int  `json:"coresPerReplica"`
	AtLeastTwo bool `json:"preventSinglePointFailure"`
}

func autoscaler(s converge.Scope) converge.Objects {
	settings := s.Cluster.DNS.Autoscaler
	rule := linear{settings.Least, settings.NodesPerReplica, settings.CoresPerReplica, settings.AtLeastTwo}
	wanted := inputs{Placement: settings.Placement, Image: settings.Image.String(), Config: string(render.JSON(rule))}
	labels, pod := map[string]string{"k8s-app": autoscalerName}, autoscalerPod()
	wanted.place(&pod)
	objects := append(autoscalerRights(), configMap(autoscalerName, "linear", wanted.Config), &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta(autoscalerName),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)), MinReadySeconds: 3, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	})
	return converge.Objects{
		Name: autoscalerName, Title: "set up the DNS autoscaler", Images: []spec.Image{settings.Image}, Inputs: wanted,
		Requires: []step.Condition{step.DNSApplied}, Install: converge.Typed(s, objects...),
	}
}

func autoscalerPod() corev1.PodSpec {
	return corev1.PodSpec{
		ServiceAccountName: autoscalerName, PriorityClassName: "system-cluster-critical",
		Tolerations: []corev1.Toleration{{Key: spec.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65534)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "autoscaler", ImagePullPolicy: corev1.PullIfNotPresent,
			Command: []string{
				"/cluster-proportional-autoscaler", "--namespace=" + metav1.NamespaceSystem, "--configmap=" + autoscalerName,
				"--target=Deployment/" + coreDNSName, "--logtostderr=true",
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

// autoscalerRights let it count the nodes, read its rule and scale CoreDNS, and nothing else.
func autoscalerRights() []any {
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
	}
	own, global := meta(autoscalerName), metav1.ObjectMeta{Name: "kubejet:" + autoscalerName}
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: autoscalerName, Namespace: metav1.NamespaceSystem}}
	return []any{
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: own},
		&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: global, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list", "watch"}},
		}},
		&rbacv1.ClusterRoleBinding{
			TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: global, Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: global.Name},
		},
		&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: own, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{autoscalerName}, Verbs: []string{"get"}},
			{APIGroups: []string{"apps", "extensions"}, Resources: []string{"deployments/scale"}, ResourceNames: []string{coreDNSName}, Verbs: []string{"get", "update"}},
		}},
		&rbacv1.RoleBinding{
			TypeMeta: kind("RoleBinding"), ObjectMeta: own, Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: own.Name},
		},
	}
}
