package flux

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	sourceGroup    = "source.toolkit.fluxcd.io"
	helmRepository = "HelmRepository"
	ociRepository  = "OCIRepository"
)

// access holds the fields that HelmRepository and OCIRepository have in common.
type access struct {
	URL           string                       `json:"url"`
	Insecure      bool                         `json:"insecure"`
	SecretRef     *corev1.LocalObjectReference `json:"secretRef"`
	CertSecretRef *corev1.LocalObjectReference `json:"certSecretRef"`
	Provider      string                       `json:"provider"`
	Interval      unused                       `json:"interval"`
	Timeout       unused                       `json:"timeout"`
}

type helmRepositorySpec struct {
	access
	// Type is ignored, since the URL's scheme says the same.
	Type unused `json:"type"`
}

type ociRepositorySpec struct {
	access
	Ref struct {
		Tag    string `json:"tag"`
		SemVer string `json:"semver"`
		Digest string `json:"digest"`
	} `json:"ref"`
	// LayerSelector is ignored, since it could only select the chart's layer.
	LayerSelector unused `json:"layerSelector"`
}

func (f *folder) chart(doc document, written releaseSpec) (chart spec.Chart) {
	switch {
	case (written.Chart == nil) == (written.ChartRef == nil) || written.Chart != nil && written.Chart.Spec.Chart == "":
		f.reject(doc, "has to name one chart", "Give either chart.spec.chart or chartRef.")
	case written.ChartRef != nil:
		if source, found := f.source(doc, *written.ChartRef, ociRepository); found {
			oci, _ := decode[ociRepositorySpec](f, source)
			chart.Repository, chart.Version = f.repository(source, oci.access, "oci"), cmp.Or(oci.Ref.Digest, oci.Ref.SemVer, oci.Ref.Tag, "latest")
			chart.Repository.URL, chart.Name = path.Split(strings.TrimRight(oci.URL, "/"))
		}
	case written.Chart.Spec.SourceRef != nil:
		if source, found := f.source(doc, *written.Chart.Spec.SourceRef, helmRepository); found {
			repository, _ := decode[helmRepositorySpec](f, source)
			chart.Name, chart.Version = written.Chart.Spec.Chart, cmp.Or(written.Chart.Spec.Version, "*")
			chart.Repository = f.repository(source, repository.access, "https", "http", "oci")
		}
	default:
		if chart.Path = written.Chart.Spec.Chart; !filepath.IsAbs(chart.Path) {
			chart.Path = filepath.Join(filepath.Dir(doc.file), chart.Path)
		}
		if _, err := os.Stat(chart.Path); err != nil {
			f.reject(doc, "has no sourceRef, and there is no chart at "+chart.Path, "Give the chart's folder or archive, by its path from this file, or add the sourceRef.")
		}
	}
	return chart
}

func (f *folder) source(doc document, ref reference, kind string) (document, bool) {
	if ref.Kind != kind {
		f.reject(doc, "takes its chart from the kind "+cmp.Or(ref.Kind, `""`),
			"Use a HelmRepository in sourceRef or an OCIRepository in chartRef. With no sourceRef, chart.spec.chart is a path from this file.")
		return document{}, false
	}
	id := spec.AddonID{Namespace: cmp.Or(ref.Namespace, doc.id().Namespace), Name: ref.Name}
	source, found := f.find(sourceGroup, kind, id)
	if !found {
		f.reject(doc, "takes its chart from the "+kind+" "+id.String()+", which is not in the folder", "Add it, or correct the name and the namespace.")
	}
	return source, found
}

func (f *folder) repository(doc document, written access, schemes ...string) spec.Repository {
	repository := spec.Repository{URL: written.URL, PlainHTTP: written.Insecure}
	location, err := url.Parse(written.URL)
	if err != nil || location.Host == "" || !slices.Contains(schemes, location.Scheme) {
		f.reject(doc, "has no usable url", "Write it like "+schemes[0]+"://harbor.example/charts.")
		return repository
	}
	if written.Provider != "" && written.Provider != "generic" {
		f.reject(doc, "has the provider "+written.Provider, "Remove it, and give a login in kubejet_mirrors.")
	}
	login, certificates := f.secret(doc, written.SecretRef), f.secret(doc, written.CertSecretRef)
	repository.Login = spec.RegistryLogin{User: login["username"], Password: login["password"]}
	if config := login[corev1.DockerConfigJsonKey]; config != "" {
		repository.Login = dockerLogin(config, location.Host)
	}
	if login != nil && repository.Login.User == "" && login["caFile"] == "" {
		f.reject(doc, "has a secretRef with no login for "+location.Host, "Give that Secret a username and a password.")
	}
	repository.TLS.CA = cmp.Or(certificates["ca.crt"], login["caFile"])
	if certificates[corev1.TLSCertKey] != "" {
		repository.TLS.Client = certificates[corev1.TLSCertKey] + "\n" + certificates[corev1.TLSPrivateKeyKey]
	}
	return repository
}

// secret returns the data of a referenced Secret. The Secret must be in the folder, since bundles are made without access to a cluster.
func (f *folder) secret(doc document, ref *corev1.LocalObjectReference) map[string]string {
	if ref == nil {
		return nil
	}
	var secret corev1.Secret
	found, has := f.find("", "Secret", spec.AddonID{Namespace: doc.id().Namespace, Name: ref.Name})
	if !has || json.Unmarshal(found.content, &secret) != nil {
		f.reject(doc, "names the Secret "+ref.Name+", which is not in the folder or cannot be read", "Add it, or remove the reference and give the login and the CA in kubejet_mirrors.")
		return nil
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	maps.Copy(data, secret.StringData)
	return data
}

func dockerLogin(config, host string) spec.RegistryLogin {
	var file struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	_ = json.Unmarshal([]byte(config), &file) // the caller reports a missing login
	entry := cmp.Or(file.Auths[host], file.Auths["https://"+host])
	pair, _ := base64.StdEncoding.DecodeString(entry.Auth) // bad base64 also shows as a missing login
	user, password, _ := strings.Cut(string(pair), ":")
	return spec.RegistryLogin{User: cmp.Or(entry.Username, user), Password: cmp.Or(entry.Password, password)}
}
