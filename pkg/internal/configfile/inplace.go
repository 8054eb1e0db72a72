package configfile

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file changes a YAML document in place. Its comments, order and quoting stay, so that the plan's diff shows only what matters.

// editYAML makes the change from before to after in a document that means before.
func editYAML(document string, before, after any) string {
	var root yamlnode.Node
	if yamlnode.Unmarshal([]byte(document), &root) != nil || len(root.Content) == 0 || !canEdit(root.Content[0], true) {
		return string(render.YAML(after))
	}
	root.Content[0] = editNode(root.Content[0], decoded(before), decoded(after))
	var text bytes.Buffer
	encoder := yamlnode.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	// The library writes some comments where they break the document, as it does one on the key of a list that is now empty.
	if encoder.Encode(&root) != nil || !parses(text.Bytes(), &root) {
		return string(render.YAML(after))
	}
	return text.String()
}

// parses reports whether the text means what the node does.
func parses(text []byte, node *yamlnode.Node) bool {
	var written, meant any
	return yamlnode.Unmarshal(text, &written) == nil && node.Decode(&meant) == nil && reflect.DeepEqual(written, meant)
}

// canEdit is false where an edit in one place would show in another or nowhere, as with an alias or a key that is given twice.
// It is also false for JSON, which has no comments to keep.
func canEdit(node *yamlnode.Node, top bool) bool {
	if node.Kind == yamlnode.AliasNode || top && node.Style == yamlnode.FlowStyle {
		return false
	}
	for i := 0; node.Kind == yamlnode.MappingNode && i < len(node.Content); i += 2 {
		if key := node.Content[i].Value; key == "<<" || keyIndex(node, key) != i {
			return false
		}
	}
	return !slices.ContainsFunc(node.Content, func(inner *yamlnode.Node) bool { return !canEdit(inner, false) })
}

func decoded(value any) (tree any) {
	render.Check(kjson.Unmarshal(render.JSON(value), &tree))
	return tree
}

func editNode(node *yamlnode.Node, before, after any) *yamlnode.Node {
	if reflect.DeepEqual(before, after) {
		return node
	}
	oldFields, wasMap := before.(map[string]any)
	newFields, isMap := after.(map[string]any)
	oldItems, wasList := before.([]any)
	newItems, isList := after.([]any)
	switch {
	case wasMap && isMap && node.Kind == yamlnode.MappingNode && len(node.Content) > 0:
		editFields(node, oldFields, newFields)
		return node
	case wasList && isList && len(node.Content) == len(oldItems) && len(oldItems) > 0:
		editItems(node, oldItems, newItems)
		return node
	}
	replacement := newNode(after)
	replacement.HeadComment, replacement.FootComment = node.HeadComment, node.FootComment
	if replacement.Kind == yamlnode.ScalarNode {
		replacement.LineComment = node.LineComment
	}
	return replacement
}

func editFields(node *yamlnode.Node, before, after map[string]any) {
	for key := range before {
		if _, stays := after[key]; !stays && keyIndex(node, key) >= 0 {
			i := keyIndex(node, key)
			node.Content = slices.Delete(node.Content, i, i+2)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		old, had := before[key]
		if i := keyIndex(node, key); i >= 0 {
			node.Content[i+1] = editNode(node.Content[i+1], old, after[key])
		} else if !had || !reflect.DeepEqual(old, after[key]) {
			node.Content = append(node.Content, newNode(key), newNode(after[key]))
		}
	}
}

// editItems keeps each item that stays, wherever it moves to. Any other is taken for a change of the one that had its place.
func editItems(node *yamlnode.Node, before, after []any) {
	unused, items := slices.Clone(node.Content), make([]*yamlnode.Node, len(after))
	for i, item := range after {
		for j, old := range before {
			if items[i] == nil && unused[j] != nil && reflect.DeepEqual(old, item) {
				items[i], unused[j] = unused[j], nil
			}
		}
	}
	for i, item := range after {
		switch {
		case items[i] != nil:
		case i < len(unused) && unused[i] != nil:
			items[i] = editNode(unused[i], before[i], item)
		default:
			items[i] = newNode(item)
		}
	}
	node.Content = items
}

func keyIndex(node *yamlnode.Node, key string) int {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// newNode is written by Kubernetes' own library, which quotes what Kubernetes would misread, such as "yes".
func newNode(value any) *yamlnode.Node {
	var root yamlnode.Node
	render.Check(yamlnode.Unmarshal(render.YAML(value), &root))
	return root.Content[0]
}
