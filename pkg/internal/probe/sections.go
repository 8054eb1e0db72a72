package probe

import "strings"

// sections are the probe's lines by heading.
type sections map[string][]string

func splitSections(text string) sections {
	seen, heading := sections{}, ""
	for line := range strings.SplitSeq(text, "\n") {
		if name, found := strings.CutPrefix(line, "@"); found {
			heading = name
		} else if line != "" {
			seen[heading] = append(seen[heading], line)
		}
	}
	return seen
}

// pairs splits each line of a section into its first word and the rest.
func (s sections) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for _, line := range s[name] {
		key, value, _ := strings.Cut(line, " ")
		pairs[key] = value
	}
	return pairs
}

func (s sections) set(name string) map[string]bool {
	set := map[string]bool{}
	for _, line := range s[name] {
		set[line] = true
	}
	return set
}

func (s sections) quoted(name string) (lines []string) {
	for _, line := range s[name] {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
