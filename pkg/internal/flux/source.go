package flux

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	sourceGroup    = "source.toolkit.fluxcd.io"
	helmRepository = "HelmRepository"
	ociRepository  = "OCIRepository"
	helmChart      = "HelmChart"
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
	Suspend       unused                       `json:"suspend"`
}

type helmRepositorySpec struct {
	access
	// Type is ignored, since the URL's scheme says the same.
	Type unused `json:"type"`
	// A login goes only to the repository's own host.
	PassCredentials unused `json:"passCredentials"`
	AccessFrom      unused `json:"accessFrom"`
}

type ociRepositorySpec struct {
	access
	Ref struct {
		Tag    string `json:"tag"`
		SemVer string `json:"semver"`
		Filter string `json:"semverFilter"`
		Digest string `json:"digest"`
	} `json:"ref"`
	// LayerSelector is ignored, since it could only select the chart's layer.
	LayerSelector unused `json:"layerSelector"`
	Verify        unused `json:"verify"`
}

func (f *folder) chart(doc document, written releaseSpec) (chart spec.Chart) {
	switch {
	case (written.Chart == nil) == (written.ChartRef == nil) || written.Chart != nil && written.Chart.Spec.Chart == "":
		f.reject(doc, "has to name one chart", "Give either chart.spec.chart or chartRef.")
	case written.Chart != nil:
		return f.chartFrom(doc, written.Chart.Spec)
	case written.ChartRef.Kind == helmChart:
		if source, found := f.source(doc, *written.ChartRef, helmChart); found {
			described, _ := decode[chartSpec](f, source)
			return f.chartFrom(source, described)
		}
	default:
		if source, found := f.source(doc, *written.ChartRef, ociRepository); found {
			return f.registryChart(source)
		}
	}
	return chart
}

func (f *folder) registryChart(source document) (chart spec.Chart) {
	oci, _ := decode[ociRepositorySpec](f, source)
	chart.Repository, chart.Version = f.repository(source, oci.access, "oci"), cmp.Or(oci.Ref.Digest, oci.Ref.SemVer, oci.Ref.Tag, "latest")
	chart.Repository.URL, chart.Name = path.Split(strings.TrimRight(oci.URL, "/"))
	chart.Source = chart.Repository.Source()
	if _, err := regexp.Compile(oci.Ref.Filter); err != nil {
		f.reject(source, "has a semverFilter that is no regular expression", "Correct it.")
	} else {
		chart.TagFilter = oci.Ref.Filter
	}
	// A digest proves as much as the signature that it was chosen by.
	if oci.Verify != nil && oci.Ref.Digest == "" {
		f.reject(source, "has verify, and kubejet checks no chart's signature", "Check it yourself, and name the chart by ref.digest. Or remove verify.")
	}
	return chart
}

func (f *folder) chartFrom(doc document, written chartSpec) spec.Chart {
	chart := spec.Chart{ValuesFiles: lists.NonZero(append([]string{written.ValuesFile}, written.ValuesFiles...)), AllowMissing: written.AllowMissing}
	switch ref := written.SourceRef; {
	case ref == nil:
		if chart.Path = written.Chart; !filepath.IsAbs(chart.Path) {
			chart.Path = filepath.Join(filepath.Dir(doc.file), chart.Path)
		}
		if !exists(chart.Path, "") {
			f.reject(doc, "has no sourceRef, and there is no chart at "+chart.Path, "Give the chart's folder or archive, by its path from this file, or add the sourceRef.")
		}
	case ref.Kind == gitRepository:
		chart.Path = filepath.Join(f.rootWith(written.Chart), filepath.Join("/", written.Chart))
		if f.isOwn(doc, *ref) && !exists(chart.Path, "") {
			f.reject(doc, "takes its chart from this repository, and there is none at "+chart.Path,
				"Correct the path. If the repository starts elsewhere, name its folder in kubejet_flux_root.")
		}
		// Flux has these by their paths in the repository.
		for i, file := range chart.ValuesFiles {
			chart.ValuesFiles[i], _ = filepath.Rel(filepath.Join("/", written.Chart), filepath.Join("/", file)) // both are absolute
		}
	default:
		if source, found := f.source(doc, *ref, helmRepository); found {
			repository, _ := decode[helmRepositorySpec](f, source)
			chart.Name, chart.Version = written.Chart, cmp.Or(written.Version, "*")
			chart.Repository = f.repository(source, repository.access, "https", "http", "oci")
			chart.Source = chart.Repository.Source()
		}
	}
	return chart
}

func (f *folder) source(doc document, ref reference, kind string) (document, bool) {
	if ref.Kind != kind {
		f.reject(doc, "takes its chart from the kind "+cmp.Or(ref.Kind, `""`),
			"Use a HelmRepository or this GitRepository in sourceRef, or an OCIRepository in chartRef. With no sourceRef, chart.spec.chart is a path from this file.")
		return document{}, false
	}
	id := ref.in(doc)
	source, found := f.find(sourceGroup, kind, id)
	if !found {
		f.lacks(doc, "takes its chart from the "+kind+" "+id.String()+", which is not in the folder", "Add it, or correct the name and the namespace.")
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
	found, has := f.find("", "Secret", spec.AddonID{Namespace: doc.id().Namespace, Name: ref.Name})
	data, err := dataOf(found)
	if !has || err != nil {
		f.lacks(doc, "names the Secret "+ref.Name+", which is not in the folder or cannot be read", "Add it, or remove the reference and give the login and the CA in kubejet_mirrors.")
		return nil
	}
	return data
}

// dataOf gives the entries of a ConfigMap or a Secret.
func dataOf(doc document) (map[string]string, error) {
	if doc.Kind == "ConfigMap" {
		var config corev1.ConfigMap
		err := json.Unmarshal(doc.content, &config)
		return config.Data, err
	}
	var secret corev1.Secret
	err := json.Unmarshal(doc.content, &secret)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	maps.Copy(data, secret.StringData)
	return data, err
}

// dockerLogin finds a registry's entry in a config.json, whose keys may be URLs. Docker Hub has three names.
func dockerLogin(config, host string) spec.RegistryLogin {
	var file struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	_ = json.Unmarshal([]byte(config), &file) // the caller reports a missing login
	registryOf := func(key string) string {
		host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		return spec.ServedBy(strings.Replace(host, "index.docker.io", "docker.io", 1))
	}
	key, _ := lists.Find(slices.Sorted(maps.Keys(file.Auths)), func(key string) bool { return registryOf(key) == registryOf(host) })
	entry := cmp.Or(file.Auths[host], file.Auths[key])
	pair, _ := base64.StdEncoding.DecodeString(entry.Auth) // bad base64 also shows as a missing login
	user, password, _ := strings.Cut(string(pair), ":")
	return spec.RegistryLogin{User: cmp.Or(entry.Username, user), Password: cmp.Or(entry.Password, password)}
}
