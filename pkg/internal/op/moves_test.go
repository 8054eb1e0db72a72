package op

import (
	"net/netip"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// renumber gives a host another address on its link and in the inventory.
func (w *world) renumber(name, written string) {
	address := netip.MustParseAddr(written)
	w.hosts[name].Addresses[0].Prefix, w.hosts[name].DefaultAddress = netip.PrefixFrom(address, 24), address
	w.write("host_vars/"+name+".yml", "ansible_host: "+written+"\n")
}

func (w *world) moves() (found string, refusals []string) {
	seen := w.survey()
	moves := findMoves(seen)
	findings := preflight.Moves(must(everyMemberAsRunning(w.command(), seen)), moves)
	return moves.Mark(), lists.Map(findings.Refusals, func(p *fail.Problem) string { return p.Host + " " + p.ID })
}

func TestWhatCountsAsAMove(t *testing.T) {
	healthy := running(t, 3, 2, "")
	mark := func(w *world, text string) { w.hosts["cp1"].Files[spec.MoveMark] = facts.File{Content: []byte(text)} }
	for name, test := range map[string]struct {
		plant    func(*world)
		moves    string
		refusals []string
	}{
		"nothing":                       {func(*world) {}, "", nil},
		"another address for SSH alone": {func(w *world) { w.write("host_vars/w1.yml", "ansible_host: 198.51.100.1\n") }, "", nil},
		"another default route":         {func(w *world) { w.hosts["w1"].DefaultAddress = netip.MustParseAddr("198.51.100.1") }, "", nil},
		"a worker":                      {func(w *world) { w.renumber("w1", "192.0.2.121") }, "w1 192.0.2.21 192.0.2.121\n", nil},
		"with the API down":             {func(w *world) { w.renumber("cp1", "192.0.2.111"); w.api = nil }, "cp1 192.0.2.11 192.0.2.111\n", nil},
		"an ip that the host lacks":     {func(w *world) { w.write("host_vars/w1.yml", "ip: 192.0.2.99\n") }, "w1 192.0.2.21 192.0.2.99\n", []string{"w1 address-changed"}},
		"an ip that was not changed": {func(w *world) { w.renumber("w1", "192.0.2.121"); w.write("host_vars/w1.yml", "ip: 192.0.2.21\n") },
			"w1 192.0.2.21 192.0.2.21\n", []string{"w1 address-changed"}},
		"another machine": {func(w *world) { w.renumber("w1", "192.0.2.121"); w.hosts["w1"].MachineID = "new" }, "w1 192.0.2.21 192.0.2.121\n", []string{"w1 not-the-same-host"}},
		"a swap": {func(w *world) { w.renumber("w1", "192.0.2.22"); w.renumber("w2", "192.0.2.21") },
			"w1 192.0.2.21 192.0.2.22\nw2 192.0.2.22 192.0.2.21\n", []string{"w1 old-address-in-use", "w2 old-address-in-use"}},
		"one that was interrupted":             {func(w *world) { mark(w, "w1 192.0.2.7 192.0.2.21\n") }, "w1 192.0.2.7 192.0.2.21\n", nil},
		"a mark whose old address is a node's": {func(w *world) { mark(w, "w1 192.0.2.22 192.0.2.21\n") }, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := healthy.fork(t)
			test.plant(w)
			moves, refusals := w.moves()
			same(t, "moves", moves, test.moves)
			same(t, "refusals", refusals, test.refusals)
		})
	}
}
