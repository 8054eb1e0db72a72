package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	bracketedHostPort = regexp.MustCompile(`^\[(.+)\]:([0-9]+)$`)
	hostPort          = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):([0-9]+)$`)
	hostRange         = regexp.MustCompile(`(?i)\[(?:[a-z]:[a-z]|[0-9]+:[0-9]+)(?::[0-9]+)?\]`)
	hexRange          = regexp.MustCompile(`(?i)\[[0-9a-f]+:[0-9a-f]+(?::[0-9]+)?\]`)
	hostLabel         = regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]*$`)

	errTooManyHosts = fmt.Errorf("it stands for more than %d hosts", maxHosts)
)

// isAddress reports whether text is a host's name or an IP address, where ranges may stand for parts.
func isAddress(text string) bool {
	if _, err := netip.ParseAddr(hexRange.ReplaceAllString(text, "1")); err == nil {
		return true
	}
	for label := range strings.SplitSeq(hostRange.ReplaceAllString(text, "a"), ".") {
		if !hostLabel.MatchString(label) || strings.HasSuffix(label, "-") || strings.HasSuffix(label, "_") {
			return false
		}
	}
	return true
}

// splitPort takes :port off an address. Anything else is a name as it stands.
func splitPort(text string) (name string, port int) {
	if !strings.Contains(text, ":") {
		return text, 0
	}
	for _, pattern := range []*regexp.Regexp{bracketedHostPort, hostPort} {
		if parts := pattern.FindStringSubmatch(text); parts != nil && isAddress(parts[1]) {
			if port, err := strconv.Atoi(parts[2]); err == nil {
				return parts[1], port
			}
		}
	}
	return text, 0
}

// expandRanges gives the names that a pattern such as node[01:10] stands for.
func expandRanges(pattern string) ([]string, error) {
	const maxNameLength = 1024
	if len(pattern) > maxNameLength {
		return nil, fmt.Errorf("it is longer than %d characters", maxNameLength)
	}
	names := []string{""}
	for {
		head, rest, found := strings.Cut(pattern, "[")
		steps := []string{""}
		if found {
			bounds, tail, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("its [ is never closed")
			}
			var err error
			if steps, err = rangeSteps(bounds); err != nil {
				return nil, err
			}
			pattern = tail
		}
		if len(names)*len(steps) > maxHosts {
			return nil, errTooManyHosts
		}
		longer := make([]string, 0, len(names)*len(steps))
		for _, name := range names {
			for _, step := range steps {
				longer = append(longer, name+head+step)
			}
		}
		if names = longer; !found {
			return names, nil
		}
	}
}

func rangeSteps(text string) ([]string, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) < 2 || len(bounds) > 3 || bounds[1] == "" {
		return nil, errors.New("a range is [begin:end] or [begin:end:step]")
	}
	begin, end, step, width := bounds[0], bounds[1], 1, 0
	if len(bounds) == 3 {
		var err error
		if step, err = strconv.Atoi(bounds[2]); err != nil || step < 1 {
			return nil, errors.New("the step of its range is not a positive number")
		}
	}
	if begin == "" {
		begin = "0"
	}
	if begin[0] == '0' && len(begin) > 1 {
		if width = len(begin); width != len(end) {
			return nil, errors.New("a range that begins with 0 needs an end of as many digits")
		}
	}
	first, last := strings.Index(letters, begin), strings.Index(letters, end)
	spell := func(i int) string { return letters[i : i+1] }
	if first < 0 || last < 0 {
		low, lowErr := strconv.ParseUint(begin, 10, 62)
		high, highErr := strconv.ParseUint(end, 10, 62)
		if lowErr != nil || highErr != nil {
			return nil, errors.New("a range goes from a number to a number, or from a letter to a letter")
		}
		first, last = int(low), int(high)
		spell = func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	} else if first > last {
		return nil, errors.New("its range ends before it begins")
	}
	if first > last {
		return nil, nil
	}
	count := (last-first)/step + 1
	if count > maxHosts {
		return nil, errTooManyHosts
	}
	steps := make([]string, count)
	for i := range steps {
		steps[i] = spell(first + i*step)
	}
	return steps, nil
}

// addHosts puts the hosts of a pattern into a group and gives them their variables.
func (l *loader) addHosts(pattern string, g *group, vars []*definition, at Position) {
	name, port := splitPort(pattern)
	names, err := expandRanges(name)
	if err != nil {
		id := "host-range"
		if errors.Is(err, errTooManyHosts) {
			id = "limit"
		}
		l.report(problem(id, at, "Write a range as in node[01:10] or node[a:f].", "cannot read the host %.100s: %v", pattern, err))
		return
	}
	if len(names) == 0 {
		l.warn(problem("host-range", at, "Put the lower number first.", "%s stands for no host", pattern))
	}
	for _, name := range names {
		if name == "" {
			l.report(problem("syntax", at, "Give the host a name.", "a host's name is empty"))
			return
		}
		if l.report(l.tree.addHost(name, port, g, at)) {
			return
		}
		for _, variable := range vars {
			l.tree.setHostVar(name, variable)
		}
	}
}
