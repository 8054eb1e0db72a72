package jinja

import (
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/pyre"
)

var regexSpecial = regexp.MustCompile(`[()\[\]{}?*+\-|^$\\.&~# \t\n\r\v\f]`)

func (c *call) regexp(pattern any, flags pyre.Flags) *pyre.Regexp {
	if c.flag("ignorecase") {
		flags |= pyre.IgnoreCase
	}
	if c.flag("multiline") {
		flags |= pyre.Multiline
	}
	return must(pyre.Compile(asString(pattern), flags))
}

var regexFilters = library{
	"regex_escape": onText(func(text string) string { return regexSpecial.ReplaceAllString(text, `\$0`) }),
	"regex_replace": takes("pattern replacement ignorecase multiline count mandatory_count", func(c *call) any {
		re := c.regexp(c.optional("pattern", ""), 0)
		text, count, err := re.Replace(c.text(c.input), asString(c.optional("replacement", "")), asInt(c.optional("count", 0)))
		check(err)
		if wanted := asInt(c.optional("mandatory_count", 0)); wanted != 0 && wanted != count {
			panic(abort("the regular expression matches %d times, not %d", count, wanted))
		}
		return text
	}),
	"regex_search": takes("* ignorecase multiline", func(c *call) any {
		pattern, groups := c.first()
		re := c.regexp(pattern, 0)
		switch match := must(re.Find(c.text(c.input))); {
		case match == nil:
			return nil
		case len(groups) == 0:
			return match[0]
		default:
			return mapped(groups, func(group any) any {
				return must(re.Group(match, strings.Trim(strings.TrimPrefix(asString(group), `\g`), `\<>`)))
			})
		}
	}),
	"regex_findall": takes("regex multiline ignorecase", func(c *call) any {
		return mapped(must(c.regexp(c.required("regex"), 0).FindAll(c.text(c.input))), func(match pyre.Match) any {
			groups := mapped(match[min(1, len(match)-1):], func(group any) any {
				text, _ := group.(string)
				return text
			})
			if len(groups.Items) == 1 {
				return groups.Items[0]
			}
			return py.NewTuple(groups.Items...)
		})
	}),
}

func regexTest(matchType string) function {
	return takes("pattern ignorecase multiline match_type", func(c *call) any {
		flags := map[string]pyre.Flags{"match": pyre.AtStart, "fullmatch": pyre.Whole}[asString(c.optional("match_type", matchType))]
		return must(c.regexp(c.optional("pattern", ""), flags).Find(c.text(c.input))) != nil
	})
}
