// Package vars reads a host's variables as typed values. Untyped values end here.
package vars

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

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Reader gives one host's variables as typed values. It collects problems and goes on, so that all are reported at once.
type Reader struct {
	Host     *inventory.Host
	Problems []*fail.Problem
	// Broken names the variables that have a problem already, so that a second one about their zero value is left out.
	Broken map[string]bool
	// Hide is given each secret that is read, so that it shows in no output.
	Hide func(secrets ...string)

	catalogue catalogue.Checksums
}

// NewReader returns a reader for the host. site is the site's catalogue, which supplies the checksums that no variable gives.
func NewReader(host *inventory.Host, site catalogue.Checksums, hide func(secrets ...string)) *Reader {
	return &Reader{Host: host, Broken: map[string]bool{}, Hide: hide, catalogue: site}
}

// On is a new reader for another host, or for the same one with other facts.
func (r *Reader) On(host *inventory.Host) *Reader { return NewReader(host, r.catalogue, r.Hide) }

// Quiet is a new reader for the same host. Its problems are not added to this one's.
func (r *Reader) Quiet() *Reader { return r.On(r.Host) }

// The forms that names are checked against.
var (
	DNSName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)
	Word    = regexp.MustCompile(`^[\w.-]+$`)
)

// Err joins the problems so far.
func (r *Reader) Err() error { return fail.Join(r.Problems) }

func (r *Reader) Where(name string) string {
	if position, defined := r.Host.Origin(name); defined {
		return position.String()
	}
	return ""
}

func (r *Reader) Defined(name string) bool { return r.Where(name) != "" }

// IfDefined is the name if the inventory sets the variable, and otherwise "", which reads as unset.
func (r *Reader) IfDefined(name string) string {
	if !r.Defined(name) {
		return ""
	}
	return name
}

// Invalid records a problem with a variable's value, at most once per variable. The message is the name followed by cause.
func (r *Reader) Invalid(name, cause, next string) {
	if r.Broken[name] {
		return
	}
	r.Broken[name] = true
	r.Problems = append(r.Problems, &fail.Problem{Kind: fail.Usage, ID: "variable-invalid", Where: r.Where(name), Cause: name + " " + cause, Next: next, Variable: name})
}

func (r *Reader) Value(name string) any {
	value, _, err := r.Host.Get(name)
	if err != nil && !r.Broken[name] {
		r.Broken[name] = true
		for _, found := range fail.List(fail.Default(fail.Usage, err)) {
			problem := *found
			problem.Variable = name
			r.Problems = append(r.Problems, &problem)
		}
	}
	return value
}

// First is the name of the first of these variables that the inventory defines, or else the last.
func (r *Reader) First(names ...string) string {
	i := slices.IndexFunc(names, r.Defined)
	if i < 0 {
		i = len(names) - 1
	}
	return names[i]
}

