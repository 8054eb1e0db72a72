package kubeadm

import (
	"context"
	"errors"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// adminGroup is also the name of the binding that gives the group its rights.
const adminGroup = "kubeadm:cluster-admins"

// PlanAdminGroup takes admin.conf out of system:masters, whose rights nothing can revoke, as `kubeadm upgrade` does at 1.29.
// That group goes to super-admin.conf.
func PlanAdminGroup(t converge.Target) step.Plan {
	if !t.Cluster.Version.AtLeast(1, 29) || !t.Seen.Present[spec.CAKey] || !isOldAdmin(t.Seen.Files[spec.AdminConf].Content) {
		return nil
	}
	return step.Plan{{
		Name: "admin-group", Host: t.Name, Title: "take admin.conf out of system:masters", Requires: t.Conditions(step.KubeadmReady, step.APIReachable),
		Changes: []step.Change{
			{Action: step.Update, What: spec.AdminConf + ", which joins the group " + adminGroup},
			{Action: step.Create, What: spec.KubeDir + "/super-admin.conf"},
		},
		Run: func(ctx context.Context, job *step.Job) error {
			if err := job.WaitKube(ctx, "the rights of "+adminGroup, time.Minute, bindAdmins); err != nil {
				return err
			}
			return job.DoScript(ctx, "admin-group", memberConfig(t), t.BinDir)
		},
	}}
}

// isOldAdmin is false for a copy of super-admin.conf, which a site has put there on purpose.
func isOldAdmin(kubeconfig []byte) bool {
	credentials, _ := kube.Credentials(kubeconfig) // a damaged file has no certificate
	certificates, err := certutil.ParseCertsPEM(credentials.CertData)
	return err == nil && certificates[0].Subject.CommonName == "kubernetes-admin" && slices.Contains(certificates[0].Subject.Organization, "system:masters")
}

// bindAdmins succeeds once the group may do everything. Without that, the new admin.conf would lock kubejet out.
func bindAdmins(ctx context.Context, client *kube.Client) error {
	_, err := client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: adminGroup},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: adminGroup}},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			Groups: []string{adminGroup}, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return errors.New("the ClusterRoleBinding of that name does not make it cluster-admin")
	}
	return err
}
