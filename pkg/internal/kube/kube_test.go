package kube_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

func TestProjectKeepsOnlyTheAppliedFields(t *testing.T) {
	parse := func(text string) (value any) {
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return value
	}
	shape := parse("{spec: {replicas: 1, containers: [{image: a}, {image: b}]}}")
	for stored, want := range map[string]string{
		"{status: 1, spec: {replicas: 2, paused: false}}":                   "{spec: {replicas: 2}}",
		"{spec: {containers: [{image: x, tty: true}]}}":                     "{spec: {containers: [{image: x}]}}",
		"{spec: {containers: [{image: a}, {image: b}, {image: injected}]}}": "{spec: {containers: [{image: a}, {image: b}]}}",
		"{spec: other}": "{spec: other}",
	} {
		if diff := cmp.Diff(parse(want), kube.Project(parse(stored), shape)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", stored, diff)
		}
	}
}

func TestCredentialsNameNoFileOrProgram(t *testing.T) {
	const head = `
apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {certificate-authority-data: Y2E=, certificate-authority: /a/file, insecure-skip-tls-verify: true}}]
`
	got, err := kube.Credentials([]byte(head + "users: [{name: u, user: {client-certificate-data: Y3J0, client-key-data: a2V5, client-key: /a/file}}]"))
	if diff := cmp.Diff(rest.TLSClientConfig{CAData: []byte("ca"), CertData: []byte("crt"), KeyData: []byte("key")}, got); diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for _, kubeconfig := range []string{"", "<html>", head, head + "users: [{name: u, user: {exec: {command: a-program}}}]"} {
		if _, err := kube.Credentials([]byte(kubeconfig)); err == nil {
			t.Errorf("accepted:\n%s", kubeconfig)
		}
	}
}
