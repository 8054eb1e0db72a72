package py

import (
	"maps"
	"math"
	"slices"
)

// Entry is one pair of a Dict. Line is where the key was written, or 0.
type Entry struct {
	Key, Value any
	Line       int
}

// Dict is a map that keeps the order of insertion. The zero value is empty and a nil one can be read.
type Dict struct {
	entries []Entry
	index   map[any]int
}

// NewDict makes a Dict of alternating keys and values.
func NewDict(pairs ...any) *Dict {
	d := &Dict{}
	for i := 0; i+1 < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

// Len is the number of keys.
func (d *Dict) Len() int { return len(d.Entries()) }

// Entries gives the pairs in order. The caller must not change them.
func (d *Dict) Entries() []Entry {
	if d == nil {
		return nil
	}
	return d.entries
}

// Keys gives the keys in order.
func (d *Dict) Keys() []any {
	keys := make([]any, d.Len())
	for i, entry := range d.Entries() {
		keys[i] = entry.Key
	}
	return keys
}

// Get gives the value of a key.
func (d *Dict) Get(key any) (any, bool) {
	if d == nil {
		return nil, false
	}
	if i, found := d.index[hashKey(key)]; found {
		return d.entries[i].Value, true
	}
	return nil, false
}

// Or gives the value of a key, or fallback when there is none.
func (d *Dict) Or(key, fallback any) any {
	if value, found := d.Get(key); found {
		return value
	}
	return fallback
}

// Set stores a value. A key that is there already keeps its place.
func (d *Dict) Set(key, value any) { d.Put(Entry{Key: key, Value: value}) }

// Put is Set with a line.
func (d *Dict) Put(entry Entry) {
	key := hashKey(entry.Key)
	if i, found := d.index[key]; found {
		d.entries[i].Value, d.entries[i].Line = entry.Value, entry.Line
		return
	}
	if d.index == nil {
		d.index = map[any]int{}
	}
	d.index[key] = len(d.entries)
	d.entries = append(d.entries, entry)
}

// Update stores all pairs of other.
func (d *Dict) Update(other *Dict) {
	for _, entry := range other.Entries() {
		d.Put(entry)
	}
}

// Delete removes a key.
func (d *Dict) Delete(key any) {
	at, found := d.index[hashKey(key)]
	if !found {
		return
	}
	delete(d.index, hashKey(key))
	d.entries = slices.Delete(d.entries, at, at+1)
	for i := at; i < len(d.entries); i++ {
		d.index[hashKey(d.entries[i].Key)] = i
	}
}

// Clone makes a shallow copy.
func (d *Dict) Clone() *Dict {
	if d == nil {
		return &Dict{}
	}
	return &Dict{entries: slices.Clone(d.entries), index: maps.Clone(d.index)}
}

type containerKey string

// hashKey makes 1, 1.0 and True one key, as Python does.
func hashKey(key any) any {
	switch typed := key.(type) {
	case Verbatim:
		return string(typed)
	case bool:
		number, _ := Int(typed)
		return number
	case float64:
		if typed == math.Trunc(typed) && math.Abs(typed) < 1<<62 {
			return int(typed)
		}
	case *List, *Dict:
		return containerKey(Repr(key))
	}
	return key
}