// Decode fills a typed value, and leaves it alone when the variable is unset or empty.
func (r *Reader) Decode(name, shape string, into any) {
	value := r.Value(name)
	// Kubespray's own default for some lists is an empty map.
	if entries, isMap := value.(map[string]any); value == nil || value == "" || isMap && len(entries) == 0 {
		return
	}
	// Fast path: most settings are plain text, and a large inventory has millions of them.
	if written, isText := value.(string); isText {
		if target, wantsText := into.(*Text); wantsText {
			*target = Text(written)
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
		r.Invalid(name, "is not "+shape, "Write it as "+shape+".")
	}
}

// Secret is text exactly as written, which then shows in no output.
func (r *Reader) Secret(name string) string {
	var value Text
	r.Decode(name, "a single value", &value)
	r.Hide(string(value))
	return string(value)
}

func (r *Reader) Text(name string) string {
	var value Text
	r.Decode(name, "a single value", &value)
	return r.OneLine(name, strings.TrimSpace(string(value)))
}

// Lines are those of a block of text that are not empty, without their indentation.
func (r *Reader) Lines(name string) (lines []string) {
	var value Text
	r.Decode(name, "text", &value)
	for line := range strings.Lines(strings.ReplaceAll(string(value), "\t", " ")) {
		if line = r.OneLine(name, strings.TrimSpace(line)); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// OneLine refuses a value with a line break or other control character, so that it cannot inject lines into a generated file.
func (r *Reader) OneLine(name, value string) string {
	if strings.ContainsFunc(value, unicode.IsControl) {
		r.Invalid(name, "holds a line break or another control character", "Write each value on one line.")
		return ""
	}
	return value
}

func (r *Reader) Flag(name string) bool {
	var value Flag
	r.Decode(name, "true or false", &value)
	return bool(value)
}

func (r *Reader) List(name string) []string {
	var value Texts
	r.Decode(name, "a list", &value)
	for i := range value {
		value[i] = r.OneLine(name, value[i])
	}
	return value
}

func (r *Reader) Table(name string) map[string]string {
	var entries map[string]Text
	r.Decode(name, "a map of names to single values", &entries)
	table := map[string]string{}
	for key, value := range entries {
		table[r.OneLine(name, key)] = r.OneLine(name, string(value))
	}
	return table
}

// Object is a map that is passed on as it is.
func (r *Reader) Object(name string) json.RawMessage {
	var entries map[string]json.RawMessage
	if r.Decode(name, "a map", &entries); len(entries) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(entries) // it has just been decoded
	return encoded
}

// Number is 0 for an unset variable.
func (r *Reader) Number(name string, least, most int) int {
	written := r.Text(name)
	if written == "" {
		return 0
	}
	value, err := strconv.Atoi(written)
	if err != nil || value < least || value > most {
		r.Invalid(name, fmt.Sprintf("is %q", written), fmt.Sprintf("Write a whole number from %d to %d.", least, most))
		return 0
	}
	return value
}

func (r *Reader) Port(name string) int { return r.Number(name, 1, 65535) }

func (r *Reader) Choice(name string, allowed ...string) string {
	value := r.Text(name)
	if !slices.Contains(allowed, value) {
		r.Invalid(name, fmt.Sprintf("is %q", value), "Use one of: "+strings.Join(allowed, ", ")+".")
	}
	return value
}

func (r *Reader) Matching(name string, pattern *regexp.Regexp, example string) string {
	value := r.Text(name)
	if !pattern.MatchString(value) {
		r.Invalid(name, fmt.Sprintf("is %q", value), "Write it like "+example+".")
	}
	return value
}

// plainPath matches an absolute path that needs no quoting in a unit file.
var plainPath = regexp.MustCompile(`^(/[\w.+@-]+)+/?$`)

func (r *Reader) Path(name string) string {
	written := r.Matching(name, plainPath, "/opt/example, with no blanks or special characters")
	if plainPath.MatchString(written) && path.Clean(written) == "/" {
		r.Invalid(name, fmt.Sprintf("is %q, which is the root folder", written), "Write it like /opt/example.")
	}
	return path.Clean(written)
}

// Address reads an IPv4 address. It returns the zero netip.Addr for an unset variable.
func (r *Reader) Address(name string) netip.Addr {
	written := r.Text(name)
	address, err := netip.ParseAddr(written)
	if written != "" && (err != nil || !address.Is4()) {
		r.Invalid(name, fmt.Sprintf("is %q, which is not an IPv4 address", written), "Write it like 192.0.2.10.")
		return netip.Addr{}
	}
	return address
}

func (r *Reader) Prefix(name string) netip.Prefix {
	written := r.Text(name)
	prefix, err := netip.ParsePrefix(written)
	if err != nil || !prefix.Addr().Is4() {
		r.Invalid(name, fmt.Sprintf("is %q, which is not an IPv4 range", written), "Write it like 10.233.0.0/18.")
		return netip.Prefix{}
	}
	return prefix.Masked()
}

func (r *Reader) Prefix6(name string) netip.Prefix {
	written := r.Text(name)
	prefix, err := netip.ParsePrefix(written)
	if err != nil || !prefix.Addr().Is6() {
		r.Invalid(name, fmt.Sprintf("is %q, which is not an IPv6 range", written), "Write it like fd00:10:233::/112.")
		return netip.Prefix{}
	}
	return prefix.Masked()
}

// CheckRanges refuses a variable in which one of these is neither a CIDR nor a first and a last address with a dash between.
func (r *Reader) CheckRanges(name string, ranges ...string) {
	for _, written := range ranges {
		from, to, _ := strings.Cut(written, "-")
		first, _ := netip.ParseAddr(strings.TrimSpace(from))
		last, _ := netip.ParseAddr(strings.TrimSpace(to))
		isSpan := first.IsValid() && first.BitLen() == last.BitLen() && first.Compare(last) <= 0
		if _, err := netip.ParsePrefix(written); err != nil && !isSpan {
			r.Invalid(name, fmt.Sprintf("has %q, which is not a range of addresses", written), "Write it like 192.0.2.0/24, or give its first and its last address in full.")
		}
	}
}

func (r *Reader) Version(name string) spec.Version {
	version, err := spec.ParseVersion(r.Text(name))
	if err != nil {
		r.Invalid(name, "is wrong: "+err.Error(), "Write the version with three numbers, like 1.2.3.")
	}
	return version
}

// URL reads an http or https URL, and marks its password as a secret. It returns "" for an unset variable.
func (r *Reader) URL(name string) string { return r.AsURL(name, r.Text(name)) }

func (r *Reader) AsURL(name, written string) string {
	parsed, err := url.Parse(written)
	if written != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		r.Invalid(name, "is not an http or https URL", "Write it like https://mirror.example/path, with any special character of a password as %XX.")
		return ""
	}
	if password, has := parsed.User.Password(); has {
		_, encoded, _ := strings.Cut(parsed.User.String(), ":")
		r.Hide(password, encoded)
	}
	return written
}

// Duration takes a bare number as seconds.
func (r *Reader) Duration(name string) time.Duration {
	written := r.Text(name)
	if seconds, err := strconv.Atoi(written); err == nil {
		return time.Duration(seconds) * time.Second
	}
	duration, err := time.ParseDuration(written)
	if err != nil {
		r.Invalid(name, fmt.Sprintf("is %q", written), "Write it like 360s or 10m.")
	}
	return duration
}

func (r *Reader) Quantity(name string) string {
	written := r.Text(name)
	if _, err := resource.ParseQuantity(written); err != nil {
		r.Invalid(name, fmt.Sprintf("is %q", written), "Write it like 500m or 256Mi.")
	}
	return written
}

// Words is text that may be folded over several lines.
func (r *Reader) Words(name string) string {
	var value Text
	r.Decode(name, "a single value", &value)
	return strings.ReplaceAll(string(value), "\n", " ")
}

// Within reads an address pool, which defaults to pods and must lie inside that range. kube-proxy would treat addresses outside it as external.
func (r *Reader) Within(name string, pods netip.Prefix) netip.Prefix {
	if r.Text(name) == "" {
		return pods
	}
	read := r.Prefix
	if pods.Addr().Is6() {
		read = r.Prefix6
	}
	pool := read(name)
	if pool.IsValid() && (!pods.Contains(pool.Addr()) || pool.Bits() < pods.Bits()) {
		r.Invalid(name, fmt.Sprintf("is %s, which is not inside the pods' range %s", pool, pods), "Use that range or a part of it.")
	}
	return pool
}
