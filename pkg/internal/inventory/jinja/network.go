package jinja

import (
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// network is an address with a prefix length, as Python's netaddr sees it.
type network struct {
	netip.Prefix
	// bare is set when no prefix length was written.
	bare bool
	// written is the text that it came from.
	written string
}

func parseNetwork(value any) (network, bool) {
	if !is[string](value) && !is[int](value) || !py.Truthy(value) {
		return network{}, false
	}
	n := network{written: py.Str(value)}
	host, length, hasLength := strings.Cut(n.written, "/")
	address, err := netip.ParseAddr(host)
	number, isNumber := new(big.Int).SetString(host, 10)
	if isNumber {
		if address = fromNumber(number, 32); !address.IsValid() {
			address = fromNumber(number, 128)
		}
	} else if err != nil || address.Zone() != "" {
		return n, false
	}
	bits := address.BitLen()
	if hasLength {
		bits = prefixLength(length)
	}
	n.Prefix, n.bare = netip.PrefixFrom(address, bits), !hasLength
	if isNumber {
		n.written = n.String()
	}
	return n, n.IsValid()
}

// prefixLength reads a length or a netmask, and gives -1 for anything else.
func prefixLength(text string) int {
	if bits, err := strconv.Atoi(text); err == nil {
		return bits
	}
	if mask, err := netip.ParseAddr(text); err == nil {
		if ones, size := net.IPMask(mask.AsSlice()).Size(); size > 0 {
			return ones
		}
	}
	return -1
}

func toNumber(address netip.Addr) *big.Int { return new(big.Int).SetBytes(address.AsSlice()) }

// fromNumber gives the zero address for a number out of range.
func fromNumber(number *big.Int, bits int) netip.Addr {
	if number.Sign() < 0 || number.BitLen() > bits {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(number.FillBytes(make([]byte, bits/8)))
	return address
}

func offset(address netip.Addr, by *big.Int) netip.Addr {
	return fromNumber(new(big.Int).Add(toNumber(address), by), address.BitLen())
}

func powerOfTwo(exponent int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(exponent)) }

func bigValue(number *big.Int) any {
	if number.IsInt64() {
		return int(number.Int64())
	}
	return number.String()
}

func (n network) hostBits() int     { return n.Addr().BitLen() - n.Bits() }
func (n network) size() *big.Int    { return powerOfTwo(n.hostBits()) }
func (n network) first() netip.Addr { return n.Masked().Addr() }
func (n network) last() netip.Addr  { return n.nth(-1) }

// isBase reports whether the address is the one that names a network of several.
func (n network) isBase() bool { return n.hostBits() > 0 && n.Addr() == n.first() }

func (n network) holds(other network) bool {
	return n.Bits() <= other.Bits() && n.Contains(other.Addr())
}

// nth counts from the end if index is negative, and gives the zero address outside the network.
func (n network) nth(index int) netip.Addr {
	by := big.NewInt(int64(index))
	if index < 0 {
		by.Add(by, n.size())
	}
	if address := offset(n.first(), by); n.Contains(address) {
		return address
	}
	return netip.Addr{}
}

func (n network) hostmask() netip.Addr {
	return fromNumber(new(big.Int).Sub(n.size(), big.NewInt(1)), n.Addr().BitLen())
}

func (n network) netmask() netip.Addr {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(n.Bits(), n.Addr().BitLen()))
	return mask
}

func (n network) usable() (first, last netip.Addr) {
	if n.hostBits() <= 1 {
		return n.first(), n.last()
	}
	return n.nth(1), n.nth(-2)
}

// usableAt gives the address so far from another, or nil if hosts cannot have it.
func (n network) usableAt(from netip.Addr, by int) any {
	first, last := n.usable()
	address := offset(from, big.NewInt(int64(by)))
	return when(n.hostBits() > 0 && !address.Less(first) && !last.Less(address), address.String())
}

func (n network) version() int {
	if n.Addr().Is4() {
		return 4
	}
	return 6
}

var privateRanges = []string{
	"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "239.0.0.0/8",
	"fc00::/7", "fe80::/10", "fec0::/10",
}

func (n network) isPrivate() bool {
	for _, private := range privateRanges {
		if (network{Prefix: netip.MustParsePrefix(private)}).holds(n) {
			return true
		}
	}
	return false
}

func (n network) isPublic() bool {
	address := n.Addr()
	host := network{Prefix: netip.PrefixFrom(address, address.BitLen())}
	number := toNumber(address)
	isHostmask := number.And(number, new(big.Int).Add(number, big.NewInt(1))).Sign() == 0
	return !address.IsMulticast() && !address.IsLoopback() && !host.isPrivate() && !isHostmask && prefixLength(address.String()) < 0
}

func when(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}
