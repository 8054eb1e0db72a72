package resolve

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// reader gives one host's variables as typed values. It collects problems and goes on, so that all are reported at once.
type reader struct {
	inv      *Inventory
	host     *inventory.Host
	problems []*fail.Problem
	// broken names the variables that have a problem already, so that a second one about their zero value is left out.
	broken map[string]bool
}

func (inv *Inventory) reader(host *inventory.Host) *reader {
	return &reader{inv: inv, host: host, broken: map[string]bool{}}
}

// common reads the settings of the whole cluster, which are the first control plane's.
func (inv *Inventory) common() *reader { return inv.reader(inv.source.Host(inv.names[0])) }

func (r *reader) err() error { return fail.Join(r.problems) }

func (r *reader) where(name string) string {
	if position, defined := r.host.Origin(name); defined {
		return position.String()
	}
	return ""
}

func (r *reader) defined(name string) bool { return r.where(name) != "" }

// invalid reports a variable's value. The cause reads on from the variable's name.
func (r *reader) invalid(name, cause, next string) {
	if r.broken[name] {
		return
	}
	r.broken[name] = true
	r.problems = append(r.problems, &fail.Problem{Kind: fail.Usage, ID: "variable-invalid", Where: r.where(name), Cause: name + " " + cause, Next: next, Variable: name})
}

func (r *reader) value(name string) any {
	value, _, err := r.host.Get(name)
	if err != nil && !r.broken[name] {
		r.broken[name] = true
		for _, found := range fail.List(fail.Default(fail.Usage, err)) {
			problem := *found
			problem.Variable = name
			r.problems = append(r.problems, &problem)
		}
	}
	return value
}

// first is the name of the first of these variables that the inventory defines, or else the last.
func (r *reader) first(names ...string) string {
	i := slices.IndexFunc(names, r.defined)
	if i < 0 {
		i = len(names) - 1
	}
	return names[i]
}

