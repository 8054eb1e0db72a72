package facts

import (
	"strings"

	"github.com/google/shlex"
)

// FlagFile is a systemd environment file whose variables hold the kubelet's flags, as kubespray and kubeadm write it.
type FlagFile struct {
	Flags []PlacedFlag
	// Values gives the offset at which each variable's value begins.
	Values map[string]int
}

// PlacedFlag is a flag, and the offsets in the file between which it stands with its value.
type PlacedFlag struct {
	Name       string
	Words      []string
	Start, End int
}

// ParseFlagFile follows systemd: a line that starts with # or ; is a comment, and a value goes on over lines within quotes or after a backslash.
func ParseFlagFile(text string) FlagFile {
	file := FlagFile{Values: map[string]int{}}
	for at := 0; at < len(text); {
		line, _, _ := strings.Cut(text[at:], "\n")
		name, _, assigns := strings.Cut(line, "=")
		if variable := strings.TrimSpace(name); !assigns || strings.IndexAny(variable, "#;") == 0 {
			at += len(line) + 1
			continue
		}
		start, end := valueAt(text, at+len(name)+1)
		file.Values[strings.TrimSpace(name)] = start
		file.Flags = append(file.Flags, flagsBetween(text, start, end)...)
		at = end + 1
	}
	return file
}

// valueAt gives the offsets of a value, without its quotes.
func valueAt(text string, start int) (int, int) {
	closing := byte('\n')
	if strings.IndexAny(text[start:], `"'`) == 0 {
		closing = text[start]
		start++
	}
	end := start
	for ; end < len(text) && text[end] != closing; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return start, min(end, len(text))
}

func flagsBetween(text string, start, end int) (flags []PlacedFlag) {
	// A continued line counts as a space. The replacement is as long, so that the offsets hold.
	value := strings.NewReplacer("\\\r\n", "   ", "\\\n", "  ").Replace(text[start:end])
	at := 0
	for word := range strings.FieldsSeq(value) {
		at += strings.Index(value[at:], word) + len(word)
		if name, isFlag := strings.CutPrefix(word, "-"); isFlag {
			name, _, _ = strings.Cut(strings.TrimPrefix(name, "-"), "=")
			flags = append(flags, PlacedFlag{Name: name, Start: start + at - len(word)})
		}
		// A word with no dash is the value of the flag before it.
		if last := len(flags) - 1; last >= 0 {
			flags[last].Words, flags[last].End = append(flags[last].Words, word), start+at
		}
	}
	return flags
}

// Words are all the flags as the kubelet gets them.
func (f FlagFile) Words() (words []string) {
	for _, flag := range f.Flags {
		words = append(words, flag.Words...)
	}
	return words
}

// CommandIn gives the words of a systemd unit's last ExecStart.
func CommandIn(unit string) (words []string) {
	for line := range strings.Lines(strings.ReplaceAll(unit, "\\\n", " ")) {
		if command, found := strings.CutPrefix(line, "ExecStart="); found {
			words, _ = shlex.Split(command) // systemd would not start a unit with an unclosed quote
		}
	}
	return words
}
