// Package access gives people credentials of their own, which can be listed and revoked.
//
// A certificate cannot be revoked, so each is the token of a service account that is made for it alone, with a binding of its own.
package access

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	// Namespace holds the service accounts and nothing else.
	Namespace = "kubejet-access"
	// label marks the accounts and their bindings, and has the account's name. grantNote has the Grant as JSON.
	label     = "kubejet.io/access"
	grantNote = "kubejet.io/grant"
	// ShortestLife is the least that an API server gives a token.
	ShortestLife = 10 * time.Minute
)

// Grant is one credential. Its JSON is stored on its account, and is a contract with scripts.
type Grant struct {
	// ID is the name of its account, which the audit log shows.
	ID     string `json:"id"`
	Person string `json:"person"`
	Role   string `json:"role"`
	// Namespace is "" for the whole cluster.
	Namespace string    `json:"namespace,omitempty"`
	By        string    `json:"by"`
	Expires   time.Time `json:"expires"`
}

// Check refuses a role or a namespace that does not exist. Kubernetes would take the binding, and grant whatever gets that name later.
func (g Grant) Check(ctx context.Context, client *kube.Client) error {
	_, err := client.RbacV1().ClusterRoles().Get(ctx, g.Role, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "the cluster has no ClusterRole " + g.Role, Next: "Use view, edit, admin or cluster-admin, or one that `kubectl get clusterroles` lists."}
	} else if err != nil || g.Namespace == "" {
		return err
	}
	if _, err = client.CoreV1().Namespaces().Get(ctx, g.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "the cluster has no namespace " + g.Namespace, Next: "Use one that `kubectl get namespaces` lists."}
	}
	return err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// accountName is as much of the person's name as Kubernetes allows, and an end that tells their credentials apart.
func accountName(person string) string {
	plain := notInName.ReplaceAllString(strings.ToLower(person), "-")
	return cmp.Or(strings.Trim(plain[:min(len(plain), 40)], "-"), "person") + "-" + rand.String(5)
}

// Give makes the credential, and fills in its ID and its end. The binding comes last, so that an interrupted run leaves no rights behind.
func (g *Grant) Give(ctx context.Context, client *kube.Client, life time.Duration) (token string, err error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}
	if _, err := client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", err
	}
	g.ID, g.Expires = accountName(g.Person), time.Now().Add(life).UTC().Truncate(time.Second)
	accounts := client.CoreV1().ServiceAccounts(Namespace)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: g.meta(g.ID), AutomountServiceAccountToken: new(false)}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(life.Seconds()))}}
	if request, err = accounts.CreateToken(ctx, g.ID, request, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	// The API server may allow less time than was asked for.
	g.Expires = request.Status.ExpirationTimestamp.UTC()
	if _, err := accounts.Patch(ctx, g.ID, types.MergePatchType, render.JSON(map[string]any{"metadata": g.meta(g.ID)}), metav1.PatchOptions{}); err != nil {
		return "", err
	}
	return request.Status.Token, g.bind(ctx, client)
}

func (g Grant) meta(name string) metav1.ObjectMeta {
	note, _ := json.Marshal(g) // plain values cannot fail
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{label: g.ID}, Annotations: map[string]string{grantNote: string(note)}}
}

func (g Grant) bindingName() string { return Namespace + ":" + g.ID }

func (g Grant) bind(ctx context.Context, client *kube.Client) (err error) {
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: g.Role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: g.ID}}
	if g.Namespace == "" {
		_, err = client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: g.meta(g.bindingName()), RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
	} else {
		_, err = client.RbacV1().RoleBindings(g.Namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: g.meta(g.bindingName()), RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
	}
	return err
}

// Revoke deletes the binding, which ends the rights at once, and then the account, which ends the token within seconds.
func (g Grant) Revoke(ctx context.Context, client *kube.Client) (err error) {
	if g.Namespace == "" {
		err = client.RbacV1().ClusterRoleBindings().Delete(ctx, g.bindingName(), metav1.DeleteOptions{})
	} else {
		err = client.RbacV1().RoleBindings(g.Namespace).Delete(ctx, g.bindingName(), metav1.DeleteOptions{})
	}
	if err = kube.IgnoreNotFound(err); err != nil {
		return err
	}
	return kube.IgnoreNotFound(client.CoreV1().ServiceAccounts(Namespace).Delete(ctx, g.ID, metav1.DeleteOptions{}))
}

// List gives all credentials that have not been revoked, those that have run out too.
func List(ctx context.Context, client *kube.Client) ([]Grant, error) {
	accounts, err := client.CoreV1().ServiceAccounts(Namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, err
	}
	grants := []Grant{}
	for _, account := range accounts.Items {
		var grant Grant
		_ = json.Unmarshal([]byte(account.Annotations[grantNote]), &grant) // one whose note is damaged can still be revoked by its ID
		grant.ID = account.Name
		grants = append(grants, grant)
	}
	return grants, nil
}

// Expired reports whether the token has run out.
func (g Grant) Expired() bool { return !g.Expires.IsZero() && time.Now().After(g.Expires) }

// PlanRevocation is the step that revokes these.
func PlanRevocation(grants []Grant) step.Plan {
	if len(grants) == 0 {
		return nil
	}
	planned := step.Step{Name: "revoke", Title: "revoke credentials", Run: func(ctx context.Context, job *step.Job) error {
		return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			return errors.Join(lists.Map(grants, func(grant Grant) error { return grant.Revoke(ctx, client) })...)
		})
	}}
	for _, grant := range grants {
		planned.Changes = append(planned.Changes, step.Change{
			Action: step.Delete, What: fmt.Sprintf("%s: %s as %s in %s", grant.ID, grant.Person, grant.Role, cmp.Or(grant.Namespace, "the whole cluster")),
		})
	}
	return step.Plan{planned}
}
