package containerd

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file changes a config.toml in place. Its comments and order stay, so that the plan's diff shows only what matters.

// statement is a table's header or a key with its value.
type statement struct {
	path     []string
	isHeader bool
	// start and end enclose its text, without a comment that follows it.
	start, end int
}

// editTOML rewrites the statements whose values differ in wanted, and adds the missing ones.
// Where that does not give wanted, as it may not with arrays of tables, the whole file is written anew.
func editTOML(written string, wanted map[string]any) string {
	has, all := readTOML(written), statements(written)
	text := written
	for _, each := range slices.Backward(all) {
		value, stays := valueAt(wanted, each.path)
		old, _ := valueAt(has, each.path)
		lineStart, lineEnd := strings.LastIndex(text[:each.start], "\n")+1, each.end+strings.Index(text[each.end:]+"\n", "\n")
		switch {
		case !stays:
			text = text[:lineStart] + strings.TrimPrefix(text[lineEnd:], "\n")
		case each.isHeader:
			text = text[:lineEnd] + newKeys(value, old, "\n"+text[lineStart:each.start]+"  ") + text[lineEnd:]
		case !reflect.DeepEqual(old, value):
			key, _, _ := strings.Cut(text[each.start:], "=")
			_, assigned, _ := strings.Cut(assignment("key", value), "=")
			text = text[:each.start] + key + "=" + assigned + text[each.end:]
		}
	}
	if added := newKeys(wanted, has, "\n"); added != "" {
		text = added[1:] + "\n" + text
	}
	if added := newTables(wanted, readTOML(text), nil); added != "" {
		text = strings.TrimSuffix(text, "\n") + "\n" + added
	}
	if !reflect.DeepEqual(readTOML(text), wanted) {
		return string(toTOML(wanted))
	}
	return text
}

// readTOML gives the values the types that they have in a Config's document.
func readTOML(text string) map[string]any {
	var tree map[string]any
	if toml.Unmarshal([]byte(text), &tree) != nil {
		return nil
	}
	return treeOf(render.JSON(tree))
}

func statements(text string) (all []statement) {
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node := parser.Expression()
		each := statement{isHeader: node.Kind != unstable.KeyValue, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
		for keys := node.Key(); keys.Next(); {
			each.path = append(each.path, string(keys.Node().Data))
			if each.isHeader {
				each.end = int(keys.Node().Raw.Offset)
				each.start = strings.LastIndex(text[:each.end], "[")
			}
		}
		if each.isHeader {
			table = each.path
		} else {
			each.path = slices.Concat(table, each.path)
		}
		all = append(all, each)
	}
	return all
}

func valueAt(tree any, path []string) (value any, found bool) {
	for _, key := range path {
		table, _ := tree.(map[string]any)
		if tree, found = table[key]; !found {
			return nil, false
		}
	}
	return tree, true
}

// newKeys returns the keys that only the wanted table has, each after the prefix. Tables inside it are left out.
func newKeys(wanted, has any, prefix string) (text string) {
	table, _ := wanted.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		_, isTable := table[key].(map[string]any)
		if _, had := valueAt(has, []string{key}); !had && !isTable {
			text += prefix + assignment(key, table[key])
		}
	}
	return text
}

// newTables returns a header and the missing keys for each table below path that has any.
func newTables(wanted map[string]any, has any, path []string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		table, isTable := wanted[key].(map[string]any)
		if !isTable {
			continue
		}
		old, had := valueAt(has, []string{key})
		below := append(slices.Clone(path), key)
		if keys := newKeys(table, old, "\n  "); keys != "" || !had && len(table) == 0 {
			text += "\n[" + strings.Join(lists.Map(below, quoteKey), ".") + "]" + keys + "\n"
		}
		text += newTables(table, old, below)
	}
	return text
}

func assignment(key string, value any) string {
	var text strings.Builder
	render.Check(toml.NewEncoder(&text).SetTablesInline(true).Encode(map[string]any{key: value}))
	return strings.TrimSuffix(text.String(), "\n")
}

func quoteKey(key string) string { return strings.TrimSuffix(assignment(key, 0), " = 0") }
