package op

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// world is a real inventory and made-up facts: control planes cp1 and on, and workers w1 and on.
type world struct {
	t         *testing.T
	dir       string
	inventory *resolve.Inventory
	hosts     map[string]*facts.Host
	// api is nil while no API server answers.
	api    *facts.API
	etcd   facts.EtcdMembers
	limit  string
	waived []string
}

const (
	commonVariables = "kube_version: 1.34.11\nkube_network_plugin: bridge\nkube_proxy_mode: iptables\n"
	heading         = "# Written by kubejet, which undoes any edit. Change the inventory instead.\n"
	configTOML      = "/etc/containerd/config.toml"
	kubeletYAML     = spec.KubeletDir + "/config.yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// ordinal is 11 for cp1 and 21 for w1: the end of its address and the third byte of its pod range less 64.
func ordinal(name string) (number byte) {
	if _, err := fmt.Sscanf(name, "cp%d", &number); err == nil {
		return 10 + number
	}
	must(fmt.Sscanf(name, "w%d", &number))
	return 20 + number
}

func addressOf(name string) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, ordinal(name)}) }

func podsOf(name string) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 233, 64 + ordinal(name), 0}), 24)
}

func certificate(addresses ...net.IP) facts.File {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: addresses}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return facts.File{Content: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), Mode: 0o644}
}

var ownCA, otherCA = certificate(), certificate()

func set(keys string) map[string]bool {
	members := map[string]bool{}
	for key := range strings.FieldsSeq(keys) {
		members[key] = true
	}
	return members
}

func blankHost(name string) *facts.Host {
	host := &facts.Host{
		System: facts.System{
			Hostname: name, Family: facts.Debian, Machine: "x86_64", Kernel: "6.1.0", Glibc: spec.Version{Major: 2, Minor: 36},
			MachineID: "id-" + name, CPUs: 2, MemoryMB: 4000, DiskFreeMB: 20000, CgroupV2: true, Systemd: true,
			Tools:   set("apt-get tar gzip curl sha256sum cmp find xargs grep sed flock findmnt mount nsenter ip ss modprobe iptables conntrack systemd-run"),
			Sysctls: map[string]string{"net/ipv4/ip_forward": "0"}, Modules: map[string]facts.Module{},
		},
		Network: facts.Network{
			Addresses:      []facts.Address{{Link: "eth0", Prefix: netip.PrefixFrom(addressOf(name), 24), MTU: 1500}},
			Routes:         []facts.Route{{To: netip.MustParsePrefix("0.0.0.0/0"), Via: netip.MustParseAddr("192.0.2.1"), Link: "eth0"}},
			DefaultAddress: addressOf(name), Listening: map[int]string{22: "sshd"},
			ResolvConf: "/etc/resolv.conf", Resolvers: []netip.Addr{netip.MustParseAddr("192.0.2.53")},
		},
		Pending: set(""), Present: set(""), Images: set(""), Owned: map[string][]string{},
		Files: map[string]facts.File{}, Programs: map[string]facts.Program{}, Units: map[string]facts.Unit{},
	}
	for module := range set("overlay br_netfilter nf_conntrack dummy ipip ip_vs ip_vs_rr ip_vs_wrr ip_vs_sh") {
		host.Modules[module] = facts.Loadable
	}
	return host
}

func blank(t *testing.T, controlPlanes, workers int, variables string) *world {
	t.Helper()
	w := &world{t: t, dir: t.TempDir(), hosts: map[string]*facts.Host{}}
	for i := range controlPlanes + workers {
		name := fmt.Sprintf("cp%d", i+1)
		if i >= controlPlanes {
			name = fmt.Sprintf("w%d", i+1-controlPlanes)
		}
		w.hosts[name] = blankHost(name)
	}
	w.write("group_vars/all.yml", commonVariables)
	w.write("group_vars/k8s_cluster.yml", variables)
	w.list(w.names()...)
	return w
}

func (w *world) names() []string {
	return slices.SortedFunc(maps.Keys(w.hosts), func(a, b string) int { return int(ordinal(a)) - int(ordinal(b)) })
}

func (w *world) write(name, content string) {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		w.t.Fatal(err)
	}
	w.inventory = nil
}

// list writes the inventory's hosts.
func (w *world) list(names ...string) { w.write("hosts.ini", hostsFile(names)) }

