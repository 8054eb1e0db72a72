package resolve

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// exposed gathers the addresses at which Services take traffic from outside, for the hosts' firewalls.
func (r *reader) exposed(network spec.Network) (exposed spec.Exposed) {
	const name = "kubejet_external_ranges"
	var addresses netipx.IPSetBuilder
	for _, written := range r.List(name) {
		if span := parseRange(written); span.IsValid() {
			addresses.AddRange(span)
		} else {
			r.Invalid(name, fmt.Sprintf("lists %q", written), "Write each like 192.0.2.10, 192.0.2.0/28 or 192.0.2.10-192.0.2.19.")
		}
	}
	// Errors in these variables are reported with the add-on or the network, and must not keep a node from joining.
	quiet, others := r.Quiet(), slices.Clone(network.Advertised)
	if quiet.Flag("metallb_enabled") {
		var config metalLBConfig
		quiet.Decode("metallb_config", "a map", &config)
		for _, pool := range config.Pools {
			others = append(others, pool.Ranges...)
		}
		if quiet.Flag("metallb_speaker_enabled") {
			exposed.SpeakerPort = quiet.Port("metallb_memberlist_port")
		}
	}
	for _, written := range others {
		addresses.AddRange(parseRange(written))
	}
	set, _ := addresses.IPSet() // it leaves out the ranges that are not valid
	exposed.Ranges = set.Prefixes()
	return exposed
}

// parseRange reads an address, a prefix, or a first and a last address with a dash between them. Anything else gives an invalid range.
func parseRange(written string) netipx.IPRange {
	written = strings.ReplaceAll(written, " ", "")
	if prefix, err := netip.ParsePrefix(written); err == nil {
		return netipx.RangeOfPrefix(prefix)
	}
	if !strings.Contains(written, "-") {
		written += "-" + written
	}
	span, _ := netipx.ParseIPRange(written)
	return span
}
