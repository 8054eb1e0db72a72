//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/cluster"
)

// tofuWorld runs OpenTofu with the provider in a filesystem mirror.
type tofuWorld struct{ *world }

func withTofu(w *world, mirror string) tofuWorld {
	w.check(os.MkdirAll(w.file("tofu"), 0o700))
	w.check(os.WriteFile(w.file("tofurc"), fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror), 0o600))
	return tofuWorld{w}
}

func (w tofuWorld) tofu(code int, line string, texts ...string) {
	w.Helper()
	command := site.Command(running, os.Getenv("TOFU"), words(line)...)
	command.Dir = w.file("tofu")
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.file("home"), "TF_CLI_CONFIG_FILE=" + w.file("tofurc"), "TF_CLI_ARGS=-no-color", "TF_INPUT=0"}
	w.check(os.MkdirAll(w.file("home"), 0o700))
	began := time.Now()
	out, _ := command.CombinedOutput() // the exit code tells
	w.Logf("tofu %s: exit code %d after %s", line, command.ProcessState.ExitCode(), time.Since(began).Round(time.Second))
	if os.Getenv("KUBEJET_LAB_VERBOSE") != "" {
		w.Log(string(out))
	}
	// It folds its messages.
	w.expect(cluster.Result{Code: command.ProcessState.ExitCode(), Stdout: string(out), Stderr: strings.Join(words(string(out)), " ")}, code, texts...)
}

func (w tofuWorld) configure(attributes, more string) {
	w.check(os.WriteFile(w.file("tofu/main.tf"), []byte(`
terraform {
  required_providers {
    kubejet = { source = "kubejet/kubejet" }
  }
}
provider "kubejet" {
  secret_variables = { ansible_become_password = "never-stored" }
}
resource "kubejet_cluster" "main" {
`+attributes+"\n}\n"+more), 0o600))
}

// inline takes the addresses from other resources, so they are unknown until apply.
func (w tofuWorld) inline(attributes string) {
	machines := ""
	for _, name := range w.nodes() {
		machines += fmt.Sprintf("%s = %q, ", name, site.Host(name).Address)
	}
	w.configure(`
  hosts = { for name, machine in terraform_data.machine : name => { address = machine.output, roles = [startswith(name, "cp") ? "control_plane" : "worker"] } }
  variables = merge(yamldecode(file("../inventory/group_vars/all/lab.yml")), { kube_network_plugin = "bridge" })
`+attributes, `
resource "terraform_data" "machine" {
  for_each = { `+machines+` }
  input    = each.value
}
ephemeral "kubejet_kubeconfig" "main" {
  cluster = kubejet_cluster.main
}
resource "terraform_data" "client" {
  provisioner "local-exec" {
    interpreter = ["bash", "-c"]
    command     = "curl -sSf --cacert <(echo \"$CA\") --cert <(echo \"$CERT\") --key <(echo \"$KEY\") $URL/api/v1/nodes >nodes.json"
    environment = {
      URL = kubejet_cluster.main.api_url, CA = ephemeral.kubejet_kubeconfig.main.cluster_ca_certificate,
      CERT = ephemeral.kubejet_kubeconfig.main.client_certificate, KEY = ephemeral.kubejet_kubeconfig.main.client_key
    }
  }
}`)
}

const (
	tofuApply = "apply -auto-approve"
	tofuPlan  = "plan -detailed-exitcode"
)

func (w tofuWorld) fromFile(attributes string) {
	w.configure("inventory = \"../inventory/hosts.ini\"\n"+attributes, "")
}

func (w tofuWorld) adopt() {
	w.fromFile("")
	w.tofu(0, "init")
	w.tofu(0, "import kubejet_cluster.main ../inventory/hosts.ini")
	w.tofu(0, tofuPlan)
}

func TestTerraform(t *testing.T) {
	if os.Getenv("TOFU") == "" {
		t.Fatal("TOFU must name OpenTofu's program, as it does in `make soak-Terraform`")
	}
	mirror := t.TempDir()
	build := exec.CommandContext(running, "go", "build", "-o", filepath.Join(mirror, "registry.opentofu.org/kubejet/kubejet/1.0.0/linux_amd64")+"/", "../../cmd/terraform-provider-kubejet")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Run("a cluster's life", func(t *testing.T) {
		small, sparePlane, spareWorker := smallWorld(t, bridge)
		w := withTofu(small, mirror)
		w.usePath("1.33")
		w.phase("inline hosts", func(*world) { w.createAndGrow(spareWorker) })
		w.phase("an inventory", func(*world) { w.importAndChange(sparePlane) })
		w.phase("the end", func(*world) { w.loseAndDestroy() })
	})
	t.Run("the inventory comes later, and the bundle goes", func(t *testing.T) {
		small, _, _ := smallWorld(t, bridge)
		withTofu(small, mirror).createFromPassingFiles()
	})
	t.Run("kubespray's cluster is imported", func(t *testing.T) {
		w := withTofu(newForeignWorld(t, "kubespray", "1.33").world, mirror)
		before := w.state(w.nodes()...)
		w.adopt()
		w.tofu(0, "show", `built_by = "kubespray"`, `version = "v1.33.4"`, `api_url = "https://10.77.0.`)
		w.expectUnchanged(before)

		w.check(os.WriteFile(w.file("tofu/main.tf"), w.read("../../inventories/terraform/main.tf"), 0o600))
		w.check(os.Remove(w.file("tofu/terraform.tfstate")))
		w.tofu(0, "plan -var mirror_password=any", "kubejet_cluster.main will be created", `"worker1" = (known after apply)`)
	})
}

