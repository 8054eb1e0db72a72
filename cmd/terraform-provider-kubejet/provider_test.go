package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubejet/kubejet/test/contract"
)

var update = flag.Bool("update", false, "add to the recorded contract")

func TestContract(t *testing.T) {
	served, err := providerserver.NewProtocol6(kubejetProvider{})().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil || len(served.Diagnostics) > 0 {
		t.Fatal(err, served.Diagnostics)
	}
	var offered []string
	var add func(path string, attributes []*tfprotov6.SchemaAttribute)
	add = func(path string, attributes []*tfprotov6.SchemaAttribute) {
		for _, each := range attributes {
			if each.NestedType != nil {
				add(path+"."+each.Name, each.NestedType.Attributes)
			} else {
				offered = append(offered, path+"."+each.Name+" "+strings.ReplaceAll(each.Type.String(), "tftypes.", ""))
			}
		}
	}
	add("provider", served.Provider.Block.Attributes)
	add("kubejet_cluster", served.ResourceSchemas["kubejet_cluster"].Block.Attributes)
	add("kubejet_kubeconfig", served.EphemeralResourceSchemas["kubejet_kubeconfig"].Block.Attributes)
	if err := contract.Keep("testdata/contract.txt", offered, *update); err != nil {
		t.Error(err)
	}
}

func TestTheCommandDoesNotLinkTheFramework(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../kubejet").Output()
	if err != nil || !strings.Contains(string(linked), "pkg/cli\n") || strings.Contains(string(linked), "terraform") {
		t.Errorf("%v: it links\n%s", err, linked)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	members := []tftypes.Value{
		tftypes.NewValue(tftypes.Number, big.NewFloat(3000000000)), tftypes.NewValue(tftypes.Number, 0.5), tftypes.NewValue(tftypes.String, "1.30"),
		tftypes.NewValue(tftypes.Bool, false), tftypes.NewValue(tftypes.String, tftypes.UnknownValue),
	}
	var kind tftypes.Tuple
	for _, each := range members {
		kind.ElementTypes = append(kind.ElementTypes, each.Type())
	}
	var got json.RawMessage
	if err := decode(tftypes.NewValue(kind, members), &got); err != nil || string(got) != `[3000000000,0.5,"1.30",false,null]` {
		t.Errorf("got %s, %v", got, err)
	}
}

// inlineRunner has hosts on a loopback port that refuses connections.
func inlineRunner(t *testing.T, variables string) runner {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return runner{settings{SecretVariables: []byte(`{"mirror_password": "hunter2", "ansible_password": "hunter3"}`)}, inputs{Variables: []byte(variables), Hosts: map[string]host{
		"cp1": {Address: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, User: "admin", Roles: []string{"control_plane", "worker"}},
	}}, nil}
}

func TestInspect(t *testing.T) {
	r := inlineRunner(t, `{"kubejet_mirrors": [{"host": "mirror.example", "username": "robot", "password": "{{ mirror_password }}"}]}`)
	found, err := r.inspect(t.Context())
	if got := fmt.Sprintf("%s %s", found.hosts["cp1"].Groups, found.hosts["cp1"].Variables["ansible_user"]); err != nil || found.objections != nil || got != `[etcd kube_control_plane kube_node] "admin"` {
		t.Fatalf("got %s, %v, %v", got, found.objections, err)
	}
	if kept := string(marshal(found.hosts)); strings.Contains(kept, "hunter") || strings.Contains(kept, "password") {
		t.Errorf("the state would have %s", kept)
	}
	if again, _ := r.inspect(t.Context()); again.hash != found.hash {
		t.Errorf("the hash went from %s to %s", found.hash, again.hash)
	}
	r.Variables = []byte(`{"kube_proxy_mode": "magic"}`)
	if other, _ := r.inspect(t.Context()); other.hash == found.hash || !strings.HasPrefix(other.objections.Error(), "variables:2: kube_proxy_mode") {
		t.Errorf("got %s and %v", other.hash, other.objections)
	}
}

func TestASecretIsKeptOutOfVariables(t *testing.T) {
	for _, variables := range []string{
		`{"ansible_become_password": 12345}`, `{"kubejet_mirrors": [{"host": "a.example", "password": "word"}]}`, `{"https_proxy": "http://me:word@proxy.example"}`,
	} {
		if _, err := inlineRunner(t, variables).inspect(t.Context()); err == nil || !strings.Contains(err.Error(), "has a secret in") {
			t.Errorf("%s gave %v", variables, err)
		}
	}
}

func TestTheTimeoutEndsTheWaitForNewHosts(t *testing.T) {
	work := change{runner: inlineRunner(t, "null")}
	work.TimeoutSec = 1
	ctx, cancel := work.bounded(t.Context())
	defer cancel()
	if err := work.settle(ctx); err == nil || !strings.HasPrefix(err.Error(), "the timeout_sec of 1 ran out") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyBlankHostsThatAnswerMeanGone(t *testing.T) {
	blank := nodeStatus{State: "NotJoined", Reachable: true}
	for what, status := range map[string]clusterStatus{
		"gone":                   {Nodes: []nodeStatus{blank, blank}},
		"a host is off":          {Nodes: []nodeStatus{blank, {State: "Unknown"}}},
		"a worker still has its": {Nodes: []nodeStatus{blank, {State: "Unknown", Reachable: true}}},
		"installed":              {Installed: true, Nodes: []nodeStatus{blank}},
	} {
		if status.isGone() != (what == "gone") {
			t.Error(what)
		}
	}
}

func TestThePlanNamesEachRemoval(t *testing.T) {
	prior := observed{ID: "cluster-1", Nodes: map[string]node{"cp1": {}, "w1": {}, "w2": {}}}
	for want, hosts := range map[string]roster{
		"": {"cp1": {}, "w1": {}, "w2": {}, "w3": {}}, "This removes w1, w2 from cluster-1": {"cp1": {}}, "The hosts of cluster-1 are known only at apply": nil,
	} {
		if got := removals(prior, hosts).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDestroyAndTheKubeconfigNeedNoBundle(t *testing.T) {
	r := inlineRunner(t, "{}")
	r.Bundle = filepath.Join(t.TempDir(), "gone.tar")
	if _, err := r.inspect(t.Context()); !problemsOf(err).have("bundle-unreadable") {
		t.Errorf("an apply has to miss the bundle, and got %v", err)
	}
	r.inputs = r.withoutBundles()
	if found, err := r.inspect(t.Context()); err != nil || len(found.hosts) == 0 {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestAnInventoryMayBeWrittenLater(t *testing.T) {
	in := inputs{Inventory: filepath.Join(t.TempDir(), "made.ini")}
	if !in.unwritten() || (inputs{}).unwritten() || (inputs{Inventory: t.TempDir()}).unwritten() {
		t.Error("only a path with nothing at it waits for the apply")
	}
}
