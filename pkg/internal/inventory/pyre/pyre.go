// Package pyre runs regular expressions that were written for Python's re. Those use look-around and back
// references, which Go's own package lacks.
package pyre

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// Flags change how a pattern matches.
type Flags int

// The first two are Python's flags; the others give re.match and re.fullmatch.
const (
	IgnoreCase Flags = 1 << iota
	Multiline
	AtStart
	Whole
)

const (
	matchTimeout = 2 * time.Second
	maxResult    = 64 << 20
)

// The library's own message would quote the text, which may be a secret.
var errTimeout = fmt.Errorf("the regular expression ran for more than %v", matchTimeout)

// Regexp is a compiled pattern.
type Regexp struct {
	re *regexp2.Regexp
	// names gives the numbers of named groups. The library would number those after all others.
	names map[string]int
}

type cacheKey struct {
	pattern string
	flags   Flags
}

var cache sync.Map

// Compile compiles a pattern, once for each process.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	if cached, found := cache.Load(cacheKey{pattern, flags}); found {
		return cached.(*Regexp), nil
	}
	translated, names := translate(pattern)
	if flags&(AtStart|Whole) != 0 {
		translated = `\A(?:` + translated + `)`
	}
	if flags&Whole != 0 {
		translated += `\z`
	}
	var options regexp2.RegexOptions
	if flags&IgnoreCase != 0 {
		options |= regexp2.IgnoreCase
	}
	if flags&Multiline != 0 {
		options |= regexp2.Multiline
	}
	re, err := regexp2.Compile(translated, options)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	compiled := &Regexp{re, names}
	cache.Store(cacheKey{pattern, flags}, compiled)
	return compiled, nil
}

// syntax finds the pieces that matter to translate: an escape, a class, a group's start, and {,n}.
var syntax = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?P=\w+\)|\(\??|\{,\d+\}`)

func translate(pattern string) (string, map[string]int) {
	names, groups := map[string]int{}, 0
	return syntax.ReplaceAllStringFunc(pattern, func(piece string) string {
		switch {
		case piece == `\Z`:
			return `\z`
		case piece == `\_`:
			return "_"
		case piece == "(":
			groups++
		case strings.HasPrefix(piece, "(?P<"):
			groups++
			names[piece[4:len(piece)-1]] = groups
			return "("
		case strings.HasPrefix(piece, "(?P="):
			return fmt.Sprintf(`(?:\%d)`, names[piece[4:len(piece)-1]])
		case piece[0] == '{':
			return "{0" + piece[1:]
		case piece[0] == '[':
			return strings.ReplaceAll(piece, `\_`, "_")
		}
		return piece
	}), names
}

// Match holds the whole match and then each group: a string, or nil for a group that took no part.
type Match []any

func groupsOf(match *regexp2.Match) Match {
	var groups Match
	for _, group := range match.Groups() {
		if len(group.Captures) == 0 {
			groups = append(groups, nil)
		} else {
			groups = append(groups, group.String())
		}
	}
	return groups
}

// each visits up to limit matches, or all if limit is 0.
func (r *Regexp) each(text []rune, limit int, visit func(*regexp2.Match) error) error {
	match, err := r.re.FindRunesMatch(text)
	for count := 1; match != nil && err == nil; count++ {
		if err := visit(match); err != nil || count == limit {
			return err
		}
		match, err = r.re.FindNextMatch(match)
	}
	if err != nil {
		return errTimeout
	}
	return nil
}

// Find gives the first match, or nil.
func (r *Regexp) Find(text string) (found Match, err error) {
	err = r.each([]rune(text), 1, func(match *regexp2.Match) error {
		found = groupsOf(match)
		return nil
	})
	return found, err
}

// FindAll gives every match.
func (r *Regexp) FindAll(text string) (found []Match, err error) {
	err = r.each([]rune(text), 0, func(match *regexp2.Match) error {
		found = append(found, groupsOf(match))
		return nil
	})
	return found, err
}

// Group gives the group of a match that has this name or number.
func (r *Regexp) Group(match Match, name string) (any, error) {
	number, err := strconv.Atoi(name)
	if named, found := r.names[name]; found {
		number, err = named, nil
	}
	if err != nil || number < 0 || number >= len(match) {
		return nil, fmt.Errorf("the regular expression has no group %s", name)
	}
	return match[number], nil
}

var reference = regexp.MustCompile(`(?s)\\g<\w+>|\\[1-9][0-9]?|\\.`)

// Replace is re.subn. A limit of 0 replaces all matches.
func (r *Regexp) Replace(text, replacement string, limit int) (result string, count int, err error) {
	var out strings.Builder
	runes, done := []rune(text), 0
	err = r.each(runes, limit, func(match *regexp2.Match) error {
		expanded, err := r.expand(replacement, groupsOf(match))
		out.WriteString(string(runes[done:match.Index]) + expanded)
		done = match.Index + match.Length
		if count++; out.Len() > maxResult {
			return errors.New("the result of the replacement is too large")
		}
		return err
	})
	return out.String() + string(runes[done:]), count, err
}

func (r *Regexp) expand(replacement string, match Match) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(replacement, func(piece string) string {
		name := piece[1:]
		if len(name) > 2 && name[0] == 'g' {
			name = name[2 : len(name)-1]
		} else if name[0] < '1' || name[0] > '9' {
			if text, ok := py.Unescape(piece); ok && name != `"` && name != "'" {
				return text
			}
			return piece
		}
		group, groupErr := r.Group(match, name)
		err = errors.Join(err, groupErr)
		text, _ := group.(string)
		return text
	})
	return expanded, err
}
