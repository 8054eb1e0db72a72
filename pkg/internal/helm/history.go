package helm

import (
	"encoding/json"
	"errors"
	"time"

	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

const digestLabel = "kubejet.io/digest"

// Stored is one revision. Its Revision is 0 where there is none.
type Stored struct {
	Revision            int
	Status              common.Status
	Namespace           string
	Chart, ChartVersion string
	Values              json.RawMessage
	// Digest is "" for a release that kubejet has never touched.
	Digest   string
	Manifest []byte
	Began    time.Time

	serverSide bool
}

// Deployed reports whether the revision is in effect and has succeeded.
func (s Stored) Deployed() bool { return s.Status == common.StatusDeployed }

// Unfinished reports whether the command that makes it has yet to end, or was killed.
func (s Stored) Unfinished() bool { return s.Status.IsPending() }

// Removing reports whether an uninstall has begun and not ended.
func (s Stored) Removing() bool { return s.Status == common.StatusUninstalling }

// History is a release's newest revision, and the newest that has worked.
type History struct{ Last, Good Stored }

// History reads the release's history. It is the zero value for a release that is absent or uninstalled.
func (r Release) History() (history History, err error) {
	revisions, err := r.store().History(r.Name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return history, nil
	}
	for _, each := range revisions {
		revision, known := each.(*release.Release)
		if !known || revision.Info == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
			continue
		}
		values, _ := json.Marshal(revision.Config) // it has just been decoded
		stored := Stored{
			Revision: revision.Version, Status: revision.Info.Status, Namespace: revision.Namespace, Values: values, Manifest: []byte(revision.Manifest),
			Chart: revision.Chart.Name(), ChartVersion: revision.Chart.Metadata.Version, Digest: revision.Labels[digestLabel],
			Began: revision.Info.LastDeployed, serverSide: revision.ApplyMethod == string(release.ApplyMethodServerSideApply),
		}
		if stored.Revision > history.Last.Revision {
			history.Last = stored
		}
		if (stored.Deployed() || stored.Status == common.StatusSuperseded) && stored.Revision > history.Good.Revision {
			history.Good = stored
		}
	}
	if history.Last.Status == common.StatusUninstalled {
		return History{}, err
	}
	return history, err
}

// Abandon marks an unfinished revision as failed, after which Helm goes on from it.
func (r Release) Abandon(stored Stored) error {
	found, err := r.store().Get(r.Name, stored.Revision)
	if revision, known := found.(*release.Release); known && err == nil {
		revision.SetStatus(common.StatusFailed, "Interrupted")
		return r.store().Update(revision)
	}
	return err
}

// Forget deletes the history, and leaves every object as it is.
func (r Release) Forget() error {
	revisions, err := r.store().History(r.Name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil
	}
	for _, each := range revisions {
		if revision, known := each.(*release.Release); known && err == nil {
			_, err = r.store().Delete(r.Name, revision.Version)
		}
	}
	return err
}

const (
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
	managerLabel        = "app.kubernetes.io/managed-by"
)

// Claim marks an object as Helm marks those of the release.
func (r Release) Claim(object *kube.Object) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managerLabel: "Helm"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{nameAnnotation: r.Name, namespaceAnnotation: r.Target}))
}

// Owns reports whether a live object has the label and annotations by which Helm marks it as the release's.
func (r Release) Owns(object *kube.Object) bool {
	return object.GetLabels()[managerLabel] == "Helm" && object.GetAnnotations()[nameAnnotation] == r.Name && object.GetAnnotations()[namespaceAnnotation] == r.Target
}

// Claimed reports whether a live object is marked as any release's.
func Claimed(object *kube.Object) bool { return object.GetAnnotations()[nameAnnotation] != "" }

// Hook returns the object's helm.sh/hook annotation, or "" for an ordinary object of the release.
func Hook(object *kube.Object) string { return object.GetAnnotations()[release.HookAnnotation] }

// Kept reports whether the object has the resource policy "keep", so that Helm never deletes it.
func Kept(object *kube.Object) bool {
	return object.GetAnnotations()[helmkube.ResourcePolicyAnno] == helmkube.KeepPolicy
}

// DeployedManifests gives the manifest of each release in the cluster, whoever installed it, by its namespace and name.
func DeployedManifests(client *kube.Client) (map[string]string, error) {
	found, err := driver.NewSecrets(client.CoreV1().Secrets("")).Query(map[string]string{"owner": "helm", "status": "deployed"})
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	manifests := map[string]string{}
	for _, each := range found {
		if deployed, known := each.(*release.Release); known {
			manifests[deployed.Namespace+"/"+deployed.Name] = deployed.Manifest
		}
	}
	return manifests, err
}
