package cli_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/cli"
	"github.com/kubejet/kubejet/test/internet"
)

const commandLine = "KUBEJET_TEST_COMMAND_LINE"

// TestMain lets a test run kubejet in a process of its own, since Go reads the web proxy and the trusted certificates only once.
func TestMain(m *testing.M) {
	if line := os.Getenv(commandLine); line != "" {
		os.Exit(cli.Run(context.Background(), strings.Split(line, "\n"), cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}
	os.Exit(m.Run())
}

// connected runs a command line on a machine whose internet is these files.
func connected(t *testing.T, published internet.Files, args ...string) outcome {
	t.Helper()
	var out, stderr strings.Builder
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(published.Proxy(t, checked(net.Listen("tcp", "127.0.0.1:0"))), "HOME="+t.TempDir(), commandLine+"="+strings.Join(args, "\n"))
	command.Stdout, command.Stderr = &out, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{command.ProcessState.ExitCode(), out.String(), stderr.String()}
}

func TestAPatchThatIsNewerThanKubejetReachesAClosedSite(t *testing.T) {
	// The mirror's files have their paths for content.
	published, withoutTables := internet.Quiet(), "kube_version: 1.34.99\n"
	for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
		published.Kubernetes("1.34.99", program, "amd64", internet.Sum("/"+program+"/1.34.99/amd64"))
		withoutTables += program + "_checksums: {}\n"
	}
	inventory := mirrored(t, everything(t), withoutTables)
	file, bundle := filepath.Join(filepath.Dir(inventory), "kubejet-catalogue.cfg"), filepath.Join(t.TempDir(), "site.tar")
	kubejet(t, "bundle", "create", bundle, "-i", inventory).expect(t, 2, "knows no checksum of kubelet 1.34.99", "kubejet catalogue update")

	connected(t, published, "catalogue", "update", "-i", inventory).expect(t, 0, "kubelet", "1.34.99", "Wrote "+file)
	written := string(checked(os.ReadFile(file)))
	if rows := strings.Count(written, "sha256:"); rows != 3 {
		t.Errorf("three checksums were published, and the file has %d:\n%s", rows, written)
	}
	connected(t, published, "catalogue", "update", "-i", inventory, "-o", "json").expect(t, 0).document(t)
	kubejet(t, "bundle", "create", bundle, "-i", inventory).expect(t, 0)

	checked(0, os.Remove(file))
	kubejet(t, "catalogue", "update", "-i", inventory, "--bundle", bundle).expect(t, 0, "Wrote "+file)
	if got := string(checked(os.ReadFile(file))); got != written {
		t.Errorf("from the bundle came:\n%s", got)
	}

	t.Run("as Windows saves it", func(t *testing.T) {
		checked(0, os.WriteFile(file, []byte("\ufeff"+strings.NewReplacer("\n", "\r\n", "\t", "   ").Replace(written)), 0o600))
		kubejet(t, "bundle", "create", filepath.Join(t.TempDir(), "again.tar"), "-i", inventory).expect(t, 0)
	})
	t.Run("a file that is not the published one is refused", func(t *testing.T) {
		checked(0, os.WriteFile(file, []byte(strings.Replace(written, internet.Sum("/kubelet/1.34.99/amd64"), internet.Sum("other"), 1)), 0o600))
		kubejet(t, "bundle", "create", filepath.Join(t.TempDir(), "again.tar"), "-i", inventory).expect(t, 1, "[file-checksum]")
	})
}

func TestAProjectThatDoesNotAnswerLosesNothing(t *testing.T) {
	published, file := internet.Quiet(), filepath.Join(t.TempDir(), "catalogue.cfg")
	const kept = "runc\t9.9.9\tamd64\tsha256:"
	checked(0, os.WriteFile(file, []byte(kept+internet.Sum("runc")+"\n"), 0o600))
	published.Kubernetes("1.34.99", "kubelet", "amd64", internet.Sum("kubelet"))
	delete(published, internet.GitHub+"etcd-io/etcd.git/info/refs")
	connected(t, published, "catalogue", "update", file).expect(t, 1, "[catalogue-incomplete]", "etcd")
	if got := string(checked(os.ReadFile(file))); !strings.Contains(got, kept) || !strings.Contains(got, "kubelet\t1.34.99") {
		t.Errorf("the file holds:\n%s", got)
	}
}

func TestADamagedCatalogueIsNamedAndLeftAlone(t *testing.T) {
	inventory := mirrored(t, closedPort(t), "")
	file := filepath.Join(filepath.Dir(inventory), "kubejet-catalogue.cfg")
	for content, want := range map[string]string{
		"format 1\nkubelet 1.34.99 amd64 sha256:abc\n": "kubejet-catalogue.cfg:2",
		"format 2\n": "Use a newer kubejet.",
		"kubelet 1.34.11 amd64 sha256:" + internet.Sum("other") + "\n": "another checksum than the known",
		strings.Repeat("#\n", 3<<20):                                   "larger than 4 MiB",
	} {
		checked(0, os.WriteFile(file, []byte(content), 0o600))
		kubejet(t, "bundle", "create", filepath.Join(t.TempDir(), "site.tar"), "-i", inventory).expect(t, 2, "[catalogue-invalid]", want)
		connected(t, internet.Quiet(), "catalogue", "update", "-i", inventory).expect(t, 2, "[catalogue-invalid]", want)
		if string(checked(os.ReadFile(file))) != content {
			t.Errorf("the file for %q was changed", want)
		}
	}
}
