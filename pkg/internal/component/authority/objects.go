package authority

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	bootstrap "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file brings the objects that hold a CA or a credential into line with the CA that the control planes have.

// Published is the condition that those objects have the present CA.
var Published = step.Condition{State: "CA published"}

const (
	rootCAName = "kube-root-ca.crt"
	// authenticationName is the ConfigMap from which aggregated API servers, such as metrics-server, take their CAs.
	authenticationName = "extension-apiserver-authentication"
)

// Publish is the step that gives joining nodes, pods and aggregated API servers the present CA.
func Publish(s converge.Scope) step.Step {
	return step.Step{
		Name: "publish-ca", Title: "give the cluster's objects the new CA", Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{Published},
		Changes: []step.Change{{Action: step.Update, What: "the ConfigMaps cluster-info and " + authenticationName}},
		Run: func(ctx context.Context, job *step.Job) error {
			if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				return errors.Join(publishClusterInfo(ctx, client, s.Site.CA), forgetSuperseded(ctx, client, s.Authorities()))
			}); err != nil {
				return err
			}
			return job.WaitKube(ctx, "the pods' copies of the CA", 5*time.Minute, func(ctx context.Context, client *kube.Client) error {
				return copiesAreOf(ctx, client, s.Site.CA)
			})
		},
	}
}

func publishClusterInfo(ctx context.Context, client *kube.Client, ca []byte) error {
	return client.EditConfigMap(ctx, metav1.NamespacePublic, bootstrap.ConfigMapClusterInfo, func(data map[string]string) error {
		config, err := clientcmd.Load([]byte(data[bootstrap.KubeConfigKey]))
		if err != nil {
			return err
		}
		for _, cluster := range config.Clusters {
			cluster.CertificateAuthorityData = ca
		}
		written, err := clientcmd.Write(*config)
		data[bootstrap.KubeConfigKey] = string(written)
		return err
	})
}

// forgetSuperseded is needed because the API servers only ever add to that ConfigMap. An old CA would go on opening the aggregated APIs.
func forgetSuperseded(ctx context.Context, client *kube.Client, present []converge.HeldAuthority) error {
	return client.EditConfigMap(ctx, metav1.NamespaceSystem, authenticationName, func(data map[string]string) error {
		for _, key := range []string{"client-ca-file", "requestheader-client-ca-file"} {
			listed, err := cert.ParseCertsPEM([]byte(data[key]))
			if err != nil {
				continue
			}
			var kept []string
			for _, each := range listed {
				text, _ := cert.EncodeCertificates(each) // it has just been parsed
				if successor, has := lists.Find(present, func(ca converge.HeldAuthority) bool { return pki.Supersedes(ca.Certificate, text) }); has {
					text = successor.Certificate
				}
				if !slices.Contains(kept, string(text)) {
					kept = append(kept, string(text))
				}
			}
			data[key] = strings.Join(kept, "")
		}
		return nil
	})
}

// copiesAreOf fails while a namespace has an older CA. The controller manager replaces those, except in a namespace that is being deleted.
func copiesAreOf(ctx context.Context, client *kube.Client, ca []byte) error {
	copies, err := client.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + rootCAName})
	if err != nil {
		return err
	}
	for _, each := range copies.Items {
		if each.DeletionTimestamp == nil && pki.Supersedes(ca, []byte(each.Data["ca.crt"])) {
			return fmt.Errorf("%s in the namespace %s is still the old one", rootCAName, each.Namespace)
		}
	}
	return nil
}

func secretsOfType(ctx context.Context, client *kube.Client, kind corev1.SecretType) ([]corev1.Secret, error) {
	list, err := client.CoreV1().Secrets("").List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(kind)})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// RevokeTokens is the step that deletes the bootstrap tokens, and has the old-style tokens of service accounts signed anew.
func RevokeTokens() step.Step {
	return step.Step{
		Name: "tokens", Title: "replace the tokens that are kept in Secrets", Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{Published},
		Changes: []step.Change{{Action: step.Delete, What: "every bootstrap token"}, {Action: step.Update, What: "every old-style token of a service account"}},
		Run: func(ctx context.Context, job *step.Job) error {
			// Use the step's context: an old cluster has a token for every service account, which takes longer than the limit of one call.
			if err := job.Kube(ctx, func(_ context.Context, client *kube.Client) error { return clearTokens(ctx, client) }); err != nil {
				return err
			}
			return job.WaitKube(ctx, "the new tokens", 10*time.Minute, func(ctx context.Context, client *kube.Client) error {
				secrets, err := secretsOfType(ctx, client, corev1.SecretTypeServiceAccountToken)
				if empty, found := lists.Find(secrets, awaitsToken); found {
					return fmt.Errorf("the Secret %s/%s has none yet", empty.Namespace, empty.Name)
				}
				return err
			})
		},
	}
}

// clearTokens relies on the controller manager, which gives a Secret a token when it has none.
func clearTokens(ctx context.Context, client *kube.Client) error {
	joining, err := secretsOfType(ctx, client, corev1.SecretTypeBootstrapToken)
	for _, secret := range joining {
		err = errors.Join(err, kube.IgnoreNotFound(client.CoreV1().Secrets(secret.Namespace).Delete(ctx, secret.Name, metav1.DeleteOptions{})))
	}
	lasting, listErr := secretsOfType(ctx, client, corev1.SecretTypeServiceAccountToken)
	return errors.Join(err, listErr, errors.Join(lists.InParallel(atOnce, lists.Reject(lasting, isFrozen), func(secret corev1.Secret) error {
		_, err := client.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, []byte(`{"data": {"token": null}}`), metav1.PatchOptions{})
		return kube.IgnoreNotFound(err)
	})...))
}

// isFrozen reports whether nothing can give the Secret a new token. Its old one ends all the same.
func isFrozen(secret corev1.Secret) bool {
	return secret.Immutable != nil && *secret.Immutable || secret.DeletionTimestamp != nil
}

func awaitsToken(secret corev1.Secret) bool {
	return len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 && !isFrozen(secret)
}