func hostsFile(names []string) string {
	var lines strings.Builder
	for _, name := range names {
		group := resolve.Workers
		if strings.HasPrefix(name, "cp") {
			group = resolve.ControlPlanes
		}
		fmt.Fprintf(&lines, "[%s]\n%s ansible_host=%s\n", group, name, addressOf(name))
	}
	return lines.String() + "[etcd:children]\nkube_control_plane\n"
}

// configure replaces the variables that the world was made with.
func (w *world) configure(variables string) { w.write("group_vars/k8s_cluster.yml", variables) }

// add lists one more blank host.
func (w *world) add(name string) *facts.Host {
	w.hosts[name] = blankHost(name)
	w.list(w.names()...)
	return w.hosts[name]
}

func (w *world) command() engine.Command {
	if w.inventory == nil {
		w.inventory = must(resolve.Read(w.t.Context(), resolve.Options{Sources: []string{filepath.Join(w.dir, "hosts.ini")}}))
	}
	return engine.Command{Fleet: observe.NewFleet(w.inventory, nil, 1, w.waived), Store: &artifact.Store{}, Limit: w.limit}
}

// survey is a snapshot of the made-up facts. A listed host that has none is unreachable.
func (w *world) survey() *observe.Snapshot {
	site := &facts.Site{Hosts: map[string]*facts.Host{}, Unreachable: map[string]error{}}
	seen := &observe.Snapshot{Site: site, Inventory: w.command().Inventory, Machines: map[string]*spec.Machine{}}
	for _, name := range w.inventory.Names() {
		seen.Machines[name] = must(w.inventory.Machine(name))
		if site.Hosts[name] = w.hosts[name]; w.hosts[name] == nil {
			delete(site.Hosts, name)
			site.Unreachable[name] = &fail.Problem{ID: "ssh-unreachable", Host: name, Cause: "it does not answer"}
		}
	}
	observe.Identify(site, w.inventory)
	if !site.Founding {
		if site.API, site.Etcd = w.api, w.etcd; w.api == nil {
			site.APIError = errors.New("no API server takes connections")
		}
	}
	if site.Adopted() && (w.api == nil || w.api.Adopted != nil) {
		for _, name := range w.inventory.ControlPlanes() {
			if host := site.Hosts[name]; host != nil && host.Joined() {
				host.InitialMembers, host.Builder = name+"=", site.Builder
			}
		}
		seen.Adoption().Describe()
	}
	return seen
}

// orRefusal has an error among a proposal's refusals.
func orRefusal(proposal *engine.Proposal, err error) *engine.Proposal {
	if err != nil {
		proposal = &engine.Proposal{}
		proposal.Refuse(err)
	}
	return proposal
}

// apply is the proposal of `kubejet apply`.
func (w *world) apply() *engine.Proposal {
	c := w.command()
	proposal := orRefusal(Apply{}.plan(c, w.survey(), must(c.Inventory.Limit(w.limit)), nil, nil))
	// That warning depends on the day on which the tests run.
	proposal.Warnings = slices.DeleteFunc(proposal.Warnings, func(warning *fail.Problem) bool { return warning.ID == "end-of-life" })
	return proposal
}

// join is the proposal of `kubejet node add`.
func (w *world) join(names ...string) *engine.Proposal {
	return orRefusal(AddNodes{names}.plan(w.command(), w.survey()))
}

func (w *world) accepted(proposal *engine.Proposal) step.Plan {
	w.t.Helper()
	if err := proposal.Err(); err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	if _, err := run.Order(proposal.Steps()); err != nil {
		w.t.Fatal(err)
	}
	return proposal.Steps()
}

func (w *world) plan() step.Plan {
	w.t.Helper()
	return w.accepted(w.apply())
}

// running is a healthy cluster whose files and objects are those that its plans showed.
func running(t *testing.T, controlPlanes, workers int, variables string) *world {
	t.Helper()
	return blank(t, controlPlanes, workers, variables).start()
}

// start makes a blank world a running one.
func (w *world) start() *world {
	w.t.Helper()
	first := w.apply()
	w.accepted(first)
	return w.startAs(first.Scope, first.Scope.Cluster.Defaults)
}

