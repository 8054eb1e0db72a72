package cli_test

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/pkg/cli"
	"github.com/kubejet/kubejet/test/contract"
)

// schemaDir is absolute, since tests change their folder.
var schemaDir, _ = filepath.Abs("../../docs/schemas")

type outcome struct {
	code        int
	out, stderr string
}

// kubejet runs a command line with no terminal, from a home folder of its own.
func kubejet(t *testing.T, args ...string) outcome {
	t.Helper()
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "SSH_AUTH_SOCK": "", "ANSIBLE_INVENTORY": "", "ANSIBLE_VAULT_PASSWORD_FILE": ""} {
		t.Setenv(name, value)
	}
	var out, stderr strings.Builder
	code := cli.Run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &stderr})
	return outcome{code, out.String(), stderr.String()}
}

func (o outcome) expect(t *testing.T, code int, texts ...string) outcome {
	t.Helper()
	if o.code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(o.out+o.stderr, text) }) {
		t.Errorf("want exit code %d with %q, got %d:\n%s%s", code, texts, o.code, o.out, o.stderr)
	}
	return o
}

type document struct {
	OK               bool
	ExitCode         int `json:"exit_code"`
	Errors, Warnings []struct{ ID, Cause, Next string }
	Files            []string
	ContentHash      string `json:"content_hash"`
	Kubernetes       struct{ Oldest, Newest string }
	Inventory        struct {
		ControlPlanes int `json:"control_planes"`
		Nodes         int
		Network       string
	}
}

// document fails unless standard output is one JSON document that agrees with the exit code.
func (o outcome) document(t *testing.T) (parsed document) {
	t.Helper()
	err := errors.Join(json.Unmarshal([]byte(o.out), &parsed), contract.Validate(schemaDir+"/output.json", o.out))
	if err != nil || parsed.ExitCode != o.code || parsed.OK != (o.code == 0) {
		t.Fatalf("exit code %d with the document (%v):\n%s", o.code, err, o.out)
	}
	return parsed
}

// closedPort is a loopback address that refuses connections.
func closedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestUsageErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	kubejet(t, "init", "site", "--host", "admin@"+closedPort(t)).expect(t, 0)
	kubejet(t, "plan", "-i", "site", "-o", "prometheus").expect(t, 2, "only for status and doctor")
	for line, text := range map[string]string{
		"aply":                               "apply",
		"node ad w1":                         `"ad"`,
		"node add":                           "kubejet node add --help",
		"node reboot":                        "name the hosts, or give --all",
		"node reboot w1 --all":               "name the hosts, or give --all",
		"node replace -i site node2":         "did you mean node1?",
		"node drain w1":                      "--reason needs one line",
		"kubeconfig --user anna --role view": "need --for NAME",
		"kubeconfig -i site --user anna":     "--user is the SSH user",
		"kubeconfig --for anna":              "--for needs --role",
		"kubeconfig --for= --role view":      "--for needs one line",
		"kubeconfig --for anna --role view --namespace=":   "--namespace is empty",
		"kubeconfig --for anna --role view --ttl 0":        "at least 10m",
		"etcd backup -i site file --encrypt-to=":           "neither a public key",
		"certs rotate-ca -i site --limit node1":            "belong to the whole cluster",
		"etcd backup":                                      "kubejet etcd backup --help",
		"etcd verify":                                      "FILE is missing",
		"node drain w1 w2":                                 "takes one NAME",
		"kubeconfig --for anna --role view -n a -n b":      "given twice",
		"etcd restore -i site nothing.tar.gz":              "cannot read the backup",
		"etcd restore -i site x --stop-after 1h":           "cannot pause",
		"apply --no-such-flag":                             "--no-such-flag",
		"apply extra":                                      `"extra"`,
		"apply --timeout soon":                             "90s, 10m, 1h or 7d",
		"apply --forks 0":                                  "at least 1",
		"apply":                                            "no inventory was given",
		"status -i nowhere.ini":                            "nowhere.ini",
		"apply -i site --ignore-check other-cluster":       "no check that can be waived",
		"apply -i site --limit nobody":                     "nobody",
		"apply -i site -K":                                 "no terminal",
		"plan -i site --become-password-file none":         "cannot read a password",
		"node add -i site node2":                           "did you mean node1?",
		"inventory check -i site -e kube_proxy_mode=magic": "kube_proxy_mode",
		"inventory check -i site -e etcd_data_dir=/var/..": "the root folder",
		"init other --host admin:hush@192.0.2.1":           "USER@ADDRESS",
		"init other --host a@192.0.2.1 --host a@192.0.2.1": "twice",
	} {
		t.Run(line, func(t *testing.T) {
			if plain := kubejet(t, strings.Fields(line)...).expect(t, 2, text); plain.out != "" || strings.Contains(plain.stderr, "hush") {
				t.Errorf("an error on standard output, or a password in it:\n%s%s", plain.out, plain.stderr)
			}
			problems := kubejet(t, strings.Fields(line+" -o json")...).expect(t, 2).document(t).Errors
			if len(problems) != 1 || problems[0].ID == "" || problems[0].Next == "" {
				t.Errorf("want one problem with an id and a next step, got %+v", problems)
			}
		})
	}
	kubejet(t, "version", "-o", "xml").expect(t, 2, "text or json")
}

func TestUnreachableHostIsRefusedByEveryCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	kubejet(t, "init", "site", "--host", "admin@"+closedPort(t)).expect(t, 0)
	common := []string{"-i", "site", "--yes", "-v", "-o", "json"}
	for _, line := range []string{
		"preflight", "plan", "apply", "status", "kubeconfig", "node add node1", "node remove node1", "node replace node1", "node reboot --all", "upgrade",
		"etcd backup file", "certs check", "certs renew", "reset",
	} {
		t.Run(line, func(t *testing.T) {
			problems := kubejet(t, append(strings.Fields(line), common...)...).expect(t, 3, "node1", "Nothing was changed. Log: ").document(t).Errors
			if len(problems) != 1 || !strings.HasPrefix(problems[0].ID, "ssh-") {
				t.Errorf("want one problem with SSH, got %+v", problems)
			}
		})
	}
}

func TestVersion(t *testing.T) {
	kubejet(t, "version").expect(t, 0, "kubejet ", "Kubernetes 1.22 to 1.37; a new cluster is 1.29 or later")
	if got := kubejet(t, "version", "-o", "json").document(t).Kubernetes; got.Oldest != "1.22" || got.Newest != "1.37" {
		t.Errorf("got %+v", got)
	}
}

func TestCompletion(t *testing.T) {
	for shell, text := range map[string]string{"bash": "__start_kubejet", "zsh": "#compdef kubejet", "fish": "complete -c kubejet"} {
		kubejet(t, "completion", shell).expect(t, 0, text)
	}
	kubejet(t, "__complete", "node", "re").expect(t, 0, "remove\t")
}

func TestInitGivesAValidInventory(t *testing.T) {
	for hosts, want := range map[string][2]int{
		"":                                  {3, 3},
		"admin@192.0.2.1":                   {1, 1},
		"admin@192.0.2.1 host.example:2222": {1, 2},
		"a@192.0.2.1 a@192.0.2.2 a@192.0.2.3 a@192.0.2.4": {3, 4},
	} {
		dir := filepath.Join(t.TempDir(), "new", "site")
		args := []string{"init", dir, "-o", "json"}
		for host := range strings.FieldsSeq(hosts) {
			args = append(args, "--host", host)
		}
		if files := kubejet(t, args...).expect(t, 0).document(t).Files; !slices.Contains(files, dir+"/hosts.yaml") {
			t.Errorf("wrote %v", files)
		}
		checked := kubejet(t, "inventory", "check", "-i", dir, "-o", "json").expect(t, 0).document(t)
		if got := checked.Inventory; [2]int{got.ControlPlanes, got.Nodes} != want || got.Network != "flannel" {
			t.Errorf("with %q: got %+v, want %v and flannel", hosts, got, want)
		}
	}
}

func TestInitKeepsTheLogin(t *testing.T) {
	dir := t.TempDir()
	kubejet(t, "init", dir, "--host", "no@[2001:db8::1]:0022", "--private-key", "/keys/my key").expect(t, 0)
	type login struct {
		Host string `json:"ansible_host"`
		User string `json:"ansible_user"`
		Port int    `json:"ansible_port"`
		Key  string `json:"ansible_ssh_private_key_file"`
	}
	var listing struct{ Hosts map[string]login }
	shown := kubejet(t, "inventory", "show", "-i", dir, "-o", "json").out
	err := errors.Join(json.Unmarshal([]byte(shown), &listing), contract.Validate(schemaDir+"/inventory-show.json", shown))
	if diff := cmp.Diff(login{"2001:db8::1", "no", 22, "/keys/my key"}, listing.Hosts["node1"]); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	kubejet(t, "init", dir).expect(t, 0)
	kubejet(t, "init", dir).expect(t, 0)

	dir = t.TempDir()
	if err := os.WriteFile(dir+"/hosts.yaml", []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	kubejet(t, "init", dir, "--yes").expect(t, 3, "hosts.yaml exists already")
	content, _ := os.ReadFile(dir + "/hosts.yaml")
	if entries, _ := os.ReadDir(dir); string(content) != "mine" || len(entries) != 1 {
		t.Errorf("the folder now has %v, and the file %q", entries, content)
	}
}

func TestShippedInventoriesPassTheCheck(t *testing.T) {
	dirs, _ := filepath.Glob("../../inventories/*/group_vars")
	if len(dirs) == 0 {
		t.Fatal("found no inventory")
	}
	for _, dir := range dirs {
		kubejet(t, "inventory", "check", "-i", filepath.Dir(dir)).expect(t, 0, "The inventory is valid")
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	var stderr strings.Builder
	code := cli.Run(t.Context(), []string{"version"}, cli.Streams{In: strings.NewReader(""), Out: full, Err: &stderr})
	outcome{code, "", stderr.String()}.expect(t, 1, "[output-failed]", "no space left")
}

func TestAnInventoryIsJudgedForTheClusterThatRunsAndForANewOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "site")
	kubejet(t, "init", dir, "--host", "admin@192.0.2.1").expect(t, 0)
	check := func(more ...string) outcome {
		return kubejet(t, append([]string{"inventory", "check", "-i", dir}, more...)...)
	}
	for _, runs := range []string{"kube_network_plugin=weave", "cloud_provider=external", "kube_version=v1.22.8"} {
		check("-e", runs, "--existing").expect(t, 0, "kubejet can take over")
	}
	check("-e", "argocd_enabled=true argocd_version=v2.4.16", "--existing").expect(t, 0, "kubejet can take over")
	check("-e", "argocd_enabled=true argocd_version=v2.4.16").expect(t, 2, "argocd_version")
	check("-e", "kube_network_plugin=weave").expect(t, 2, "concern only a new cluster")
	check("-e", "kube_network_plugin=weave", "-o", "json").expect(t, 2, `"new": false`, `"existing": true`)
	check("-e", "kube_apiserver_port=none", "--existing").expect(t, 2, "kube_apiserver_port")
}
