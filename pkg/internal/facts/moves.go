package facts

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Move is a host's change of address.
type Move struct {
	Host     string
	From, To netip.Addr
}

// Moves are those that are carried out together.
type Moves []Move

// Mark is the content of spec.MoveMark.
func (m Moves) Mark() string {
	return strings.Join(lists.Map(m, func(move Move) string { return fmt.Sprintln(move.Host, move.From, move.To) }), "")
}

// Of finds a host's move.
func (m Moves) Of(name string) (Move, bool) {
	return lists.Find(m, func(move Move) bool { return move.Host == name })
}

// NotedMoves are those in the host's mark.
func (h *Host) NotedMoves() (moves Moves) {
	for line := range strings.Lines(h.Text(spec.MoveMark)) {
		words := append(strings.Fields(line), "", "", "")
		from, fromErr := netip.ParseAddr(words[1])
		to, toErr := netip.ParseAddr(words[2])
		if fromErr == nil && toErr == nil {
			moves = append(moves, Move{words[0], from, to})
		}
	}
	return moves
}

// Lacks reports whether the address is on none of the host's links.
func (n Network) Lacks(address netip.Addr) bool {
	_, has := n.LinkOf(address)
	return !has
}

// configuredAddress is the address that the host's kubelet or its member of etcd is set to use. It is invalid if neither names one.
func (h *Host) configuredAddress() netip.Addr {
	file, _ := h.KubeletFiles()
	ofKubelet, _, _ := strings.Cut(Flags(ParseFlagFile(h.Text(file)).Words())["node-ip"], ",")
	ofEtcd, _, _ := strings.Cut(h.EtcdFlags()["listen-peer-urls"], ",")
	for _, written := range []string{ofKubelet, spec.HostIn(ofEtcd)} {
		if address, err := netip.ParseAddr(written); err == nil && address.Is4() && !address.IsUnspecified() && !address.IsLoopback() {
			return address
		}
	}
	return netip.Addr{}
}

// FormerAddress is the address by which the cluster still knows a host, if that is not the wanted one or the host has lost it. It needs no API.
func (s *Site) FormerAddress(name string, wanted netip.Addr) (former netip.Addr, differs bool) {
	host := s.Hosts[name]
	if configured := host.configuredAddress(); configured.IsValid() && host.Lacks(configured) {
		return configured, true
	}
	if node := s.Node(name); node != nil && node.Address.IsValid() && node.Address != wanted {
		return node.Address, true
	}
	return netip.Addr{}, false
}