func (w tofuWorld) createAndGrow(spare string) {
	w.inline("timeout_sec = -1")
	w.tofu(0, "init")
	w.tofu(1, "validate", "timeout_sec value must be between 0")
	w.inline("timeout_sec = 15")
	w.tofu(1, tofuApply, "the timeout_sec of 15 ran out")
	w.inline("timeout_sec = null")
	w.tofu(0, tofuApply, "0 destroyed")
	w.expectWorking(w.nodes()...)
	w.equal("the ephemeral key works", strings.Contains(string(w.read(w.file("tofu/nodes.json"))), w.workers[0]), true)
	w.tofu(0, tofuPlan)
	w.inline("timeout_sec = 0")
	w.tofu(0, tofuApply)
	w.tofu(0, tofuPlan)

	first := w.workers[0]
	w.boot(spare)
	w.list(w.planes, []string{first, spare})
	w.inline("")
	w.tofu(0, tofuApply, `+ "`+spare+`" = (known after apply)`)
	w.expectWorking(w.nodes()...)
	w.list(w.planes, []string{spare})
	w.inline("")
	w.tofu(2, tofuPlan+" -out removal", "This removes "+first+" from cluster-")
	w.tofu(0, "apply removal")
	w.expectBlank(first)

	w.on(spare, "echo '# edited' >>/etc/nginx/nginx.conf")
	w.tofu(2, tofuPlan, `- "`+spare+`: api-proxy"`)
	w.tofu(0, tofuApply)
	w.expectNoDrift()
	state := string(w.read(w.file("tofu/terraform.tfstate")))
	w.equal("a secret in the state", strings.Contains(state, "never-stored") || strings.Contains(state, "PRIVATE KEY") || strings.Contains(state, "client-key"), false)
}

func (w tofuWorld) importAndChange(spare string) {
	w.check(os.Remove(w.file("tofu/terraform.tfstate")))
	w.adopt()
	w.write("group_vars/k8s_cluster/more.yml", "kube_proxy_mode: magic\n")
	w.tofu(1, tofuPlan, "more.yml:1: kube_proxy_mode")
	w.write("group_vars/k8s_cluster/more.yml", "# only a comment\n")
	w.tofu(2, tofuPlan, "~ content_hash")

	// The file then names no control plane of the cluster, which must not be taken for a cluster that is gone.
	first := w.admin
	w.keepSecret("kept")
	w.boot(spare)
	w.list([]string{spare}, w.workers)
	w.usePath("1.33", "1.34")
	w.tofu(0, tofuApply, "This removes "+first+" from cluster-", "0 added, 1 changed, 0 destroyed")
	w.admin = spare
	w.expectBlank(first)
	w.expectSecrets("kept")
	w.expectVersion("1.34.3", "3.5.36")
	w.expectWorking(w.nodes()...)
	w.tofu(0, tofuPlan)
}

func (w tofuWorld) loseAndDestroy() {
	w.powerOff(w.nodes()...)
	w.tofu(0, tofuApply, "its last known state is kept", "0 added, 0 changed, 0 destroyed")
	w.tofu(0, "show", `version = "v1.34.3"`)
	w.boot(w.nodes()...)
	w.settles()

	w.tofu(1, "destroy -auto-approve", "allow_destroy is not set")
	w.fromFile("allow_destroy = true")
	w.tofu(0, tofuApply)
	state := w.read(w.file("tofu/terraform.tfstate"))
	w.tofu(0, "destroy -auto-approve", "1 destroyed")
	for _, host := range w.nodes() {
		w.expectBlank(host)
	}
	// To the older state, someone else has wiped the hosts.
	w.check(os.WriteFile(w.file("tofu/terraform.tfstate"), state, 0o600))
	w.tofu(2, tofuPlan, "kubejet_cluster.main will be created")
}

// createFromPassingFiles has the configuration write its own inventory, and deletes the bundle after the install.
func (w tofuWorld) createFromPassingFiles() {
	w.kubejet("bundle", "create", w.file("site.tar"))
	w.check(os.Rename(w.file("inventory/hosts.ini"), w.file("tofu/hosts.txt")))
	w.configure("inventory = terraform_data.inventory.input\nbundle = \"../site.tar\"\nallow_destroy = true", `
resource "terraform_data" "inventory" {
  input = "../inventory/hosts.ini"
  provisioner "local-exec" { command = "cp hosts.txt ../inventory/hosts.ini" }
}
ephemeral "kubejet_kubeconfig" "main" {
  cluster = kubejet_cluster.main
}
resource "terraform_data" "client" {
  provisioner "local-exec" { command = "echo ${ephemeral.kubejet_kubeconfig.main.host} >host" }
}`)
	w.tofu(0, "init")
	w.tofu(0, tofuApply, "content_hash = (known after apply)", "3 added")
	w.expectWorking(w.nodes()...)

	w.check(os.Remove(w.file("site.tar")))
	w.tofu(0, "destroy -auto-approve", "ephemeral.kubejet_kubeconfig.main: Open complete", "3 destroyed")
	for _, host := range w.nodes() {
		w.expectBlank(host)
	}
}
