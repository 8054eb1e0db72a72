package kube

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrap "k8s.io/cluster-bootstrap/token/api"
)

// TemporaryLabel marks what a run deletes before it ends, so that the next run can finish the job.
const TemporaryLabel = "kubejet.io/temporary"

// TokenDescription marks our bootstrap tokens, some of which kubeadm creates without labels.
const TokenDescription = "Temporary token of a kubejet run"

// Temporaries lists the tokens and the check's objects that runs have created and not yet deleted.
func (c *Client) Temporaries(ctx context.Context) ([]*Object, error) {
	labelled := []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("pods"), corev1.SchemeGroupVersion.WithResource("services"),
		corev1.SchemeGroupVersion.WithResource("configmaps"), networkingv1.SchemeGroupVersion.WithResource("networkpolicies"),
	}
	found := make([][]*Object, len(labelled)+1)
	group, ctx := errgroup.WithContext(ctx)
	for i, resource := range labelled {
		group.Go(func() error {
			list, err := c.Dynamic.Resource(resource).
				Namespace(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: TemporaryLabel})
			if err == nil {
				found[i] = pointers(list.Items)
			}
			return err
		})
	}
	group.Go(func() (err error) {
		found[len(labelled)], err = c.ownTokens(ctx)
		return err
	})
	err := group.Wait()
	return slices.Concat(found...), err
}

func (c *Client) ownTokens(ctx context.Context) ([]*Object, error) {
	list, err := c.CoreV1().Secrets(metav1.NamespaceSystem).
		List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(bootstrap.SecretTypeBootstrapToken)})
	if err != nil {
		return nil, err
	}
	var tokens []*Object
	for _, secret := range list.Items {
		if string(secret.Data[bootstrap.BootstrapTokenDescriptionKey]) == TokenDescription {
			tokens = append(tokens, Reference("v1", "Secret", secret.Namespace, secret.Name))
		}
	}
	return tokens, nil
}

// DeleteTemporaries deletes all Temporaries at once, without waiting for a node that may be broken.
func (c *Client) DeleteTemporaries(ctx context.Context) error {
	objects, err := c.Temporaries(ctx)
	var deleting errgroup.Group
	deleting.SetLimit(20)
	for _, object := range objects {
		deleting.Go(func() error {
			return IgnoreNotFound(c.resource(object).Delete(ctx, object.GetName(), *metav1.NewDeleteOptions(0)))
		})
	}
	return errors.Join(err, deleting.Wait())
}
