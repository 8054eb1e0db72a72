package probe

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// RefusedApps tries a new pod of each named application in a dry run, and returns admission's refusals.
func RefusedApps(ctx context.Context, client *kube.Client, apps []string) (refusals []string, err error) {
	templates := map[kube.Workload]corev1.PodTemplateSpec{}
	daemonSets, err := client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	deployments, err := client.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for _, each := range daemonSets.Items {
		templates[kube.Workload{Kind: "DaemonSet", Namespace: each.Namespace, Name: each.Name}] = each.Spec.Template
	}
	for _, each := range deployments.Items {
		templates[kube.Workload{Kind: "Deployment", Namespace: each.Namespace, Name: each.Name}] = each.Spec.Template
	}
	for workload, template := range templates {
		if !slices.Contains(apps, kube.AppOf(template.Labels)) {
			continue
		}
		template.GenerateName = workload.Name + "-"
		refusal, err := client.TrySuccessor(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, workload.Namespace)
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", workload, refusal))
		}
	}
	slices.Sort(refusals)
	return refusals, nil
}
