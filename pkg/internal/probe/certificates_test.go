package probe

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func TestOnlyCertificatesInUseAreListed(t *testing.T) {
	chain, _, err := cert.GenerateSelfSignedCertKey("w1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	embedded := ":    client-certificate-data: " + base64.StdEncoding.EncodeToString(chain)
	lines := []string{"/etc/kubernetes/admin.conf" + embedded, "/etc/kubernetes/admin-2024.conf" + embedded, "/etc/kubernetes/scheduler.conf: client-certificate-data: ?"}
	lines = slices.AppendSeq(append(lines, "/var/lib/kubelet/pki/kubelet.crt"), strings.SplitSeq(string(chain), "\n"))
	files := map[string]facts.File{"/etc/kubernetes/pki/etcd/peer.crt": {Content: chain}, "/etc/kubernetes/pki/apiserver-old.crt": {Content: chain}}
	var got []string
	for _, each := range parseCertificates(files, lines, nil) {
		got = append(got, each.Path+" "+strings.Join(each.Names, ","))
	}
	if want := []string{"/etc/kubernetes/admin.conf w1", "/etc/kubernetes/pki/etcd/peer.crt w1", "/var/lib/kubelet/pki/kubelet.crt w1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestACertificateInAnUnusualPlaceCounts(t *testing.T) {
	chain, _, err := cert.GenerateSelfSignedCertKey("w1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	named := slices.Concat([]string{"/etc/kubernetes/kubelet.conf", ": " + base64.StdEncoding.EncodeToString(chain), "/srv/tls/api.crt"}, strings.Split(string(chain), "\n"))
	var got []string
	for _, each := range parseCertificates(nil, nil, named) {
		got = append(got, each.Path)
	}
	if want := []string{"/etc/kubernetes/kubelet.conf", "/srv/tls/api.crt"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
