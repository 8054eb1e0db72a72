package vars

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// These types take a value in any of the forms that an inventory gives it.

// Text is any scalar, since YAML turns 8080 and true into other types.
type Text string

func (t *Text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(t))
	case '[', '{':
		return fmt.Errorf("%s is not a single value", data)
	case 'n':
		return nil
	}
	*t = Text(data)
	return nil
}

// Flag is a boolean in any of Ansible's spellings.
type Flag bool

func (f *Flag) UnmarshalJSON(data []byte) error {
	switch word := strings.ToLower(strings.Trim(string(data), `" `)); word {
	case "true", "yes", "on", "y", "1":
		*f = true
	case "false", "no", "off", "n", "0", "null", "":
		*f = false
	default:
		return fmt.Errorf("%s is neither true nor false", word)
	}
	return nil
}

// Number is a whole number, with or without quotes.
type Number int

func (n *Number) UnmarshalJSON(data []byte) error {
	value, err := strconv.Atoi(strings.Trim(string(data), `" `))
	*n = Number(value)
	return err
}

// Texts is a list, or one value that stands for a list of one.
type Texts []string

func (t *Texts) UnmarshalJSON(data []byte) error {
	var items []Text
	if data[0] != '[' {
		items = make([]Text, 1)
		if err := json.Unmarshal(data, &items[0]); err != nil || strings.HasPrefix(string(items[0]), "[") {
			return fmt.Errorf("%s is not a list", data)
		}
	} else if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	*t = nil
	for _, item := range items {
		if trimmed := strings.TrimSpace(string(item)); trimmed != "" {
			*t = append(*t, trimmed)
		}
	}
	return nil
}
