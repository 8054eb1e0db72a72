package kube

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Rewrite stores every object of these resources again unchanged, which encrypts those from before encryption was on.
// Resources are named as in an EncryptionConfiguration, wildcards included.
func (c *Client) Rewrite(ctx context.Context, resources []string) error {
	lists, err := c.Discovery().ServerPreferredResources()
	// An aggregated API that is down can be skipped, since it stores its objects elsewhere.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	stored, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "update"}}, lists))
	for resource := range stored {
		if err == nil && slices.ContainsFunc(resources, func(name string) bool { return names(name, resource) }) {
			err = c.rewriteAll(ctx, resource)
		}
	}
	return err
}

func names(pattern string, resource schema.GroupVersionResource) bool {
	name, group, _ := strings.Cut(pattern, ".")
	return (name == "*" || name == resource.Resource) && (group == "*" || group == resource.Group)
}

func (c *Client) rewriteAll(ctx context.Context, resource schema.GroupVersionResource) error {
	for options := (metav1.ListOptions{Limit: 200}); ; {
		page, err := c.Dynamic.Resource(resource).List(ctx, options)
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(8)
		for _, object := range pointers(page.Items) {
			group.Go(func() error {
				_, err := c.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Update(ctx, object, metav1.UpdateOptions{})
				// A conflict means that someone else has just written the object, which encrypted it.
				if apierrors.IsConflict(err) {
					return nil
				}
				return IgnoreNotFound(err)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}
