package resolve

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// apiServer collects the flags, files and mounts that the API server's features need.
type apiServer struct {
	*reader
	spec.Component
}

func (r *reader) apiServer(version spec.Version) spec.Component {
	server := apiServer{r, spec.Component{Args: r.Flags(spec.APIServer)}}
	server.admission()
	server.audit()
	server.oidc()
	server.webhooks()
	server.anonymous(version)
	if r.encrypts() {
		server.Args[spec.EncryptionFlag] = spec.EncryptionConfig
	}
	if r.Flag("kubelet_rotate_server_certificates") {
		server.Args["kubelet-certificate-authority"] = spec.CACert
	}
	return server.Component
}

// mount sets the flag to the file's path, and mounts the file into the pod unless it is in the PKI folder, which kubeadm mounts.
func (s *apiServer) mount(flag, file string) {
	if s.Args[flag] = file; !strings.HasPrefix(file, spec.PKIDir+"/") {
		s.Volumes = append(s.Volumes, spec.Volume{Name: flag, HostPath: file, MountPath: file, ReadOnly: true, IsFile: true})
	}
}

func (s *apiServer) write(flag string, file spec.PodFile) {
	s.mount(flag, file.Path)
	file.Flag = flag
	s.Files = append(s.Files, file)
}

func (s *apiServer) audit() {
	toFile, toWebhook := s.Flag("kubernetes_audit"), s.Flag("kubernetes_audit_webhook")
	if toFile || toWebhook {
		s.write("audit-policy-file", s.auditPolicy())
	}
	if toFile {
		maps.Copy(s.Args, s.Flags("audit-log"))
		if s.Args["audit-log-path"] = s.Text("audit_log_path"); s.Args["audit-log-path"] != "-" {
			s.Volumes = append(s.Volumes, spec.Volume{Name: "audit-logs", HostPath: s.Path("audit_log_hostpath"), MountPath: path.Dir(s.Path("audit_log_path"))})
		}
	}
	if !toWebhook {
		return
	}
	s.write("audit-webhook-config-file", s.webhook(s.Path("audit_webhook_config_file"), "audit_webhook_server_url", s.Object("audit_webhook_server_extra_args")))
	if s.Args["audit-webhook-mode"] = s.Choice("audit_webhook_mode", "batch", "blocking", "blocking-strict"); s.Args["audit-webhook-mode"] == "batch" {
		maps.Copy(s.Args, s.Flags("audit-batch"))
	}
}

func (s *apiServer) auditPolicy() spec.PodFile {
	const name = "audit_policy_custom_rules"
	var rules []map[string]json.RawMessage
	if s.Decode(name, "a list of audit rules, each with a level", &rules); len(rules) == 0 {
		return spec.PodFile{Path: s.Path("audit_policy_file"), Content: render.Template("audit-policy.yaml", nil)}
	}
	if slices.ContainsFunc(rules, func(rule map[string]json.RawMessage) bool { return rule["level"] == nil }) {
		s.Invalid(name, "has a rule without a level", "Give each the level None, Metadata, Request or RequestResponse.")
	}
	return spec.PodFile{
		Path: s.Path("audit_policy_file"), Explicit: vars.Nested("rules", rules),
		Content: render.YAML(map[string]any{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}),
	}
}

// webhook returns a kubeconfig for the webhook whose URL is in urlVariable. extra holds more fields for the kubeconfig's cluster entry.
func (s *apiServer) webhook(file, urlVariable string, extra json.RawMessage) spec.PodFile {
	server := clientv1.Cluster{Server: s.URL(urlVariable)}
	if server.Server == "" {
		s.Invalid(urlVariable, "is needed, since its webhook is on", "Give the webhook's URL.")
	}
	var fields struct {
		clientv1.Cluster
		Insecure vars.Flag `json:"insecure-skip-tls-verify"`
	}
	if err := yaml.UnmarshalStrict(render.Overlay(render.JSON(server), extra), &fields); err != nil {
		s.Invalid(urlVariable, "comes with settings that a kubeconfig does not take: "+err.Error(), "Use the fields of a kubeconfig's cluster.")
	}
	fields.InsecureSkipTLSVerify = bool(fields.Insecure)
	return spec.PodFile{Path: file, Secret: true, Explicit: render.Overlay(render.JSON(server), extra), Content: render.YAML(render.Sparse(clientv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "webhook", Clusters: []clientv1.NamedCluster{{Name: "webhook", Cluster: fields.Cluster}},
		Contexts: []clientv1.NamedContext{{Name: "webhook", Context: clientv1.Context{Cluster: "webhook"}}},
	}))}
}

// skipsVerification returns the kubeconfig field insecure-skip-tls-verify with the variable's value, or an empty map if the variable is unset.
func (s *apiServer) skipsVerification(variable string) map[string]any {
	if !s.Defined(variable) {
		return map[string]any{}
	}
	return map[string]any{"insecure-skip-tls-verify": s.Flag(variable)}
}

