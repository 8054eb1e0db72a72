package jinja

import (
	"crypto/rand"
	"crypto/sha512"
	"math/big"
	"math/bits"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var randomFilters = library{
	"random": takes("start step seed", func(c *call) any {
		source := newTwister(c.optional("seed", nil))
		end, isInt := py.Int(c.input)
		if !isInt {
			items := c.items(c.input)
			return items[source.below(len(items))]
		}
		start, step := asInt(c.optional("start", 0)), max(1, asInt(c.optional("step", 1)))
		return start + step*source.below((end-start+step-1)/step)
	}),
	"shuffle": takes("seed", func(c *call) any {
		source, items := newTwister(c.optional("seed", nil)), slices.Clone(c.items(c.input))
		for i := len(items) - 1; i > 0; i-- {
			j := source.below(i + 1)
			items[i], items[j] = items[j], items[i]
		}
		return py.NewList(items...)
	}),
}

// Seeded gives the numbers below a limit that Python draws from this seed.
func Seeded(seed string) func(limit int) int { return newTwister(seed).below }

const twisterSize = 624

// twister is MT19937, seeded as Python seeds it, so that random(seed=inventory_hostname) keeps the values
// that a cluster got from Ansible.
type twister struct {
	state [twisterSize]uint32
	index int
}

func newTwister(seed any) *twister {
	if seed == nil {
		seed = rand.Text()
	}
	number := new(big.Int)
	if text, isText := seed.(string); isText {
		sum := sha512.Sum512([]byte(text))
		number.SetBytes(append([]byte(text), sum[:]...))
	} else {
		number.SetInt64(int64(asInt(seed)))
	}
	bytes := reversed(number.Bytes())
	key := make([]uint32, max(1, (len(bytes)+3)/4))
	for i, b := range bytes {
		key[i/4] |= uint32(b) << (8 * (i % 4))
	}

	t := &twister{}
	spread := func(i int) uint32 { return t.state[i-1] ^ t.state[i-1]>>30 }
	t.state[0] = 19650218
	for i := 1; i < twisterSize; i++ {
		t.state[i] = 1812433253*spread(i) + uint32(i)
	}
	i := 1
	mix := func(factor, addend uint32) {
		t.state[i] = (t.state[i] ^ spread(i)*factor) + addend
		if i++; i == twisterSize {
			t.state[0], i = t.state[twisterSize-1], 1
		}
	}
	for round := range max(twisterSize, len(key)) {
		j := round % len(key)
		mix(1664525, key[j]+uint32(j))
	}
	for range twisterSize - 1 {
		mix(1566083941, -uint32(i))
	}
	t.state[0] = 1 << 31
	return t
}

func (t *twister) next() uint32 {
	i := t.index
	t.index = (i + 1) % twisterSize
	y := t.state[i]&(1<<31) | t.state[t.index]&^(1<<31)
	y = t.state[(i+397)%twisterSize] ^ y>>1 ^ (y&1)*0x9908b0df
	t.state[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// below draws as many bits as the limit has, until they are less than it.
func (t *twister) below(limit int) int {
	if limit <= 0 {
		panic(abort("there is nothing to choose from"))
	}
	size := bits.Len(uint(limit))
	for {
		drawn := 0
		for done := 0; done < size; done += 32 {
			drawn |= int(t.next()>>(32-min(32, size-done))) << done
		}
		if drawn < limit {
			return drawn
		}
	}
}
