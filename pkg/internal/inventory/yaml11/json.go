package yaml11

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// ParseJSON reads JSON, keeping the order and the lines of keys. Its error is an *Error.
func ParseJSON(text string) (any, []Duplicate, error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	value, err := r.value(0)
	if err == nil && strings.TrimSpace(text[r.offset:]) != "" {
		err = r.invalid()
	}
	return value, r.duplicates, err
}

type jsonReader struct {
	text         string
	decoder      *json.Decoder
	offset, line int
	duplicates   []Duplicate
}

func (r *jsonReader) invalid() error {
	return &Error{Line: r.line, Cause: "this is not valid JSON", Next: "Check the quotes, commas and brackets."}
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, r.invalid()
	}
	end := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end
	return token, nil
}

func (r *jsonReader) value(depth int) (any, error) {
	if depth > py.MaxDepth {
		return nil, tooDeep(r.line)
	}
	token, err := r.token()
	switch token {
	case json.Delim('{'):
		return r.object(depth)
	case json.Delim('['):
		return r.array(depth)
	}
	number, isNumber := token.(json.Number)
	if !isNumber {
		return token, err
	}
	if strings.ContainsAny(string(number), ".eE") {
		value, _ := number.Float64() // Too large a number is infinite, as in Python.
		return value, nil
	}
	if value, err := strconv.Atoi(string(number)); err == nil {
		return value, nil
	}
	return string(number), nil
}

func (r *jsonReader) array(depth int) (any, error) {
	list := py.NewList()
	for r.decoder.More() {
		item, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	_, err := r.token()
	return list, err
}

func (r *jsonReader) object(depth int) (any, error) {
	dict, lines := &py.Dict{}, map[any]int{}
	for r.decoder.More() {
		key, err := r.token()
		if err != nil {
			return nil, err
		}
		entry := py.Entry{Key: key, Line: r.line}
		if entry.Value, err = r.value(depth + 1); err != nil {
			return nil, err
		}
		if earlier, found := lines[key]; found {
			r.duplicates = append(r.duplicates, Duplicate{py.KeyText(key), entry.Line, earlier})
		}
		lines[key] = entry.Line
		dict.Put(entry)
	}
	_, err := r.token()
	// This is how ansible-inventory writes the two tags.
	if text, ok := dict.Or("__ansible_vault", nil).(string); ok {
		return Vaulted(text), err
	}
	if text, ok := dict.Or("__ansible_unsafe", nil).(string); ok {
		return Unsafe(text), err
	}
	return dict, err
}
