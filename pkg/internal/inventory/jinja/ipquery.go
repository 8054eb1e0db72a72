package jinja

import (
	"encoding/hex"
	"math/big"
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// addressQueries are the words that ipaddr takes. As in Ansible, one that does not apply gives nil or false.
var addressQueries = withAliases(map[string]func(n network) any{
	"": func(n network) any {
		if n.bare {
			return n.Addr().String()
		}
		return n.String()
	},
	"address ip": func(n network) any {
		return when(!n.isBase() || n.hostBits() == 1 || n.version() == 6, n.Addr().String())
	},
	"address/prefix host/prefix hostnet gateway gw router": func(n network) any {
		if n.hostBits() > 1 && (n.isBase() || n.Addr() == n.last()) {
			return false
		}
		return n.String()
	},
	"host":                  func(n network) any { return when(!n.isBase() || n.hostBits() == 1, n.String()) },
	"ip/prefix":             func(n network) any { return when(n.hostBits() == 1 || n.hostBits() > 1 && !n.isBase(), n.String()) },
	"net":                   func(n network) any { return when(n.isBase(), n.String()) },
	"bool":                  func(network) any { return true },
	"cidr":                  func(n network) any { return n.String() },
	"broadcast":             func(n network) any { return when(n.hostBits() > 1, n.last().String()) },
	"hostmask wildcard":     func(n network) any { return n.hostmask().String() },
	"netmask":               func(n network) any { return n.netmask().String() },
	"network network_id":    func(n network) any { return n.first().String() },
	"subnet network/prefix": func(n network) any { return n.Masked().String() },
	"ip_netmask": func(n network) any {
		return when(n.hostBits() == 1 || n.hostBits() > 1 && !n.isBase(), n.Addr().String()+" "+n.netmask().String())
	},
	"network_netmask":  func(n network) any { return n.first().String() + " " + n.netmask().String() },
	"network_wildcard": func(n network) any { return n.first().String() + " " + n.hostmask().String() },
	"prefix":           func(n network) any { return n.Bits() },
	"version":          func(n network) any { return n.version() },
	"size":             func(n network) any { return bigValue(n.size()) },
	"private":          func(n network) any { return when(n.isPrivate(), n.written) },
	"public":           func(n network) any { return when(n.isPublic(), n.written) },
	"loopback lo":      func(n network) any { return when(n.Addr().IsLoopback(), n.written) },
	"link-local":       func(n network) any { return when(n.Addr().IsLinkLocalUnicast(), n.written) },
	"multicast":        func(n network) any { return when(n.Addr().IsMulticast(), n.written) },
	"unicast":          func(n network) any { return when(!n.Addr().IsMulticast(), n.written) },
	"first_usable":     usableQuery(func(_ network, first, _ netip.Addr) any { return first.String() }),
	"last_usable":      usableQuery(func(_ network, _, last netip.Addr) any { return last.String() }),
	"range_usable":     usableQuery(func(_ network, first, last netip.Addr) any { return first.String() + "-" + last.String() }),
	"next_usable":      usableQuery(func(n network, _, _ netip.Addr) any { return n.usableAt(n.Addr(), 1) }),
	"previous_usable":  usableQuery(func(n network, _, _ netip.Addr) any { return n.usableAt(n.Addr(), -1) }),
	"wrap":             wrapAddress,
	"size_usable": func(n network) any {
		if n.hostBits() <= 1 {
			return 2 * n.hostBits()
		}
		return bigValue(new(big.Int).Sub(n.size(), big.NewInt(2)))
	},
	"int": func(n network) any {
		if n.bare {
			return bigValue(toNumber(n.Addr()))
		}
		return toNumber(n.Addr()).String() + "/" + strconv.Itoa(n.Bits())
	},
	"type": func(n network) any {
		if n.isBase() {
			return "network"
		}
		return "address"
	},
	"ipv4 v4": func(n network) any {
		switch {
		case n.version() == 4:
			return n.written
		case n.Addr().Is4In6() && n.Bits() >= 96:
			return netip.PrefixFrom(n.Addr().Unmap(), n.Bits()-96).String()
		}
		return false
	},
	"ipv6 v6": func(n network) any {
		if n.version() == 6 {
			return n.written
		}
		return netip.PrefixFrom(netip.AddrFrom16(n.Addr().As16()), n.Bits()+96).String()
	},
	"revdns": func(n network) any {
		if n.version() == 4 {
			return strings.Join(reversed(strings.Split(n.Addr().String(), ".")), ".") + ".in-addr.arpa."
		}
		return strings.Join(reversed(strings.Split(hex.EncodeToString(n.Addr().AsSlice()), "")), ".") + ".ip6.arpa."
	},
})

func withAliases[T any](table map[string]T) map[string]T {
	byName := map[string]T{}
	for names, value := range table {
		for name := range strings.SplitSeq(names, " ") {
			byName[name] = value
		}
	}
	return byName
}

func usableQuery(answer func(n network, first, last netip.Addr) any) func(network) any {
	return func(n network) any {
		if n.bare {
			panic(abort("expected a network with a prefix length, but got an address"))
		}
		first, last := n.usable()
		return when(n.hostBits() > 0, answer(n, first, last))
	}
}

func wrapAddress(n network) any {
	switch {
	case n.version() == 4:
		return n.written
	case n.bare:
		return "[" + n.Addr().String() + "]"
	}
	return "[" + n.Addr().String() + "]/" + strconv.Itoa(n.Bits())
}

// queryAddress is the ipaddr filter. A version of 0 admits both.
func queryAddress(value any, query string, version int) any {
	if list, isList := value.(*py.List); isList {
		kept := py.NewList()
		for _, item := range list.Items {
			if answer := queryAddress(item, query, version); py.Truthy(answer) {
				kept.Items = append(kept.Items, answer)
			}
		}
		return kept
	}
	n, ok := parseNetwork(value)
	if !ok || version != 0 && n.version() != version {
		return false
	}
	if answer, known := addressQueries[query]; known {
		return answer(n)
	}
	if index, err := strconv.Atoi(query); err == nil {
		if n.hostBits() == 0 {
			return addressQueries[""](n)
		}
		if address := n.nth(index); address.IsValid() {
			return netip.PrefixFrom(address, n.Bits()).String()
		}
		return false
	}
	if within, ok := parseNetwork(query); ok {
		return when(within.holds(n), n.written)
	}
	panic(abort("the ipaddr query %q is not supported", query))
}
