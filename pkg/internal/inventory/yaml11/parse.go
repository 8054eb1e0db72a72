// Package yaml11 reads YAML and JSON into Python values as Ansible's loader does: YAML 1.1 scalars, merge keys,
// the last of duplicate keys, and the tags !vault and !unsafe. Map keys keep their lines.
package yaml11

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// MaxValues bounds what aliases may add to one document.
const MaxValues = 5_000_000

// Vaulted is the still encrypted text of a !vault value.
type Vaulted string

// Unsafe is a string that must not be templated.
type Unsafe string

// Duplicate is a key that a map has twice.
type Duplicate struct {
	Key           string
	Line, Earlier int
}

// Parse reads one document. Its error is an *Error.
func Parse(text string) (any, []Duplicate, error) {
	value, duplicates, err := parse(text)
	// YAML refuses a tab on an empty line or before a comment, where nobody sees it. Within a block of text it
	// counts, so it goes only after a failure.
	if err != nil && idleTabs.MatchString(text) {
		return parse(idleTabs.ReplaceAllString(text, "$1"))
	}
	return value, duplicates, err
}

var idleTabs = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|$)`)

func parse(text string) (any, []Duplicate, error) {
	// JSON comes first since it is not quite YAML 1.1: 1e3 is a number, and tabs may indent.
	if json.Valid([]byte(text)) {
		return ParseJSON(text)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, syntaxError(text, err)
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, nil, &Error{Line: second.Line, Cause: "a second YAML document starts here", Next: "Remove this --- line: a file holds one document."}
	} else if !errors.Is(err, io.EOF) {
		return nil, nil, syntaxError(text, err)
	}
	b := builder{open: map[*yaml.Node]bool{}, anchored: map[anchor]built{}}
	value, err := b.build(document.Content[0], false)
	return value.value, b.duplicates, err
}

// built is a value with the size and height that it has once aliases are expanded.
type built struct {
	value        any
	size, height int
}

func (b *built) contain(child built) {
	b.size += child.size
	b.height = max(b.height, child.height+1)
}

type anchor struct {
	node   *yaml.Node
	unsafe bool
}

type builder struct {
	open       map[*yaml.Node]bool
	anchored   map[anchor]built
	aliased    int
	duplicates []Duplicate
}

func (b *builder) build(node *yaml.Node, unsafe bool) (out built, err error) {
	if node.Kind == yaml.AliasNode {
		return b.alias(node, unsafe)
	}
	if node.Anchor != "" {
		key := anchor{node, unsafe}
		b.open[node] = true
		defer func() { b.anchored[key], b.open[node] = out, false }()
	}
	unsafe = unsafe || node.Tag == "!unsafe"
	switch {
	case node.Kind == yaml.ScalarNode:
		out.size = 1 + len(node.Value)/64
		out.value, err = scalar(node, unsafe)
	case !slices.Contains([]string{"!!map", "!!seq", "!unsafe"}, node.Tag):
		err = unknownTag(node)
	case node.Kind == yaml.MappingNode:
		out, err = b.mapping(node, unsafe)
	default:
		out, err = b.sequence(node, unsafe)
	}
	if err == nil && out.height > py.MaxDepth {
		err = tooDeep(node.Line)
	}
	return out, err
}

func (b *builder) alias(node *yaml.Node, unsafe bool) (out built, err error) {
	if b.open[node.Alias] {
		return out, &Error{Line: node.Line, Cause: fmt.Sprintf("the alias *%s is inside the value that it names", node.Value), Next: "Move it out of that value."}
	}
	out, found := b.anchored[anchor{node.Alias, unsafe}]
	if !found {
		out, err = b.build(node.Alias, unsafe)
	}
	if b.aliased += out.size; b.aliased > MaxValues {
		return out, &Error{Line: node.Line, Limit: true, Cause: fmt.Sprintf("aliases expand to more than %d values", MaxValues), Next: "Set shared values on a group instead."}
	}
	return out, err
}

func (b *builder) sequence(node *yaml.Node, unsafe bool) (built, error) {
	list := py.NewList()
	out := built{value: list, size: 1}
	for _, child := range node.Content {
		item, err := b.build(child, unsafe)
		if err != nil {
			return out, err
		}
		list.Items = append(list.Items, item.value)
		out.contain(item)
	}
	return out, nil
}

func (b *builder) mapping(node *yaml.Node, unsafe bool) (built, error) {
	out := built{size: 1}
	own, merged := &py.Dict{}, &py.Dict{}
	lines := map[any]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := b.key(pair[0])
		if err != nil {
			return out, err
		}
		value, err := b.build(pair[1], unsafe)
		if err != nil {
			return out, err
		}
		out.contain(value)
		line := pair[0].Line
		if pair[0].Tag == "!!merge" {
			if !merge(merged, value.value) {
				return out, &Error{Line: line, Cause: "<< is given something that is not a map", Next: "Give it a map's alias, or a list of them."}
			}
			continue
		}
		if earlier, found := lines[key]; found {
			b.duplicates = append(b.duplicates, Duplicate{py.KeyText(key), line, earlier})
		}
		lines[key] = line
		own.Put(py.Entry{Key: key, Value: value.value, Line: line})
	}
	if out.value = own; merged.Len() > 0 {
		merged.Update(own)
		out.value = merged
	}
	return out, nil
}

func (b *builder) key(node *yaml.Node) (any, error) {
	key, err := b.build(node, false)
	switch value := key.value.(type) {
	case *py.Dict:
		return nil, &Error{Line: node.Line, Cause: templateAsMap, Next: quoteTemplates}
	case *py.List:
		return nil, &Error{Line: node.Line, Cause: "a list stands where a key belongs", Next: "Put quotes around a key that starts with [."}
	case Unsafe:
		return string(value), err
	}
	return key.value, err
}

// merge applies <<. Of several maps the first wins.
func merge(into *py.Dict, value any) bool {
	sources := []any{value}
	if list, ok := value.(*py.List); ok {
		sources = list.Items
	}
	for _, source := range slices.Backward(sources) {
		dict, ok := source.(*py.Dict)
		if !ok {
			return false
		}
		into.Update(dict)
	}
	return true
}

func scalar(node *yaml.Node, unsafe bool) (value any, err error) {
	switch {
	case node.Style == 0:
		value = Scalar(node.Value)
	case node.Style&yaml.TaggedStyle == 0:
		value = node.Value
	default:
		value, err = tagged(node)
	}
	if text, ok := value.(string); ok && unsafe {
		return Unsafe(text), err
	}
	return value, err
}

func tagged(node *yaml.Node) (any, error) {
	switch node.Tag {
	case "!vault", "!vault-encrypted":
		return Vaulted(node.Value), nil
	case "!!str", "!!python/unicode", "!!timestamp", "!unsafe":
		return node.Value, nil
	case "!!null":
		return nil, nil
	case "!!bool":
		if value, ok := Scalar(strings.ToLower(node.Value)).(bool); ok {
			return value, nil
		}
	case "!!int":
		if value, ok := Scalar(node.Value).(int); ok {
			return value, nil
		}
	case "!!float":
		if value, err := strconv.ParseFloat(node.Value, 64); err == nil {
			return value, nil
		}
	case "!!binary":
		if value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), "")); err == nil {
			return Unsafe(value), nil
		}
	default:
		return nil, unknownTag(node)
	}
	return nil, &Error{Line: node.Line, Cause: "the value does not fit its tag " + node.Tag, Next: "Correct the value, or remove the tag."}
}