// decode fills a typed value, and leaves it alone when the variable is unset or empty.
func (r *reader) decode(name, shape string, into any) {
	value := r.value(name)
	// Kubespray's own default for some lists is an empty map.
	if entries, isMap := value.(map[string]any); value == nil || value == "" || isMap && len(entries) == 0 {
		return
	}
	// Most settings are plain text, and a large inventory has millions of them.
	if written, isText := value.(string); isText {
		if target, wantsText := into.(*text); wantsText {
			*target = text(written)
			return
		}
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	// -e and INI files give a list or a map as its text.
	if written, isText := value.(string); err != nil && isText {
		err = yaml.Unmarshal([]byte(written), into)
	}
	if err != nil {
		r.invalid(name, "is not "+shape, "Write it as "+shape+".")
	}
}

// secret is text exactly as written, which then shows in no output.
func (r *reader) secret(name string) string {
	var value text
	r.decode(name, "a single value", &value)
	r.inv.hide(string(value))
	return string(value)
}

func (r *reader) text(name string) string {
	var value text
	r.decode(name, "a single value", &value)
	return r.oneLine(name, strings.TrimSpace(string(value)))
}

// lines are those of a block of text that are not empty, without their indentation.
func (r *reader) lines(name string) (lines []string) {
	var value text
	r.decode(name, "text", &value)
	for line := range strings.Lines(strings.ReplaceAll(string(value), "\t", " ")) {
		if line = r.oneLine(name, strings.TrimSpace(line)); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// oneLine keeps a value from starting a line of its own in any file that is written from it.
func (r *reader) oneLine(name, value string) string {
	if strings.ContainsFunc(value, unicode.IsControl) {
		r.invalid(name, "holds a line break or another control character", "Write each value on one line.")
		return ""
	}
	return value
}

func (r *reader) flag(name string) bool {
	var value flag
	r.decode(name, "true or false", &value)
	return bool(value)
}

func (r *reader) list(name string) []string {
	var value texts
	r.decode(name, "a list", &value)
	for i := range value {
		value[i] = r.oneLine(name, value[i])
	}
	return value
}

func (r *reader) table(name string) map[string]string {
	var entries map[string]text
	r.decode(name, "a map of names to single values", &entries)
	table := map[string]string{}
	for key, value := range entries {
		table[r.oneLine(name, key)] = r.oneLine(name, string(value))
	}
	return table
}

// object is a map that is passed on as it is.
func (r *reader) object(name string) json.RawMessage {
	var entries map[string]json.RawMessage
	if r.decode(name, "a map", &entries); len(entries) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(entries) // it has just been decoded
	return encoded
}

// number is 0 for an unset variable.
func (r *reader) number(name string, least, most int) int {
	written := r.text(name)
	if written == "" {
		return 0
	}
	value, err := strconv.Atoi(written)
	if err != nil || value < least || value > most {
		r.invalid(name, fmt.Sprintf("is %q", written), fmt.Sprintf("Write a whole number from %d to %d.", least, most))
		return 0
	}
	return value
}

func (r *reader) port(name string) int { return r.number(name, 1, 65535) }

func (r *reader) choice(name string, allowed ...string) string {
	value := r.text(name)
	if !slices.Contains(allowed, value) {
		r.invalid(name, fmt.Sprintf("is %q", value), "Use one of: "+strings.Join(allowed, ", ")+".")
	}
	return value
}

func (r *reader) matching(name string, pattern *regexp.Regexp, example string) string {
	value := r.text(name)
	if !pattern.MatchString(value) {
		r.invalid(name, fmt.Sprintf("is %q", value), "Write it like "+example+".")
	}
	return value
}

// plainPath allows only what needs no quoting in a unit file, and no folder so short that deleting in it is dangerous.
var plainPath = regexp.MustCompile(`^(/[\w.+@-]+)+/?$`)

func (r *reader) path(name string) string {
	return path.Clean(r.matching(name, plainPath, "/opt/example, with no blanks or special characters"))
}

// address is invalid for an unset variable.
func (r *reader) address(name string) netip.Addr {
	written := r.text(name)
	address, err := netip.ParseAddr(written)
	if written != "" && (err != nil || !address.Is4()) {
		r.invalid(name, fmt.Sprintf("is %q, which is not an IPv4 address", written), "Write it like 192.0.2.10.")
		return netip.Addr{}
	}
	return address
}

func (r *reader) prefix(name string) netip.Prefix {
	written := r.text(name)
	prefix, err := netip.ParsePrefix(written)
	if err != nil || !prefix.Addr().Is4() {
		r.invalid(name, fmt.Sprintf("is %q, which is not an IPv4 range", written), "Write it like 10.233.0.0/18.")
		return netip.Prefix{}
	}
	return prefix.Masked()
}

func (r *reader) prefix6(name string) netip.Prefix {
	written := r.text(name)
	prefix, err := netip.ParsePrefix(written)
	if err != nil || !prefix.Addr().Is6() {
		r.invalid(name, fmt.Sprintf("is %q, which is not an IPv6 range", written), "Write it like fd00:10:233::/112.")
		return netip.Prefix{}
	}
	return prefix.Masked()
}

func (r *reader) version(name string) spec.Version {
	version, err := spec.ParseVersion(r.text(name))
	if err != nil {
		r.invalid(name, "is wrong: "+err.Error(), "Write all three numbers.")
	}
	return version
}

// url hides the password in a URL. It is "" for an unset variable.
func (r *reader) url(name string) string { return r.asURL(name, r.text(name)) }

func (r *reader) asURL(name, written string) string {
	parsed, err := url.Parse(written)
	if written != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		r.invalid(name, "is not an http or https URL", "Write it like https://mirror.example/path, with any special character of a password as %XX.")
		return ""
	}
	if password, has := parsed.User.Password(); has {
		_, encoded, _ := strings.Cut(parsed.User.String(), ":")
		r.inv.hide(password, encoded)
	}
	return written
}

// duration takes a bare number as seconds.
func (r *reader) duration(name string) time.Duration {
	written := r.text(name)
	if seconds, err := strconv.Atoi(written); err == nil {
		return time.Duration(seconds) * time.Second
	}
	duration, err := time.ParseDuration(written)
	if err != nil {
		r.invalid(name, fmt.Sprintf("is %q", written), "Write it like 360s or 10m.")
	}
	return duration
}

func (r *reader) quantity(name string) string {
	written := r.text(name)
	if _, err := resource.ParseQuantity(written); err != nil {
		r.invalid(name, fmt.Sprintf("is %q", written), "Write it like 500m or 256Mi.")
	}
	return written
}

// words is text that may be folded over several lines.
func (r *reader) words(name string) string {
	var value text
	r.decode(name, "a single value", &value)
	return strings.ReplaceAll(string(value), "\n", " ")
}
