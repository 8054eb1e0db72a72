// Package helm keeps releases as the helm command does, through a connection that someone else has made.
package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Manager is the helm command's name in server-side apply. Under any other, a later `helm upgrade` would meet conflicts.
const Manager = "helm"

// maxHistory is the number of revisions to keep, which is Flux's default.
const maxHistory = 5

var nameManager = sync.OnceFunc(func() { helmkube.ManagedFieldsManager = Manager })

// Release identifies a Helm release in a cluster.
type Release struct {
	Client *kube.Client
	// Name is the release's name. Its history is in the namespace Storage, and its objects in Target.
	Name, Storage, Target string
	Waits                 Waits
}

// Revision is what a release is to become.
type Revision struct {
	Chart  *chart.Chart
	Values json.RawMessage
	// Digest identifies everything in the revision except the values. It is stored as a label, and History returns it.
	Digest     string
	PostRender func([]byte) ([]byte, error)
}

type postRenderer func([]byte) ([]byte, error)

func (p postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	changed, err := p(manifest.Bytes())
	return bytes.NewBuffer(changed), err
}

// connection is how Helm finds the cluster.
type connection struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (c connection) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c connection) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), nil
}

func (c connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}

func (r Release) store() *storage.Storage {
	secrets := driver.NewSecrets(r.Client.CoreV1().Secrets(r.Storage))
	secrets.SetLogger(slog.DiscardHandler)
	store := storage.Init(secrets)
	store.SetLogger(slog.DiscardHandler)
	store.MaxHistory = maxHistory
	return store
}

// configure returns Helm's configuration for one action, with an empty discovery cache, since the previous action may have added kinds.
func (r Release) configure(how spec.Action) *action.Configuration {
	nameManager()
	getter := connection{r.Client.Config, memory.NewMemCacheClient(r.Client.Discovery()), r.Target}
	client := helmkube.New(getter)
	client.Namespace = r.Target
	client.SetLogger(slog.DiscardHandler)
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.RESTClientGetter, config.KubeClient, config.Releases = getter, waitingClient{client, waiter{r.Waits, how}}, r.store()
	config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	return config
}

// Install creates the first revision, replacing one that failed. The caller must create the namespaces and apply the crds folder. Like Upgrade,
// it leaves validation to the API server, which saves downloading the OpenAPI schema.
func (r Release) Install(ctx context.Context, revision Revision, how spec.Action) error {
	loaded, values, err := revision.load()
	if err != nil {
		return err
	}
	install := action.NewInstall(r.configure(how))
	install.ReleaseName, install.Namespace, install.Timeout, install.Labels = r.Name, r.Target, how.Timeout, map[string]string{digestLabel: revision.Digest}
	install.Replace, install.SkipCRDs, install.ForceConflicts, install.DisableOpenAPIValidation = true, true, true, true
	install.SkipSchemaValidation, install.PostRenderer = how.NoSchema || chart.SchemaNeedsInternet(loaded), postRenderer(revision.PostRender)
	install.DisableHooks = how.NoHooks
	_, err = install.RunWithContext(ctx, loaded, values)
	return err
}

// Upgrade makes a further revision.
func (r Release) Upgrade(ctx context.Context, revision Revision, how spec.Action) error {
	loaded, values, err := revision.load()
	if err != nil {
		return err
	}
	history, err := r.History()
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(r.configure(how))
	upgrade.Namespace, upgrade.Timeout, upgrade.MaxHistory, upgrade.Labels = r.Target, how.Timeout, maxHistory, map[string]string{digestLabel: revision.Digest}
	upgrade.ResetValues, upgrade.ForceConflicts, upgrade.DisableOpenAPIValidation = true, history.Last.serverSide, true
	upgrade.SkipSchemaValidation, upgrade.PostRenderer = how.NoSchema || chart.SchemaNeedsInternet(loaded), postRenderer(revision.PostRender)
	upgrade.DisableHooks, upgrade.CleanupOnFail = how.NoHooks, how.CleanUp
	_, err = upgrade.RunWithContext(ctx, r.Name, loaded, values)
	return err
}

func (r Revision) load() (*helmchart.Chart, map[string]any, error) {
	loaded, err := r.Chart.Load()
	if err != nil {
		return nil, nil, err
	}
	values, err := chart.Values(r.Values)
	return loaded, values, err
}

// Rollback makes a revision like an earlier one.
func (r Release) Rollback(to Stored, how spec.Action) error {
	rollback := action.NewRollback(r.configure(how))
	rollback.Version, rollback.Timeout, rollback.MaxHistory, rollback.ForceConflicts = to.Revision, how.Timeout, maxHistory, to.serverSide
	return rollback.Run(r.Name)
}

// Uninstall deletes the objects and the history.
func (r Release) Uninstall(how spec.Action) error {
	uninstall := action.NewUninstall(r.configure(how))
	uninstall.Timeout, uninstall.IgnoreNotFound, uninstall.DeletionPropagation = how.Timeout, true, "background"
	_, err := uninstall.Run(r.Name)
	return err
}
