package jinja

import (
	"math/big"
	"net/netip"
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var addressFilters = library{
	"ipaddr":              addressFilter(0),
	"ipv4":                addressFilter(4),
	"ipv6":                addressFilter(6),
	"ipsubnet":            takes("query index", subnet),
	"next_nth_usable":     nthUsable(1),
	"previous_nth_usable": nthUsable(-1),
	"network_in_network":  takes("test", func(c *call) any { return asNetwork(c.input).holds(asNetwork(c.required("test"))) }),
	"network_in_usable": takes("test", func(c *call) any {
		first, last := asNetwork(c.input).usable()
		inner := asNetwork(c.required("test"))
		return !inner.first().Less(first) && !last.Less(inner.last())
	}),
	"ipwrap": takes("", func(c *call) any {
		return must(py.Map(c.solid(c.input), func(value any) (any, error) {
			if n, ok := parseNetwork(value); ok {
				return wrapAddress(n), nil
			}
			return value, nil
		}))
	}),
	"ipmath": takes("amount", func(c *call) any {
		address := offset(asNetwork(c.input).Addr(), big.NewInt(int64(c.wholeNumber("amount"))))
		if !address.IsValid() {
			panic(abort("the result of ipmath is not an address"))
		}
		return address.String()
	}),
	"nthhost": takes("query", func(c *call) any {
		if n, ok := parseNetwork(need(c.input)); ok {
			if address := n.subnet().nth(c.wholeNumber("query")); address.IsValid() {
				return address.String()
			}
		}
		return false
	}),
}

var addressTests = library{
	"ip":           addressTest(func(network) bool { return true }, false),
	"ipv4":         addressTest(func(n network) bool { return n.version() == 4 }, false),
	"ipv6":         addressTest(func(n network) bool { return n.version() == 6 }, false),
	"ip_address":   addressTest(func(network) bool { return true }, true),
	"ipv4_address": addressTest(func(n network) bool { return n.version() == 4 }, true),
	"ipv6_address": addressTest(func(n network) bool { return n.version() == 6 }, true),
	"loopback":     addressTest(func(n network) bool { return n.Addr().IsLoopback() }, true),
	"in_network":   takes("network", func(c *call) any { return inNetwork(c.input, c.required("network")) }),
	"subnet_of":    takes("network", func(c *call) any { return inNetwork(c.input, c.required("network")) }),
	"supernet_of":  takes("network", func(c *call) any { return inNetwork(c.required("network"), c.input) }),
	"in_any_network": takes("networks", func(c *call) any {
		return slices.ContainsFunc(c.items(c.required("networks")), func(outer any) bool { return inNetwork(c.input, outer) })
	}),
}

func addressFilter(version int) function {
	return takes("query", func(c *call) any {
		// An earlier ipaddr in the chain has refused the value, as ipaddr('net') does with 10.233.0.1/18.
		if c.input == nil {
			panic(abort("ipaddr got an empty value, not an address or a network"))
		}
		return queryAddress(c.solid(c.input), c.text(c.optional("query", "")), version)
	})
}

// strictNetwork follows Python's ipaddress, on which the tests rest: a network has no host bits set.
func strictNetwork(value any) (network, bool) {
	n, ok := parseNetwork(need(value))
	return n, ok && n.Addr() == n.first()
}

func addressTest(test func(network) bool, bareOnly bool) function {
	return takes("", func(c *call) any {
		n, ok := strictNetwork(c.input)
		return ok && (n.bare || !bareOnly) && test(n)
	})
}

func inNetwork(value, within any) bool {
	inner, innerOK := strictNetwork(value)
	outer, outerOK := strictNetwork(within)
	return innerOK && outerOK && outer.holds(inner)
}

func asNetwork(value any) network {
	n, ok := parseNetwork(need(value))
	if !ok {
		panic(abort("expected an IP address or network, but got %q", py.Str(value)))
	}
	return n
}

func (n network) subnet() network { return network{Prefix: n.Masked()} }

// wholeNumber takes digits in a string too, as these filters do.
func (c *call) wholeNumber(name string) int {
	number, err := strconv.Atoi(c.text(c.required(name)))
	if err != nil {
		panic(abort("the %s is not a whole number", name))
	}
	return number
}

func nthUsable(direction int) function {
	return takes("offset", func(c *call) any {
		n, ok := parseNetwork(need(c.input))
		if !ok {
			return false
		}
		return n.usableAt(n.Addr(), direction*asInt(c.required("offset")))
	})
}

func subnet(c *call) any {
	n, ok := parseNetwork(need(c.input))
	if !ok {
		return false
	}
	n = n.subnet()
	query, width := c.text(c.optional("query", "")), n.Addr().BitLen()
	bits, err := strconv.Atoi(query)
	switch {
	case query == "":
		return n.String()
	case err != nil:
		return subnetRank(n, asNetwork(query))
	case bits < 0 || bits > width:
		return false
	case n.hostBits() == 0:
		return supernet(c, n, bits)
	case bits < n.Bits():
		panic(abort("a /%d does not fit into %s", bits, n))
	case c.optional("index", nil) == nil:
		return powerOfTwo(bits - n.Bits()).String()
	}
	index := big.NewInt(int64(c.wholeNumber("index")))
	if index.Sign() < 0 {
		index.Add(index, powerOfTwo(bits-n.Bits()))
	}
	if address := offset(n.first(), index.Lsh(index, uint(width-bits))); n.Contains(address) {
		return netip.PrefixFrom(address, bits).String()
	}
	return false
}

// supernet picks among the networks around an address, from the one of that length to the smallest.
func supernet(c *call, host network, bits int) any {
	index := 0
	if c.optional("index", nil) != nil {
		index = c.wholeNumber("index")
	}
	length := bits + index
	if index < 0 {
		length = host.Bits() + index
	}
	if length < bits || length >= host.Bits() {
		return false
	}
	return netip.PrefixFrom(host.Addr(), length).Masked().String()
}

// subnetRank counts from 1 among the networks of inner's size.
func subnetRank(inner, outer network) string {
	if !outer.holds(inner) {
		panic(abort("%s is not within %s", inner, outer))
	}
	rank := new(big.Int).Sub(toNumber(inner.first()), toNumber(outer.first()))
	return rank.Add(rank.Rsh(rank, uint(inner.hostBits())), big.NewInt(1)).String()
}
