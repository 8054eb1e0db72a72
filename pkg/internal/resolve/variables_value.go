package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// off is the canonical form of false, zero and all that is empty.
const off = ""

// canonical is the same text for all spellings of a value.
func canonical(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return off
	case bool:
		return canonicalText(strconv.FormatBool(value))
	case string:
		return canonicalText(strings.TrimSpace(value))
	case float64:
		return canonicalText(strconv.FormatFloat(value, 'f', -1, 64))
	case []any:
		for _, item := range value {
			parts = append(parts, strconv.Quote(canonical(item)))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, key+":"+strconv.Quote(canonical(value[key])))
		}
	default:
		return canonicalText(fmt.Sprint(value))
	}
	return strings.Join(parts, ",")
}

func canonicalText(written string) string {
	switch strings.ToLower(written) {
	case "", "false", "no", "off", "n", "0":
		return off
	case "true", "yes", "on", "y", "1":
		return "true"
	}
	switch first := written[0]; {
	case first == '[' || first == '{':
		// -e and INI files give a list or a map as its text.
		var parsed any
		if yaml.Unmarshal([]byte(written), &parsed) == nil {
			if _, stillText := parsed.(string); !stillText {
				return canonical(parsed)
			}
		}
	case first == '/' && len(written) > 1:
		return strings.TrimSuffix(written, "/")
	case first == 'v' && len(written) > 1 && isDigit(written[1]):
		return written[1:]
	case isDigit(first):
		if duration, err := time.ParseDuration(written); err == nil && duration == 0 {
			return off
		} else if err == nil {
			return duration.String()
		}
	}
	return written
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isAmong reports whether a host's value is one of the table's accepted ones.
func isAmong(host *inventory.Host, value any, accepted []any) bool {
	have := canonical(value)
	return slices.ContainsFunc(accepted, func(want any) bool {
		if name := templateName(want); name != "" {
			evaluated, _, err := host.Get(name)
			return err == nil && canonical(evaluated) == have
		}
		return canonical(want) == have
	})
}

// templateName is the private variable that evaluates an accepted value, or "" if the value holds no template.
func templateName(value any) string {
	switch value.(type) {
	case string, []any:
		if written := fmt.Sprint(value); strings.Contains(written, "{{") {
			return "_kubejet_accepted " + written
		}
	}
	return ""
}

// acceptedTemplates returns the accepted values that are templates, as variables to add to the defaults, so that each is evaluated with a host's
// own variables.
func acceptedTemplates() map[string]any {
	templates := map[string]any{}
	for _, rule := range spec.Variables().Rules {
		for _, values := range rule.Accepts {
			for _, value := range values {
				if name := templateName(value); name != "" {
					templates[name] = value
				}
			}
		}
	}
	return templates
}
