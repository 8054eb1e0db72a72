package jinja

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	shellSafe  = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	word       = regexp.MustCompile(`[\pL\pN_]+`)
	urlParts   = regexp.MustCompile(`(?s)^(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://((?:([^:/?#]*)(:[^/?#]*)?@)?(?:\[([^\]]*)\]|([^:/?#]*))(?::([^/?#]*))?))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`)
	htmlEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;").Replace
)

var textFilters = library{
	"lower":      onText(strings.ToLower),
	"upper":      onText(strings.ToUpper),
	"capitalize": onText(capitalize),
	"escape":     onText(htmlEscape),
	"e":          onText(htmlEscape),
	"trim":       strip(strings.TrimFunc),
	"replace":    takes("old new count", replace),
	"split":      stringMethods["split"],
	"indent":     takes("width first blank", indent),
	"truncate":   takes("length killwords end leeway", truncate),
	"comment":    takes("style decoration", comment),
	"urlencode":  takes("", urlEncode),
	"urlsplit":   takes("query", urlSplit),
	"urldecode":  onText(urlDecode),
	"wordcount":  onText(func(text string) int { return len(word.FindAllString(text, -1)) }),
	"title": onText(func(text string) string {
		return title(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-({[<", r) })
	}),
	"format": takes("* **", func(c *call) any {
		if c.named.Len() > 0 {
			return percentFormat(c.text(c.input), c.solid(c.named))
		}
		return percentFormat(c.text(c.input), c.solid(py.NewTuple(c.args...)))
	}),
	"quote": takes("", func(c *call) any {
		if c.input == nil {
			return "''"
		}
		text := c.text(c.input)
		if shellSafe.MatchString(text) {
			return text
		}
		return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
	}),
}

func indent(c *call) any {
	prefix, isText := c.optional("width", 4).(string)
	if !isText {
		prefix = pad("", asInt(c.optional("width", 4)), " ", '<')
	}
	lines := splitLines(asString(c.input) + "\n")
	checkGrowth(len(lines), len(prefix))
	for i, line := range lines {
		if i == 0 && c.flag("first") || i > 0 && (line != "" || c.flag("blank")) {
			lines[i] = prefix + line
		}
	}
	return strings.Join(lines, "\n")
}

func comment(c *call) any {
	style := asString(c.optional("style", "plain"))
	mark, known := map[string]string{"plain": "# ", "c": "// ", "erlang": "% "}[style]
	if !known {
		panic(abort("the style %s of comment is not supported", style))
	}
	mark = asString(c.optional("decoration", mark))
	text, bare := asString(c.input), strings.TrimRightFunc(mark, unicode.IsSpace)
	checkGrowth(strings.Count(text, "\n"), len(mark))
	text = mark + strings.ReplaceAll(text, "\n", "\n"+mark)
	return bare + "\n" + strings.ReplaceAll(text, mark+"\n", bare+"\n") + "\n" + bare
}

func truncate(c *call) any {
	runes, length, end := []rune(asString(c.input)), asInt(c.optional("length", 255)), asString(c.optional("end", "..."))
	leeway := asInt(c.optional("leeway", 5))
	if length < len([]rune(end)) || leeway < 0 {
		panic(abort("truncate needs a length that holds its ending, and a leeway of 0 or more"))
	}
	if len(runes)-leeway <= length {
		return string(runes)
	}
	text := string(runes[:length-len([]rune(end))])
	if space := strings.LastIndex(text, " "); space >= 0 && !c.flag("killwords") {
		text = text[:space]
	}
	return text + end
}

func urlEncode(c *call) any {
	value := c.solid(c.input)
	if dict, isDict := value.(*py.Dict); isDict {
		value = pairs(dict)
	}
	list, isList := value.(*py.List)
	if !isList {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(py.Str(value)))
	}
	return c.join(mapped(list.Items, func(pair any) any {
		return c.join(mapped(c.items(pair), func(part any) any { return url.QueryEscape(py.Str(part)) }).Items, "=")
	}).Items, "&")
}

func urlDecode(text string) string {
	decoded, err := url.QueryUnescape(text)
	if err != nil {
		panic(abort("the text has a broken %% escape"))
	}
	return decoded
}

// urlSplit does not use net/url, which decodes and refuses what Python leaves as it is.
func urlSplit(c *call) any {
	parts := urlParts.FindStringSubmatch(asString(c.input))
	var hostname, port, username, password any
	if name := parts[5] + parts[6]; name != "" {
		hostname = strings.ToLower(name)
	}
	if parts[7] != "" {
		number, err := strconv.Atoi(parts[7])
		if err != nil {
			panic(abort("the port of the URL is not a number"))
		}
		port = number
	}
	if strings.Contains(parts[2], "@") {
		username = parts[3]
	}
	if parts[4] != "" {
		password = parts[4][1:]
	}
	all := py.NewDict("fragment", parts[10], "hostname", hostname, "netloc", parts[2], "password", password, "path", parts[8],
		"port", port, "query", parts[9], "scheme", strings.ToLower(parts[1]), "username", username)
	query := c.optional("query", "")
	part, found := all.Get(query)
	switch {
	case query == "":
		return all
	case !found:
		panic(abort("a URL has no part %s", c.text(query)))
	}
	return part
}
