package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// onText declares a function of the input as a string.
func onText[T any](convert func(string) T) function {
	return takes("", func(c *call) any { return convert(c.text(c.input)) })
}

func allRunes(test func(rune) bool) function {
	return onText(func(text string) bool { return text != "" && strings.TrimLeftFunc(text, test) == "" })
}

func withText[T any](combine func(text, other string) T) function {
	return takes("other", func(c *call) any { return combine(asString(c.input), asString(c.required("other"))) })
}

var stringMethods = library{
	"lower":      onText(strings.ToLower),
	"upper":      onText(strings.ToUpper),
	"capitalize": onText(capitalize),
	"title":      onText(func(text string) string { return title(text, func(r rune) bool { return !unicode.IsLetter(r) }) }),
	"strip":      strip(strings.TrimFunc),
	"lstrip":     strip(strings.TrimLeftFunc),
	"rstrip":     strip(strings.TrimRightFunc),
	"split":      takes("sep maxsplit", func(c *call) any { return py.Strings(split(c, asString(c.input), false)) }),
	"rsplit":     takes("sep maxsplit", rsplit),
	"splitlines": onText(func(text string) any { return py.Strings(splitLines(text)) }),
	"startswith": affix(strings.HasPrefix),
	"endswith":   affix(strings.HasSuffix),
	"replace":    takes("old new count", replace),
	"format":     takes("* **", braceFormat),
	"isdigit":    allRunes(unicode.IsDigit),
	"isdecimal":  allRunes(unicode.IsDigit),
	"isnumeric":  allRunes(unicode.IsNumber),
	"isalpha":    allRunes(unicode.IsLetter),
	"isspace":    allRunes(unicode.IsSpace),
	"isalnum":    allRunes(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
	"islower":    onText(isLower),
	"isupper":    onText(isUpper),
	"count":      withText(strings.Count),
	"find":       withText(func(text, part string) int { return runeIndex(text, strings.Index(text, part)) }),
	"rfind":      withText(func(text, part string) int { return runeIndex(text, strings.LastIndex(text, part)) }),
	"ljust":      justify('<'),
	"rjust":      justify('>'),
	"encode":     onUTF8(func(text string) string { return text }),

	"removeprefix": withText(strings.TrimPrefix),
	"removesuffix": withText(strings.TrimSuffix),
	"index": withText(func(text, part string) int {
		if !strings.Contains(text, part) {
			panic(abort("the text to look for is not in the string"))
		}
		return runeIndex(text, strings.Index(text, part))
	}),
	"partition": withText(func(text, separator string) any {
		if before, after, found := strings.Cut(text, separator); found {
			return py.NewTuple(before, separator, after)
		}
		return py.NewTuple(text, "", "")
	}),
	"rpartition": withText(func(text, separator string) any {
		if i := strings.LastIndex(text, separator); i >= 0 {
			return py.NewTuple(text[:i], separator, text[i+len(separator):])
		}
		return py.NewTuple("", "", text)
	}),
	"zfill": takes("width", func(c *call) any { return pad(asString(c.input), asInt(c.required("width")), "0", '=') }),
	"join": takes("items", func(c *call) any {
		texts := mapped(c.items(c.required("items")), func(item any) any { return asString(item) })
		return c.join(texts.Items, asString(c.input))
	}),
}

func isLower(text string) bool { return text == strings.ToLower(text) && text != strings.ToUpper(text) }
func isUpper(text string) bool { return text == strings.ToUpper(text) && text != strings.ToLower(text) }

func runeIndex(text string, byteIndex int) int {
	if byteIndex < 0 {
		return -1
	}
	return utf8.RuneCountInString(text[:byteIndex])
}

func capitalize(text string) string { return title(text, func(rune) bool { return false }) }

func title(text string, endsWord func(rune) bool) string {
	start := true
	return strings.Map(func(r rune) rune {
		first := start
		if start = endsWord(r); first {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, text)
}

func strip(trim func(string, func(rune) bool) string) function {
	return takes("chars", func(c *call) any {
		if chars := c.optional("chars", nil); chars != nil {
			return trim(c.text(c.input), func(r rune) bool { return strings.ContainsRune(asString(chars), r) })
		}
		return trim(c.text(c.input), unicode.IsSpace)
	})
}

func affix(has func(text, affix string) bool) function {
	return takes("affix", func(c *call) any {
		choices := []any{c.required("affix")}
		if list, ok := choices[0].(*py.List); ok {
			choices = list.Items
		}
		return slices.ContainsFunc(choices, func(choice any) bool { return has(asString(c.input), asString(choice)) })
	})
}

func justify(align byte) function {
	return takes("width fill", func(c *call) any {
		return pad(asString(c.input), asInt(c.required("width")), asString(c.optional("fill", " ")), align)
	})
}

func replace(c *call) any {
	text, old, replacement := c.text(c.input), c.text(c.required("old")), c.text(c.required("new"))
	checkGrowth(strings.Count(text, old), len(replacement))
	count := -1
	if limit := c.optional("count", nil); limit != nil {
		count = asInt(limit)
	}
	return strings.Replace(text, old, replacement, count)
}

func split(c *call, text string, backwards bool) []string {
	checkCount(len(text) / 8)
	limit := min(asInt(c.optional("maxsplit", -1)), len(text))
	if given := c.optional("sep", nil); given != nil {
		separator := asString(given)
		if separator == "" {
			panic(abort("the separator is empty"))
		}
		if backwards {
			separator = reverseText(separator)
		}
		if limit < 0 {
			return strings.Split(text, separator)
		}
		return strings.SplitN(text, separator, limit+1)
	}
	var words []string
	for {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" {
			return words
		}
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 || len(words) == limit {
			return append(words, text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
}

func rsplit(c *call) any {
	return mapped(reversed(split(c, reverseText(asString(c.input)), true)), func(part string) any { return reverseText(part) })
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func reverseText(text string) string { return string(reversed([]rune(text))) }

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(lineEnds.Replace(text), "\n"), "\n")
}