func (s *apiServer) webhooks() {
	if s.Flag("kube_webhook_token_auth") {
		extra := s.skipsVerification("kube_webhook_token_auth_url_skip_tls_verify")
		if ca := s.certificate("kube_webhook_token_auth_ca_data"); ca != nil {
			extra["certificate-authority-data"] = ca
		}
		s.write("authentication-token-webhook-config-file", s.webhook(spec.KubeDir+"/webhook-token-auth-config.yaml", "kube_webhook_token_auth_url", render.JSON(extra)))
	}
	modes := s.List("authorization_modes")
	if s.Flag("kube_webhook_authorization") {
		extra := s.skipsVerification("kube_webhook_authorization_url_skip_tls_verify")
		s.write("authorization-webhook-config-file", s.webhook(spec.KubeDir+"/webhook-authorization-config.yaml", "kube_webhook_authorization_url", render.JSON(extra)))
	}
	if slices.Contains(modes, "Webhook") != s.Flag("kube_webhook_authorization") {
		s.Invalid("authorization_modes", "and kube_webhook_authorization disagree", "Either list Webhook and set kube_webhook_authorization: true, or do neither.")
	}
	if !slices.Contains(modes, "Node") || !slices.Contains(modes, "RBAC") {
		s.Invalid("authorization_modes", "lacks Node or RBAC, which kubeadm's nodes need", "List both.")
	}
	if slices.Equal(modes, []string{"Node", "RBAC"}) {
		delete(s.Args, "authorization-mode")
	}
}

// certificate is PEM text, given as it is or in base64.
func (r *reader) certificate(name string) []byte {
	written := []byte(strings.Join(r.Lines(name), "\n"))
	if len(written) == 0 {
		return nil
	}
	if decoded, err := base64.StdEncoding.AppendDecode(nil, written); err == nil {
		written = decoded
	}
	if _, err := cert.ParseCertsPEM(written); err != nil {
		r.Invalid(name, "is not a certificate", "Give it as `base64 -w0 ca.pem` prints it.")
	}
	return written
}

func (s *apiServer) oidc() {
	if !s.Flag("kube_oidc_auth") {
		return
	}
	maps.Copy(s.Args, s.Flags("oidc"))
	if !strings.HasPrefix(s.Args["oidc-issuer-url"], "https://") || s.Args["oidc-client-id"] == "" {
		s.Invalid("kube_oidc_auth", "is true, and needs an https URL in kube_oidc_url and a kube_oidc_client_id", "Set both, or turn it off.")
	}
	file := spec.PKIDir + "/oidc-ca.pem"
	if s.Text("kube_oidc_ca_file") != "" {
		file = s.Path("kube_oidc_ca_file")
	}
	switch ca := s.certificate("kube_oidc_ca_cert"); {
	case ca != nil && path.Dir(file) == spec.PKIDir && path.Ext(file) != ".pem":
		s.Invalid("kube_oidc_ca_file", "could replace one of the cluster's own certificates", "Give it a name that ends in .pem.")
	case ca != nil:
		s.write("oidc-ca-file", spec.PodFile{Path: file, Content: ca})
	case s.Text("kube_oidc_ca_file") != "":
		s.mount("oidc-ca-file", file)
	}
}

// anonymous turns anonymous requests off if kube_api_anonymous_auth is false. The health paths stay open, or the kubelet would restart the
// server for ever.
func (s *apiServer) anonymous(version spec.Version) {
	const name = "kube_api_anonymous_auth"
	s.Anonymous = s.Flag(name)
	switch {
	case s.Anonymous || s.Value(facts.NoAnonymousSetting) == "true":
	case !version.AtLeast(1, 32):
		s.Invalid(name, "is false, which before Kubernetes 1.32 fails the API server's own health checks", "Use remove_anonymous_access: true instead.")
	case s.Flag("kube_oidc_auth"):
		s.Invalid(name, "is false, which the API server cannot combine with the kube_oidc_* settings", "Use remove_anonymous_access: true instead.")
	default:
		s.write("authentication-config", spec.PodFile{Path: spec.AuthenticationConfig, Content: render.Template("authentication.yaml", nil)})
	}
}

// encrypts reports whether Secrets are to be encrypted. For an adopted cluster that does not encrypt yet, it is true only for a command that
// applies all settings.
func (r *reader) encrypts() bool {
	return r.Flag("kube_encrypt_secret_data") && (r.applies || r.Value(encryptedFact) != false)
}

func (r *reader) encryption() *spec.Encryption {
	if !r.encrypts() {
		return nil
	}
	encryption := &spec.Encryption{
		Algorithm: r.Choice("kube_encryption_algorithm", "secretbox", "aescbc", "aesgcm"),
		Resources: r.List("kube_encryption_resources"), Key: r.Secret("kube_encrypt_token"),
	}
	if size := len(encryption.Key); size != 0 && size != 32 {
		r.Invalid("kube_encrypt_token", fmt.Sprintf("has %d characters", size), "Give 32, or remove it to have a key made.")
	}
	r.Hide(base64.StdEncoding.EncodeToString([]byte(encryption.Key)))
	if len(encryption.Resources) == 0 {
		r.Invalid("kube_encryption_resources", "is empty", "List secrets, at least.")
	}
	return encryption
}