// startAs is start for a cluster that was installed with this revision of the defaults.
func (w *world) startAs(installed converge.Scope, defaults int) *world {
	w.t.Helper()
	cluster, initialMembers := installed.Cluster, installed.InitialMembers()
	record := facts.Record{Format: facts.Format, Versions: cluster.Versions, Fixed: cluster.Fixed(), Images: cluster.ImageNames(), Defaults: defaults}
	for _, name := range w.inventory.ControlPlanes() {
		w.hosts[name].Files[spec.ClusterRecord] = facts.File{Content: render.JSON(record), Mode: 0o644}
	}
	w.api = &facts.API{Nodes: map[string]*facts.Node{}, Parts: map[string]facts.AppliedPart{}}
	for _, name := range w.names() {
		w.enrol(name, initialMembers)
	}
	// The first round creates, and the second shows modes, our own records and the inputs of objects.
	w.absorb(w.plan())
	w.absorb(w.plan())
	return w
}

// enrol gives a host the live state that kubeadm and systemd would.
func (w *world) enrol(name, initialMembers string) {
	host := w.hosts[name]
	host.Stage, host.Format, host.Sysctls = facts.Member, facts.Format, map[string]string{"net/ipv4/ip_forward": "1"}
	host.Files[spec.CACert], host.Present = ownCA, set(spec.CACert+" "+spec.KubeletConf+" "+spec.KubeletClientPEM)
	for file := range set("/opt/cni/bin/flannel /etc/cni/net.d/10-flannel.conflist") {
		host.Present[file] = true
	}
	host.Health = facts.Health{API: true, Kubelet: true, Masquerade: true}
	for module := range host.Modules {
		host.Modules[module] = facts.Loaded
	}
	for unit := range set("containerd.service kubelet.service kubejet-bridge.service") {
		host.Units[unit] = facts.Unit{Active: true, Enabled: true}
	}
	host.Units["swap.target"] = facts.Unit{Masked: true}
	for _, peer := range w.names() {
		if peer != name {
			host.Routes = append(host.Routes, facts.Route{To: podsOf(peer), Via: addressOf(peer), Link: "eth0", Protocol: spec.RouteProtocol})
		}
	}
	node := &facts.Node{Name: name, Ready: true, Address: addressOf(name), PodCIDR: podsOf(name), MachineID: host.MachineID}
	w.api.Nodes[name] = node
	if !strings.HasPrefix(name, "cp") {
		return
	}
	node.ControlPlane, node.Labels = true, map[string]string{spec.ControlPlaneRole: "", corev1.LabelNodeExcludeBalancers: ""}
	node.Taints = []corev1.Taint{{Key: spec.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	host.InitialMembers, host.Health.Etcd = initialMembers, true
	w.etcd = append(w.etcd, facts.EtcdMember{ID: uint64(ordinal(name)), Name: name, Address: addressOf(name)})
	for file := range set("admin.conf controller-manager.conf scheduler.conf pki/ca.key pki/front-proxy-ca.crt pki/front-proxy-ca.key pki/etcd/ca.crt pki/etcd/ca.key pki/sa.pub pki/sa.key") {
		host.Present[spec.KubeDir+"/"+file] = true
	}
	issued := certificate(addressOf(name).AsSlice())
	for leaf := range set("apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client etcd/server etcd/peer etcd/healthcheck-client") {
		host.Files[spec.PKIDir+"/"+leaf+".crt"], host.Present[spec.PKIDir+"/"+leaf+".key"] = issued, true
	}
	for pod := range set("etcd kube-apiserver kube-controller-manager kube-scheduler") {
		manifest := staticPod(pod, "")
		host.Files[spec.ManifestDir+"/"+pod+".yaml"], host.Files[spec.StateDir+"/rendered/"+pod+".yaml"] = manifest, manifest
	}
}

// added is the content of a new file, from its diff.
func added(diff string) string {
	var content strings.Builder
	for line := range strings.Lines(diff) {
		if text, isNew := strings.CutPrefix(line, "+"); isNew {
			content.WriteString(text)
		}
	}
	return content.String()
}

// absorb makes true what a plan shows of new files, programs, images and objects.
func (w *world) absorb(plan step.Plan) {
	for _, each := range plan {
		host := w.hosts[each.Host]
		if host == nil {
			if len(each.Changes) > 0 {
				w.api.Parts[each.Name] = facts.AppliedPart{Inputs: added(each.Changes[0].Diff)}
			}
			continue
		}
		for _, file := range each.Downloads {
			host.Programs[file.Name] = facts.Program{Checksum: file.Checksum, Version: file.Version}
			host.Owned[each.Name] = append(host.Owned[each.Name], "/usr/local/bin/"+file.Name)
		}
		for _, image := range each.Pulls {
			host.Images[artifact.FullName(image)] = true
		}
		for _, change := range each.Changes {
			path, _, wrongMode := strings.Cut(change.What, " has the mode 0644, not 0600")
			switch {
			case wrongMode:
				host.Files[path] = facts.File{Content: host.Files[path].Content, Mode: 0o600}
			case change.Action == step.Update && strings.HasPrefix(path, spec.StateDir) && host.Text(path) == "":
				host.Files[path] = facts.File{Content: []byte(added(change.Diff)), Mode: 0o644}
			case change.Action == step.Create && strings.HasPrefix(path, "/"):
				content := added(change.Diff)
				if content == "" && !strings.HasPrefix(path, spec.StateDir) {
					content = heading // all that a secret file holds by default
				}
				host.Files[path], host.Owned[each.Name] = facts.File{Content: []byte(content), Mode: 0o644}, append(host.Owned[each.Name], path)
			}
		}
	}
}

// fork is a world of its own with the same facts, which is far cheaper than making one.
func (w *world) fork(t *testing.T) *world {
	t.Helper()
	copied := &world{t: t, dir: t.TempDir(), inventory: w.inventory, etcd: slices.Clone(w.etcd)}
	err := errors.Join(os.CopyFS(copied.dir, os.DirFS(w.dir)),
		json.Unmarshal(must(json.Marshal(w.hosts)), &copied.hosts), json.Unmarshal(must(json.Marshal(w.api)), &copied.api))
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

func (w *world) edit(host, path, from, to string) {
	w.t.Helper()
	file := w.hosts[host].Files[path]
	contains(w.t, string(file.Content), from)
	w.hosts[host].Files[path] = facts.File{Content: []byte(strings.Replace(string(file.Content), from, to, 1)), Mode: file.Mode}
}

func label(each step.Step) string { return strings.TrimSpace(each.Host + " " + each.Name) }

// labels are the sorted "host step" of the steps that the test accepts.
func labels(plan step.Plan, accept func(step.Step) bool) (found []string) {
	for _, each := range plan {
		if accept(each) {
			found = append(found, label(each))
		}
	}
	slices.Sort(found)
	return found
}

func anyStep(step.Step) bool         { return true }
func changing(each step.Step) bool   { return len(each.Changes) > 0 && each.Name != "images" }
func restarting(each step.Step) bool { return each.Restarts != "" }

func named(name string) func(step.Step) bool {
	return func(each step.Step) bool { return each.Name == name }
}

// shown is a step's changes as text.
func shown(plan step.Plan, wanted string) string {
	var text strings.Builder
	for _, each := range plan {
		for _, change := range each.Changes {
			if label(each) == wanted {
				fmt.Fprintf(&text, "%s %s\n%s", change.Action, change.What, change.Diff)
			}
		}
	}
	return text.String()
}

// rehearse executes the plan with steps that do nothing, of which one fails, and returns those that started.
func rehearse(t *testing.T, plan step.Plan, failing string) (started step.Plan) {
	t.Helper()
	var mutex sync.Mutex
	plan = slices.Clone(plan)
	for i := range plan {
		plan[i].Run = func(_ context.Context, job *step.Job) error {
			mutex.Lock()
			defer mutex.Unlock()
			if started = append(started, *job.Step); label(*job.Step) == failing {
				return errors.New("failed")
			}
			return nil
		}
	}
	_, _ = run.Execute(t.Context(), plan, step.Env{Emit: func(event.Event) {}}, run.Options{Forks: 100, Stop: t.Context()})
	if !slices.Contains(labels(started, anyStep), failing) {
		t.Fatalf("%s never started", failing)
	}
	return started
}

// ids are the sorted "host id" of problems.
func ids(problems []*fail.Problem) (found []string) {
	for _, problem := range problems {
		found = append(found, strings.TrimSpace(problem.Host+" "+problem.ID))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// staticPod is a manifest whose one container has this tag, or no image, and these flags.
func staticPod(name, tag string, flags ...string) facts.File {
	container := corev1.Container{Name: name, Command: append([]string{name}, flags...)}
	if tag != "" {
		container.Image = "mirror:5000/" + name + ":" + tag
	}
	pod := corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem},
		Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
	}
	return facts.File{Content: render.YAML(render.Sparse(pod)), Mode: 0o600}
}

func v(text string) spec.Version { return must(spec.ParseVersion(text)) }
